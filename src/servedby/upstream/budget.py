"""The hard daily limit on probes. The worst case is reserved before a call, and settled after."""

from dataclasses import dataclass

from servedby.config.schema import Budget
from servedby.core.times import DAY_S, utc_day
from servedby.store import Store, spend
from servedby.store.spend import Spend

# The rest of the day's budget is kept for other probes, and for confirming a suspicion.
_ROUTINE_SHARE = 0.6


class BudgetSpentError(Exception):
    """The message names the limit."""


@dataclass(frozen=True, slots=True)
class Reservation:
    day: str
    target_id: int
    amount: Spend


class Purse:
    def __init__(self, store: Store, budget: Budget) -> None:
        self._store = store
        self.budget = budget

    def reserve(self, target_id: int, amount: Spend, time: float) -> Reservation:
        day = utc_day(time)
        with self._store.write() as db:
            spent = spend.by_target(db, day)
            own, total = spent.get(target_id, Spend()) + amount, sum(spent.values(), amount)
            for name, needed in (
                ("target_tokens", own.tokens),
                ("target_usd", own.usd),
                ("total_tokens", total.tokens),
                ("total_usd", total.usd),
            ):
                # A limit of zero stops calls of unknown price too.
                limit = getattr(self.budget, name)
                if needed > limit or not limit:
                    raise BudgetSpentError(f"probes.budget.{name}")
            spend.add(db, day, target_id, amount)
        return Reservation(day, target_id, amount)

    def settle(self, reservation: Reservation, actual: Spend) -> None:
        with self._store.write() as db:
            spend.add(db, reservation.day, reservation.target_id, actual - reservation.amount)

    def affordable_interval_s(self, round_cost: Spend, targets: int) -> float:
        """The shortest interval at which rounds of this cost last the day."""
        tokens = min(self.budget.target_tokens, self.budget.total_tokens / targets)
        usd = min(self.budget.target_usd, self.budget.total_usd / targets)
        if not tokens or not usd:
            return DAY_S
        share_of_day = max(round_cost.tokens / tokens, round_cost.usd / usd) / _ROUTINE_SHARE
        return min(share_of_day, 1.0) * DAY_S
