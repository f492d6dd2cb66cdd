"""Who has seen each call. A call that only the proxy has seen has no row here."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from servedby.core.exchange import Exchange
from servedby.core.lacks import SPANS
from servedby.store import locks
from servedby.store.exchanges import where
from servedby.store.schema import exchanges, sightings, targets
from servedby.store.upserts import matching

_ANY = select(sightings.c.uid).limit(1)
_MAX_PARAMETERS = 5000


class Sighted(NamedTuple):
    uid: str
    """Of the span, or of the proxy's capture."""
    exchange_uid: str
    observer: str
    parent_uid: str | None


class Like(NamedTuple):
    """Exchanges with one of these ids. If none is given, those with no id, or in these traces."""

    response_ids: Collection[str] = ()
    traces: Collection[str] = ()


def are_any(db: Connection) -> bool:
    return db.scalar(_ANY) is not None


def known_uids(db: Connection, uids: Collection[str]) -> set[str]:
    return set(db.scalars(select(sightings.c.uid).where(sightings.c.uid.in_(uids))))


def of_exchanges(db: Connection, uids: Sequence[str]) -> list[Sighted]:
    parts = (uids[at : at + _MAX_PARAMETERS] for at in range(0, len(uids), _MAX_PARAMETERS))
    queries = (select(sightings).where(sightings.c.exchange_uid.in_(part)) for part in parts)
    return [Sighted(*row) for query in queries for row in db.execute(query)]


def exchanges_between(
    db: Connection, period: tuple[float, float], like: Like | None, *, only_spans: bool
) -> list[Exchange]:
    conditions: list[ColumnElement[bool]] = [exchanges.c.time.between(*period)]
    conditions += [targets.c.account == SPANS] if only_spans else []
    if like and like.response_ids:
        conditions.append(exchanges.c.response_id.in_(like.response_ids))
    elif like:
        conditions.append(exchanges.c.response_id.is_(None) | exchanges.c.trace_id.in_(like.traces))
    return where(db, *conditions)


def add(db: Connection, batch: Collection[Sighted]) -> None:
    if batch:
        db.execute(sightings.insert(), [each._asdict() for each in batch])


def complete(db: Connection, exchange: Exchange) -> None:
    """Store what a later sighting has added to it."""
    added = {"app": exchange.app, "trace_id": exchange.trace_id}
    db.execute(exchanges.update().where(exchanges.c.uid == exchange.uid).values(added))


def hand_over(db: Connection, old: Exchange, new_uid: str) -> None:
    """Take an exchange out of the log, in favour of a fuller sighting of the same call."""
    locks.hold(db, locks.of_target(old.target))
    db.execute(exchanges.delete().where(exchanges.c.uid == old.uid))
    its_own = sightings.c.exchange_uid == old.uid
    db.execute(sightings.update().where(its_own).values(exchange_uid=new_uid))
    its_target = matching(targets, asdict(old.target))
    db.execute(targets.update().where(its_target).values(exchanges=targets.c.exchanges - 1))
