"""Targets, with what their latest answer said."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from operator import itemgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select

from servedby.core.exchange import EVERY, Exchange, Target
from servedby.core.lacks import SPANS
from servedby.core.limits import MAX_TARGETS
from servedby.core.words import Identity
from servedby.store import locks
from servedby.store.schema import targets
from servedby.store.upserts import matching

NAME_COLUMNS = (targets.c.host, targets.c.model, targets.c.account)

# Built once: they run for every batch, and building one costs more than running it.
_ID = select(targets.c.id).where(*(each == bindparam(each.name) for each in NAME_COLUMNS))
# Three lists can use the index, which SQLite does not do for a list of triples. The fourth keeps
# out their other combinations.
_AMONG = select(targets).where(
    *(each.in_(bindparam(each.name, expanding=True)) for each in NAME_COLUMNS),
    (targets.c.host + targets.c.model + targets.c.account).in_(bindparam("joined", expanding=True)),
)
_HIGHEST_ID = select(func.max(targets.c.id))
_COUNT = select(func.count()).select_from(targets)
_NAME_OF_A_ROW = itemgetter(slice(1, 4))
_UPDATE = targets.update().where(targets.c.id == bindparam("its_id"))


@dataclass(frozen=True, slots=True)
class TargetRecord:
    id: int
    target: Target
    first_seen_at: float
    last_seen_at: float
    exchanges: int
    served_model: str | None
    identity: Identity | None


def target_of(row: Row[*tuple[Any, ...]]) -> Target:
    return Target(row.host, row.model, row.account)


def ensure(db: Connection, target: Target, time: float) -> int:
    """The target's id; it is created if it is new."""
    locks.hold(db, locks.of_target(target))
    known: int | None = db.scalar(_ID, asdict(target))
    if known is not None:
        return known
    insert = targets.insert().returning(targets.c.id)
    return int(db.execute(insert, _new_row(target, time)).scalar_one())


def note_activity(
    db: Connection, batch: Sequence[Exchange], *, are_counted: bool
) -> dict[Target, int]:
    """Take in exchanges, and return the ids of their targets. Probes are not counted."""
    by_target: dict[Target, list[Exchange]] = defaultdict(list)
    for exchange in batch:
        by_target[exchange.target].append(exchange)
    for target in by_target:
        locks.hold(db, locks.of_target(target))
    rows = _rows(db, by_target)
    if new := [target for target in by_target if target not in rows]:
        db.execute(targets.insert(), [_new_row(each, by_target[each][0].time) for each in new])
        rows |= _rows(db, new)
    changes = [_after(rows[target], own, are_counted) for target, own in by_target.items()]
    db.execute(_UPDATE, changes)
    return {target: rows[target].id for target in by_target}


def beyond_the_limit(db: Connection, wanted: Collection[Target]) -> set[Target]:
    """The new ones among them that there is no room for."""
    if locks.held(db) is not None:
        if len(_rows(db, wanted)) == len(wanted):
            return set()
        locks.hold(db, locks.NEW_TARGETS)  # Or two writers would count on the same room.
    if (db.scalar(_HIGHEST_ID) or 0) + len(wanted) <= MAX_TARGETS:
        return set()
    known, room = _rows(db, wanted), MAX_TARGETS - (db.scalar(_COUNT) or 0)
    return set([each for each in wanted if each not in known][max(room, 0) :])


def _new_row(target: Target, time: float) -> dict[str, object]:
    return asdict(target) | {"first_seen_at": time, "last_seen_at": time, "exchanges": 0}


def _rows(db: Connection, wanted: Collection[Target]) -> dict[Target, Row[Any]]:
    names = {each.name: list({getattr(t, each.name) for t in wanted}) for each in NAME_COLUMNS}
    names["joined"] = [t.host + t.model + t.account for t in wanted]
    rows = {row[1:4]: row for row in db.execute(_AMONG, names)}
    return {t: row for t in wanted if (row := rows.get((t.host, t.model, t.account)))}


def _after(row: Row[Any], batch: list[Exchange], are_counted: bool) -> dict[str, object]:
    # Answers finish out of order, and recordings may be older than what we have.
    times = [exchange.time for exchange in batch]
    named = next((each for each in reversed(batch) if each.served_model), None)
    latest = named if named and (row.identity is None or max(times) >= row.last_seen_at) else row
    return {
        "its_id": row.id,
        "first_seen_at": min(row.first_seen_at, *times),
        "last_seen_at": max(row.last_seen_at, *times),
        "exchanges": row.exchanges + len(batch) * are_counted,
        "served_model": latest.served_model,
        "identity": latest.identity,
    }


def models_used(db: Connection, host: str, account: str) -> set[str]:
    own = matching(targets, {"host": host, "account": account})
    return set(db.scalars(select(targets.c.model).where(own)))


def get(db: Connection, target: Target) -> TargetRecord | None:
    return next(iter(_records(db, matching(targets, asdict(target)))), None)


def newest_accounts_since(db: Connection) -> dict[tuple[str, str], float]:
    """For each host and model, when its newest account was first seen. Spans replace no key."""
    model = (targets.c.host, targets.c.model)
    newest = select(*model, func.max(targets.c.first_seen_at)).where(targets.c.account != SPANS)
    rows = db.execute(newest.group_by(*model))
    return {(host, name): since for host, name, since in rows}


def listed(db: Connection, ids: Collection[int] | None = None) -> list[TargetRecord]:
    of_ids = [] if ids is None else [targets.c.id.in_(ids)]
    return _records(db, targets.c.account != EVERY, *of_ids)


def _records(db: Connection, *conditions: ColumnElement[bool]) -> list[TargetRecord]:
    rows = db.execute(select(targets).where(*conditions)).all()
    # Sorted here, since PostgreSQL's order of text depends on the server's locale.
    return [
        TargetRecord(id_, Target(*name), first, last, count, served, kind and Identity(kind))
        for id_, *name, first, last, count, served, kind in sorted(rows, key=_NAME_OF_A_ROW)
    ]
