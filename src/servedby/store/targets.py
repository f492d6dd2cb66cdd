"""Targets, with what their latest answer said."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from servedby.core.exchange import Exchange, Target
from servedby.core.words import Identity
from servedby.store.schema import targets
from servedby.store.upserts import matching

NAME_COLUMNS = (targets.c.host, targets.c.model, targets.c.account)


@dataclass(frozen=True, slots=True)
class TargetRecord:
    id: int
    target: Target
    first_seen_at: float
    last_seen_at: float
    exchanges: int
    served_model: str | None
    identity: Identity | None


def target_of(row: Row[Any]) -> Target:
    return Target(row.host, row.model, row.account)


def ensure(db: Connection, target: Target, time: float) -> int:
    """The target's id; it is created if it is new."""
    name = asdict(target)
    known: int | None = db.scalar(select(targets.c.id).where(matching(targets, name)))
    if known is not None:
        return known
    row = name | {"first_seen_at": time, "last_seen_at": time, "exchanges": 0}
    return int(db.execute(targets.insert().returning(targets.c.id), row).scalar_one())


def note_activity(db: Connection, batch: Sequence[Exchange], *, counted: int) -> int:
    """Take in exchanges of one target, and return its id. Probes are not `counted`."""
    times = [exchange.time for exchange in batch]
    target_id = ensure(db, batch[0].target, min(times))
    row = db.execute(select(targets).where(targets.c.id == target_id)).one()
    # Answers finish out of order, and recordings may be older than what we have.
    values = {
        "first_seen_at": min(row.first_seen_at, *times),
        "last_seen_at": max(row.last_seen_at, *times),
        "exchanges": row.exchanges + counted,
    }
    named = next((each for each in reversed(batch) if each.served_model), None)
    if named and (row.identity is None or max(times) >= row.last_seen_at):
        values |= {"served_model": named.served_model, "identity": named.identity}
    db.execute(targets.update().where(targets.c.id == target_id).values(values))
    return target_id


def models_used(db: Connection, host: str, account: str) -> set[str]:
    own = matching(targets, {"host": host, "account": account})
    return set(db.scalars(select(targets.c.model).where(own)))


def get(db: Connection, target: Target) -> TargetRecord | None:
    return next(iter(listed(db, matching(targets, asdict(target)))), None)


def listed(db: Connection, *conditions: ColumnElement[bool]) -> list[TargetRecord]:
    return [
        TargetRecord(
            row.id,
            target_of(row),
            row.first_seen_at,
            row.last_seen_at,
            row.exchanges,
            row.served_model,
            Identity(row.identity) if row.identity else None,
        )
        for row in db.execute(select(targets).where(*conditions).order_by(*NAME_COLUMNS))
    ]
