"""Probe rounds: what we asked, what came back, and how it was judged."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from servedby.core.words import ProbeOutcome
from servedby.store.schema import probe_rounds
from servedby.store.upserts import matching

_JUDGED = probe_rounds.c.outcome.not_in([ProbeOutcome.LEARNING, ProbeOutcome.INVALID])


@dataclass(frozen=True, slots=True)
class Turn:
    cell: str
    prompt: str
    answer: str
    category: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Round:
    target_id: int
    probe: str
    version: str
    time: float
    outcome: ProbeOutcome
    transcript: tuple[Turn, ...]
    problem: str | None = None
    change_score: float | None = None
    """The evidence of change, on a scale where the alarm is at 1."""
    score: float | None = None

    @property
    def answers(self) -> dict[str, str]:
        return {turn.cell: turn.category for turn in self.transcript}


def add(db: Connection, round_: Round) -> None:
    db.execute(probe_rounds.insert(), asdict(round_))


def latest_judged(db: Connection, target_id: int, probe: str, limit: int) -> list[Round]:
    """Oldest first."""
    query = select(probe_rounds).where(_of(target_id, probe), _JUDGED)
    rows = db.execute(query.order_by(probe_rounds.c.id.desc()).limit(limit))
    return [_round(row) for row in reversed(rows.all())]


def latest_of_each(db: Connection, *, valid_only: bool) -> list[Round]:
    """The last round of every probe of every target, oldest first."""
    ids = select(func.max(probe_rounds.c.id)).group_by(
        probe_rounds.c.target_id, probe_rounds.c.probe
    )
    if valid_only:
        ids = ids.where(probe_rounds.c.outcome != ProbeOutcome.INVALID)
    query = select(probe_rounds).where(probe_rounds.c.id.in_(ids)).order_by(probe_rounds.c.id)
    return [_round(row) for row in db.execute(query)]


def _of(target_id: int, probe: str) -> ColumnElement[bool]:
    return matching(probe_rounds, {"target_id": target_id, "probe": probe})


def _round(row: Row[Any]) -> Round:
    values = row._asdict()
    del values["id"]
    values["outcome"] = ProbeOutcome(row.outcome)
    values["transcript"] = tuple(Turn(**turn) for turn in row.transcript)
    return Round(**values)
