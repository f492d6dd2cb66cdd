"""What probes have cost, by target and UTC day."""

from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from servedby.store.schema import spend
from servedby.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class Spend:
    tokens: int = 0
    usd: float = 0.0

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.tokens + other.tokens, self.usd + other.usd)

    def __sub__(self, other: "Spend") -> "Spend":
        return Spend(self.tokens - other.tokens, self.usd - other.usd)


def by_target(db: Connection, day: str) -> dict[int, Spend]:
    rows = db.execute(select(spend).where(spend.c.day == day))
    return {row.target_id: Spend(row.tokens, row.usd) for row in rows}


def add(db: Connection, day: str, target_id: int, amount: Spend) -> None:
    upsert(db, spend, {"day": day, "target_id": target_id}, add=asdict(amount))
