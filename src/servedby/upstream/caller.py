"""Asks one target questions: within the budget, in its dialect, adapting to what it rejects."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field, fields, replace

import aiohttp

from servedby.core.capture import Capture
from servedby.core.exchange import NO_EXTRAS, Exchange, Extras, Target, Usage
from servedby.core.hashing import Hasher
from servedby.core.phrases import phrase
from servedby.core.times import retry_after_s
from servedby.core.words import Outcome
from servedby.dialects.captures import read_capture
from servedby.dialects.probing import Question
from servedby.dialects.quirks import Gateway, Quirks
from servedby.dialects.reading import Reading
from servedby.store.spend import Spend
from servedby.upstream.budget import BudgetSpentError, Settle, Wallet
from servedby.upstream.caches import CACHED, is_marked_as_cached, is_repeat
from servedby.upstream.habits import Habits
from servedby.upstream.prices import DEAR, Prices, at_price
from servedby.upstream.quirks import (
    after_answer,
    after_rejection,
    following,
    noting_the_way,
    rejection_in,
)
from servedby.upstream.routes import Route

_MAX_TRIES = 16
_MAX_REROUTINGS = 8
_MISFITS_TO_UNSETTLE = 3
_MAX_PAUSE_S = 60.0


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


@dataclass(frozen=True, slots=True, repr=False)
class Answer(Reading):
    quirks: Quirks
    """With which it was asked."""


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
    is_settled: bool = False
    """Earlier answers were asked for as `habits` says, so later ones should be too."""
    is_price_assumed: bool = False
    _misfits: int = 0
    _helpers: dict[Target, "Caller"] = field(default_factory=dict)

    def helper(self, route: Route) -> "Caller":
        """A caller of another model, such as a judge, at this one's expense."""
        return self._helpers.setdefault(route.target, Caller(self.services, route, self.wallet))

    @property
    def spent_in_all(self) -> Spend:
        return sum((each.spent for each in self._helpers.values()), self.spent)

    def follow(self, other: "Caller") -> None:
        ladder = self.route.ways_to_think_less
        self.habits.quirks = following(self.habits.quirks, other.habits.quirks, ladder)

    async def ask(self, question: Question) -> Answer:
        """Return the last attempt, whether it worked or not. Raises BudgetSpentError."""
        before = quirks = self.habits.quirks
        retries = Counter[str]()
        for _ in range(_MAX_TRIES):
            reading = await self._call(question, question.applicable(used := quirks))
            if setback := _setback(reading.exchange):
                retries[setback] += 1
                if await self._wait_to_retry(reading, setback, retries[setback] - 1):
                    continue
            elif _is_another_providers(reading, question.applicable(quirks)):
                retries["routing"] += 1
                if retries["routing"] < _MAX_REROUTINGS:
                    quirks = replace(quirks, pins_provider=True)
                    continue
            if (quirks := self._adapted(quirks, question, reading)) == used:
                break
        used = noting_the_way(used, question, reading)
        # Another lane may have learnt more meanwhile. After an error, the trouble was elsewhere.
        if self.habits.quirks == before and reading.exchange.error in (None, CACHED):
            self.habits.quirks = used
        return Answer(**{f.name: getattr(reading, f.name) for f in fields(Reading)}, quirks=used)

    def _adapted(self, quirks: Quirks, question: Question, reading: Reading) -> Quirks:
        if reading.exchange.error == CACHED:
            gateway = noting_the_way(quirks, question, reading).gateway or Gateway.ANY
            if gateway is quirks.gateway and question.temperature and not quirks.padding:
                return replace(quirks, padding=1)
            return replace(quirks, gateway=gateway)
        if not (ladder := self.route.ways_to_think_less):
            return quirks
        if reading.exchange.outcome is Outcome.OK:
            return self._after_answer(quirks, after_answer(quirks, question, reading, ladder))
        message = rejection_in(reading)
        better = quirks if message is None else after_rejection(quirks, question, message, ladder)
        if better == quirks and question.applicable(quirks).pins_provider:
            return replace(quirks, provider=None, pins_provider=False)  # It may be gone.
        return better

    def _after_answer(self, quirks: Quirks, better: Quirks) -> Quirks:
        """Some models think only now and then, and that must not cost them their baseline."""
        self._misfits = 0 if better == quirks else self._misfits + 1
        self.is_settled &= self._misfits < _MISFITS_TO_UNSETTLE
        return quirks if self.is_settled else better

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
        route, habits = self.route, self.habits
        expected = route.worst_case(question, quirks)
        input_limit, output_limit = expected.input_tokens or 0, expected.output_tokens or 0
        worst = Usage(input_limit + habits.surplus_input, output_limit + habits.surplus_output)
        settle = await asyncio.to_thread(self._reserve, worst)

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
            actual = self.priced(billed, reading.extras)
        if usage.total_tokens:
            habits.surplus_input = _surplus(usage.input_tokens, input_limit)
            habits.surplus_output = _surplus(usage.output_tokens, output_limit)
        await asyncio.to_thread(settle, actual)
        self.spent += actual
        is_answer = reading.exchange.outcome is Outcome.OK
        if is_answer and (
            is_marked_as_cached(capture.response_headers)
            or is_repeat(reading, question.prompt, habits.answers)
        ):
            failed = replace(reading.exchange, outcome=Outcome.ERROR, error=CACHED)
            return replace(reading, exchange=failed)
        return reading

    def _reserve(self, worst: Usage) -> Settle:
        try:
            return self.wallet.reserve(self.priced(worst, self.route.extras))
        except BudgetSpentError as limit:
            if self.is_price_assumed and limit.is_of_dollars:
                what = phrase("problem.assumed_price", what=limit.what, price=DEAR.model_dump())
                raise BudgetSpentError(what) from None
            raise

    def priced(self, usage: Usage, extras: Extras = NO_EXTRAS) -> Spend:
        target, names = self.route.target, [self.route.target.model, self.habits.billed_as]
        usd = self.services.prices.at_most_usd(target.host, names, usage, time.time(), extras)
        self.is_price_assumed = usd is None and self.route.bills_by_the_token
        tokens = usage.total_tokens + sum(each.total_tokens for _, each, _ in extras.advisors)
        return Spend(tokens, at_price(DEAR, usage) if self.is_price_assumed else usd or 0.0)


def _is_another_providers(reading: Reading, quirks: Quirks) -> bool:
    is_answer = reading.exchange.outcome is Outcome.OK
    return is_answer and len({reading.exchange.provider, quirks.provider} - {None}) > 1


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
