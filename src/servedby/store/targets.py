"""Targets, with what their latest answer said."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from servedby.core.exchange import Exchange, Target
from servedby.core.words import Identity
from servedby.store.schema import targets
from servedby.store.upserts import matching

NAME_COLUMNS = (targets.c.host, targets.c.model, targets.c.account)


@dataclass(frozen=True, slots=True)
class TargetRecord:
    id: int
    target: Target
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
    row = name | {"last_seen_at": time, "exchanges": 0}
    return int(db.execute(targets.insert().returning(targets.c.id), row).scalar_one())


def note_activity(
    db: Connection, target_id: int, time: float, *, exchanges: int, named: Exchange | None
) -> None:
    """`named` is the latest exchange that named a served model, if any did."""
    this = targets.update().where(targets.c.id == target_id)
    if exchanges:
        db.execute(this.values(exchanges=targets.c.exchanges + exchanges))
    latest: dict[str, Any] = {"last_seen_at": time}
    if named:
        latest |= {"served_model": named.served_model, "identity": named.identity}
    # Answers finish out of order, and recordings may be older than what we have.
    is_news = targets.c.last_seen_at <= time
    db.execute(this.where(is_news | targets.c.identity.is_(None)).values(latest))


def listed(db: Connection) -> list[TargetRecord]:
    return [
        TargetRecord(
            row.id,
            target_of(row),
            row.last_seen_at,
            row.exchanges,
            row.served_model,
            Identity(row.identity) if row.identity else None,
        )
        for row in db.execute(select(targets).order_by(*NAME_COLUMNS))
    ]
