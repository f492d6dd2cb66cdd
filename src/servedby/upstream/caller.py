"""Asks one target questions: within the budget, in its dialect, adapting to what it rejects."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

import aiohttp
import orjson

from servedby.core.capture import Capture, Headers
from servedby.core.exchange import Usage
from servedby.core.hashing import Hasher
from servedby.core.times import DAY_S
from servedby.dialects.base import Question, Quirks
from servedby.dialects.reading import Reading, read_capture
from servedby.store.spend import Spend
from servedby.upstream.budget import Purse
from servedby.upstream.prices import Prices
from servedby.upstream.quirks import adapted
from servedby.upstream.routes import Route
from servedby.upstream.transport import post

_MAX_TRIES = 8
_MAX_RATE_LIMIT_TRIES = 2
_MAX_PAUSE_S = 60.0
_DEFAULT_PAUSE_S = 20.0
_MIN_OUTPUT_RESERVE = 16


@dataclass(frozen=True, slots=True)
class Services:
    """What all callers share."""

    session: aiohttp.ClientSession
    purse: Purse
    prices: Prices
    hasher: Hasher


@dataclass(slots=True)
class Habits:
    """What we have learnt about calling a target. It is kept between rounds."""

    quirks: Quirks = field(default_factory=Quirks)
    surplus_tokens: int = 0
    """How far the last bill exceeded our worst case, as it does behind a hidden prompt."""
    billed_as: str | None = None
    """The served model, for a price where the requested name has none."""


@dataclass(slots=True)
class Caller:
    services: Services
    route: Route
    target_id: int
    habits: Habits
    spent: Spend = field(default_factory=Spend)
    retry_after_s: float = 0.0

    async def ask(self, question: Question) -> Reading:
        """Return the last attempt, whether it worked or not. Raises BudgetSpentError."""
        rate_limits, known_good = 0, self.habits.quirks
        for _ in range(_MAX_TRIES):
            reading = await self._call(question)
            if reading.exchange.status == 429:
                rate_limits += 1
                if rate_limits > _MAX_RATE_LIMIT_TRIES or self.retry_after_s > _MAX_PAUSE_S:
                    break
                await asyncio.sleep(self.retry_after_s)
            elif (quirks := adapted(self.habits.quirks, reading)) != self.habits.quirks:
                self.habits.quirks = quirks
            else:
                break
        if reading.exchange.status in (400, 422):
            self.habits.quirks = known_good  # The rejection was about something else.
        return reading

    async def _call(self, question: Question) -> Reading:
        route, purse = self.route, self.services.purse
        fields = route.dialect.probe_body(route.target.model, question, self.habits.quirks)
        body = orjson.dumps({key: value for key, value in fields.items() if value is not None})
        # A token is at least a byte, and the JSON's own bytes cover the chat template.
        output_limit = question.max_tokens + self.habits.quirks.reasoning_allowance
        worst = Usage(len(body) + self.habits.surplus_tokens, output_limit + _MIN_OUTPUT_RESERVE)
        reserved = await asyncio.to_thread(self._priced, worst)
        reservation = await asyncio.to_thread(purse.reserve, self.target_id, reserved, time.time())

        capture = await post(self.services.session, route.url, route.headers, body)
        reading = read_capture(capture, self.services.hasher)
        assert reading is not None, "a probe's path always names its dialect"

        usage = reading.exchange.usage
        self.habits.billed_as = reading.exchange.served_model or self.habits.billed_as
        self.retry_after_s = (
            _retry_after_s(capture.response_headers) if capture.status == 429 else 0
        )
        if usage.input_tokens and usage.output_tokens is not None:
            actual = self._priced(usage)
            self.habits.surplus_tokens = max(usage.total_tokens - len(body) - output_limit, 0)
        else:
            actual = Spend() if _was_not_served(capture) else reserved
        await asyncio.to_thread(purse.settle, reservation, actual)
        self.spent += actual
        return reading

    def _priced(self, usage: Usage) -> Spend:
        target = self.route.target
        models = [target.model, self.habits.billed_as]
        usd = self.services.prices.cost_usd(target.host, models, usage, time.time())
        return Spend(usage.total_tokens, usd or 0.0)


def _was_not_served(capture: Capture) -> bool:
    """A call that timed out or broke off may have been billed in full."""
    if capture.status is None:
        return capture.failure in ("connect_failed", "upstream_certificate")
    return capture.status >= 300 and capture.status not in (504, 524)


def _retry_after_s(headers: Headers) -> float:
    seconds = _DEFAULT_PAUSE_S
    with suppress(KeyError, ValueError):
        seconds = parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after-ms"]) / 1000
    return min(seconds, DAY_S) if seconds > 0 else 0.0
