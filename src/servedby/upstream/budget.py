"""Hard limits on probes. The worst case is reserved before a call, and settled after it."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from servedby.config.probes import Budget
from servedby.core.phrases import phrase
from servedby.core.times import DAY_S, utc_day
from servedby.messages import WordedError
from servedby.store import Store, locks, spend
from servedby.store.spend import Spend

# The rest of the day's budget is kept for confirming a suspicion.
_ROUTINE_SHARE = 0.6

type Settle = Callable[[Spend], None]
"""Replaces a reservation with what the call really cost."""


class BudgetSpentError(WordedError):
    """The message names the limit."""

    @property
    def is_of_dollars(self) -> bool:
        return any(str(limit).endswith("usd") for limit in self.what.params.values())


class Wallet(Protocol):
    def reserve(self, amount: Spend) -> Settle: ...


def _exceeded(needed: Spend, limit: Spend, name: str) -> str | None:
    if needed.tokens > limit.tokens:
        return f"{name}_tokens"
    # A limit of zero stops free calls too.
    return f"{name}_usd" if needed.usd > limit.usd or not limit.usd else None


@dataclass(frozen=True, slots=True)
class DailyWallet:
    """One target's share of the daily budget, which all processes on a store draw from."""

    store: Store
    budget: Budget
    target_id: int
    is_enrolling: bool = False
    clock: Callable[[], float] = time.time

    def reserve(self, amount: Spend) -> Settle:
        day, budget = utc_day(self.clock()), self.budget
        daily = Spend(budget.target_tokens, budget.target_usd)
        allowance = Spend(
            daily.tokens if budget.enrolment_tokens is None else budget.enrolment_tokens,
            daily.usd if budget.enrolment_usd is None else budget.enrolment_usd,
        )
        with self.store.write([locks.SPEND]) as db:
            # Once its allowance is gone, enrolment goes on at the pace of the daily budget.
            enrolling = self.is_enrolling and not _exceeded(
                spend.total(db, target_id=self.target_id, enrolling=True) + amount, allowance, ""
            )
            own = spend.total(db, day=day, target_id=self.target_id, enrolling=False) + amount
            overall = Spend(budget.total_tokens, budget.total_usd)
            limit = _exceeded(spend.total(db, day=day) + amount, overall, "total") or (
                None if enrolling else _exceeded(own, daily, "target")
            )
            if limit:
                what = phrase("problem.daily_budget", limit=limit, amount=getattr(budget, limit))
                raise BudgetSpentError(what)
            spend.add(db, day, self.target_id, amount, enrolling=enrolling)

        def settle(actual: Spend) -> None:
            with self.store.write([locks.SPEND]) as db:
                spend.add(db, day, self.target_id, actual - amount, enrolling=enrolling)

        return settle


@dataclass(slots=True)
class RunWallet:
    """The budget of one command at one endpoint."""

    limit: Spend
    max_calls: int | None = None
    calls: int = 0
    spent: Spend = field(default_factory=Spend)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def reserve(self, amount: Spend) -> Settle:
        with self._lock:
            if self.max_calls is not None and self.calls >= self.max_calls:
                raise BudgetSpentError(phrase("problem.run_budget", flag="--max-calls"))
            if limit := _exceeded(self.spent + amount, self.limit, "--max"):
                raise BudgetSpentError(phrase("problem.run_budget", flag=limit.replace("_", "-")))
            self.calls, self.spent = self.calls + 1, self.spent + amount

        def settle(actual: Spend) -> None:
            with self._lock:
                self.spent += actual - amount

        return settle


def affordable_interval_s(budget: Budget, round_cost: Spend, targets: int, probes: int) -> float:
    """The shortest interval at which rounds of this cost last the day, beside the other probes."""
    tokens = min(budget.target_tokens, budget.total_tokens / targets)
    usd = min(budget.target_usd, budget.total_usd / targets)
    if not tokens or not usd:
        return DAY_S
    share_of_day = max(round_cost.tokens / tokens, round_cost.usd / usd) * probes / _ROUTINE_SHARE
    return min(share_of_day, 1.0) * DAY_S
