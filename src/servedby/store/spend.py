"""What probes have cost, by target and UTC day."""

from dataclasses import dataclass
from functools import cache

from sqlalchemy import BigInteger, Connection, Executable, bindparam, func, select

from servedby.store.schema import spend
from servedby.store.upserts import upsert

_SUMS = (
    func.coalesce(func.sum(spend.c.tokens), 0).cast(BigInteger),
    func.coalesce(func.sum(spend.c.usd), 0.0),
)


@dataclass(frozen=True, slots=True)
class Spend:
    tokens: int = 0
    usd: float = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.tokens + other.tokens, self.usd + other.usd)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.tokens - other.tokens, self.usd - other.usd)


def total(db: Connection, **columns: str | int) -> Spend:
    """Over the rows with this `day`, `target_id` or `enrolling`."""
    return Spend(*db.execute(_sums_by(*columns), columns).one())


@cache
def _sums_by(*columns: str) -> Executable:
    return select(*_SUMS).where(*(spend.c[name] == bindparam(name) for name in columns))


def by_target(db: Connection, day: str) -> dict[int, Spend]:
    query = select(spend.c.target_id, *_SUMS).where(spend.c.day == day).group_by(spend.c.target_id)
    return {target_id: Spend(tokens, usd) for target_id, tokens, usd in db.execute(query)}


def add(db: Connection, day: str, target_id: int, amount: Spend, *, enrolling: bool) -> None:
    key = {"day": day, "target_id": target_id, "enrolling": enrolling}
    upsert(db, spend, key, add={"tokens": amount.tokens, "usd": amount.usd})
