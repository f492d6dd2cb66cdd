"""When a target's answers and probe rounds came, and how they went. Each look is bounded."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from servedby.core.words import Identity, Outcome, ProbeOutcome
from servedby.store.exchanges import newest_id
from servedby.store.schema import exchanges, probe_rounds

# Exchanges have no index by target, which ingest would have to pay for.
_MAX_SCANNED = 50_000


class AnswerMark(NamedTuple):
    time: float
    is_misnamed: bool
    is_broken: bool


class RoundMark(NamedTuple):
    time: float
    id: int
    probe: str
    outcome: ProbeOutcome


def answers(db: Connection, target_id: int, limit: int) -> list[AnswerMark]:
    """The latest, oldest first."""
    query = select(exchanges.c.time, exchanges.c.identity, exchanges.c.faults).where(
        exchanges.c.id > newest_id(db) - _MAX_SCANNED,
        exchanges.c.target_id == target_id,
        exchanges.c.outcome == Outcome.OK,
    )
    rows = db.execute(query.order_by(exchanges.c.id.desc()).limit(limit))
    return sorted(
        AnswerMark(time, Identity(identity).is_mismatch, bool(faults))
        for time, identity, faults in rows
    )


def rounds(db: Connection, target_id: int, limit: int) -> list[RoundMark]:
    """The latest, oldest first."""
    return _rounds(db, probe_rounds.c.target_id == target_id, probe_rounds.c.id.desc(), limit)


def faulty_rounds(
    db: Connection, target_id: int, probes: Collection[str], span: tuple[float, float], latest: int
) -> list[RoundMark]:
    """The first of that time in which these probes found a fault, and the latest few."""
    wanted = (
        (probe_rounds.c.target_id == target_id)
        & probe_rounds.c.probe.in_(probes)
        & probe_rounds.c.time.between(*span)
        & probe_rounds.c.outcome.in_([each for each in ProbeOutcome if each.is_fault])
    )
    first = _rounds(db, wanted, probe_rounds.c.time.asc(), 1)
    return sorted({*first, *_rounds(db, wanted, probe_rounds.c.time.desc(), latest)})


def _rounds[T](
    db: Connection, wanted: ColumnElement[bool], order: ColumnElement[T], limit: int
) -> list[RoundMark]:
    columns = (probe_rounds.c[name] for name in RoundMark._fields)
    rows = db.execute(select(*columns).where(wanted).order_by(order).limit(limit))
    return sorted(RoundMark(row.time, row.id, row.probe, ProbeOutcome(row.outcome)) for row in rows)
