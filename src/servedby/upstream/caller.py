"""Asks one target questions: within the budget, in its dialect, adapting to what it rejects."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field, replace

import aiohttp

from servedby.core.capture import Capture
from servedby.core.exchange import Exchange, Target, Usage
from servedby.core.hashing import Hasher
from servedby.core.times import retry_after_s
from servedby.core.words import Outcome
from servedby.dialects.probing import Question, Quirks
from servedby.dialects.reading import Reading, read_capture
from servedby.store.spend import Spend
from servedby.upstream.budget import Wallet
from servedby.upstream.prices import Prices
from servedby.upstream.quirks import adapted, without_rejections
from servedby.upstream.routes import Route

_MAX_TRIES = 10
_MAX_PAUSE_S = 60.0
# A rejected call costs nothing.
_RELEARN_AFTER_S = 3600.0


@dataclass(frozen=True, slots=True)
class Retries:
    """A scheduled probe can try again later, and is sparing."""

    rate_limit: int = 2
    timeout: int = 1
    outage: int = 0
    pause_s: float = 20.0
    """Where the upstream does not say how long to wait."""
    pause_growth: float = 1.0


PERSISTENT = Retries(rate_limit=4, outage=2, pause_s=0.5, pause_growth=2.0)


@dataclass(frozen=True, slots=True)
class Services:
    """What all callers share."""

    session: aiohttp.ClientSession
    prices: Prices
    hasher: Hasher


@dataclass(slots=True)
class Habits:
    """What we have learnt about calling a target. It is kept between rounds."""

    quirks: Quirks = field(default_factory=Quirks)
    quirks_since: float = 0.0
    surplus_input: int = 0
    surplus_output: int = 0
    """How far the last bill exceeded our worst case, as it does behind a hidden prompt."""
    billed_as: str | None = None
    """The served model, for a price where the requested name has none."""

    def begin_round(self, now: float) -> None:
        """An error may have been a passing one, so what it taught does not last."""
        self.quirks = replace(self.quirks, takes_logprobs=True)
        if abs(now - self.quirks_since) > _RELEARN_AFTER_S:
            self.quirks, self.quirks_since = without_rejections(self.quirks), now

    def priced(self, target: Target, usage: Usage, prices: Prices) -> Spend:
        usd = prices.cost_usd(target.host, [target.model, self.billed_as], usage, time.time())
        return Spend(usage.total_tokens, usd or 0.0)


@dataclass(slots=True)
class Caller:
    services: Services
    route: Route
    wallet: Wallet
    habits: Habits = field(default_factory=Habits)
    spent: Spend = field(default_factory=Spend)
    retry_after_s: float = 0.0
    retries: Retries = Retries()
    retried: int = 0
    rate_limited_s: float = 0.0
    _helpers: dict[Target, "Caller"] = field(default_factory=dict)

    def helper(self, route: Route) -> "Caller":
        """A caller of another model, such as a judge, at this one's expense."""
        return self._helpers.setdefault(route.target, Caller(self.services, route, self.wallet))

    @property
    def spent_in_all(self) -> Spend:
        return sum((each.spent for each in self._helpers.values()), self.spent)

    async def ask(self, question: Question) -> Reading:
        """Return the last attempt, whether it worked or not. Raises BudgetSpentError."""
        quirks, retries = self.habits.quirks, Counter[str]()
        for _ in range(_MAX_TRIES):
            # An effort can change the chat template, and with it the count of tokens.
            used = quirks if question.wants_answer else replace(quirks, effort=None)
            reading = await self._call(question, used)
            if setback := _setback(reading.exchange):
                if not await self._wait_to_retry(reading, setback, retries[setback]):
                    break
                retries[setback] += 1
            elif (better := adapted(quirks, question, reading)) != quirks:
                quirks = better
            else:
                break
        if reading.exchange.status == 200:  # Otherwise the trouble was something else.
            self.habits.quirks = quirks
        return reading

    async def _wait_to_retry(self, reading: Reading, setback: str, retries_so_far: int) -> bool:
        pause_s = self.retries.pause_s * self.retries.pause_growth**retries_so_far
        if setback == "rate_limit":
            pause_s = self.retry_after_s = retry_after_s(reading.capture.response_headers, pause_s)
            self.rate_limited_s += reading.exchange.latency_s or 0
        if retries_so_far >= getattr(self.retries, setback) or pause_s > _MAX_PAUSE_S:
            return False
        self.retried += 1
        self.rate_limited_s += pause_s if setback == "rate_limit" else 0
        await asyncio.sleep(0 if setback == "timeout" else pause_s)
        return True

    async def _call(self, question: Question, quirks: Quirks) -> Reading:
        route, habits, prices = self.route, self.habits, self.services.prices
        expected = route.worst_case(question, quirks)
        input_limit, output_limit = expected.input_tokens or 0, expected.output_tokens or 0
        worst = Usage(input_limit + habits.surplus_input, output_limit + habits.surplus_output)
        reserved = await asyncio.to_thread(habits.priced, route.target, worst, prices)
        settle = await asyncio.to_thread(self.wallet.reserve, reserved)

        capture = await route.send(self.services.session, question, quirks)
        reading = read_capture(capture, self.services.hasher)
        assert reading is not None, "a probe's path always names its dialect"

        usage = reading.exchange.usage
        habits.billed_as = reading.exchange.served_model or habits.billed_as
        self.retry_after_s = 0.0
        actual = Spend()
        if not _was_not_served(capture):
            # A count that is missing is taken at its worst.
            billed_input = usage.input_tokens or input_limit + habits.surplus_input
            billed_output = (
                worst.output_tokens if usage.output_tokens is None else usage.output_tokens
            )
            billed = replace(usage, input_tokens=billed_input, output_tokens=billed_output)
            actual = habits.priced(route.target, billed, prices)
        if usage.total_tokens:
            habits.surplus_input = _surplus(usage.input_tokens, input_limit)
            habits.surplus_output = _surplus(usage.output_tokens, output_limit)
        await asyncio.to_thread(settle, actual)
        self.spent += actual
        return reading


def _surplus(billed: int | None, limit: int) -> int:
    """The whole count, and not just its excess: the next request's own limit may be lower."""
    return billed if billed and billed > limit else 0


def _was_not_served(capture: Capture) -> bool:
    """A call that timed out or broke off may have been billed in full."""
    if capture.status is None:
        return capture.failure in ("connect_failed", "upstream_certificate")
    return capture.status >= 300 and capture.status not in (504, 524)


def _setback(exchange: Exchange) -> str | None:
    """A field of `Retries`, if trying again may help."""
    if exchange.status == 429:
        return "rate_limit"
    if exchange.error == "timeout":
        return "timeout"
    is_outage = exchange.outcome is Outcome.FAILED or (exchange.status or 0) >= 500
    return "outage" if is_outage else None
