"""Probe rounds: what we asked, what came back, and how it was judged."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from itertools import batched
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from servedby.core.words import PROBE_NAMES, Evidence, ProbeOutcome
from servedby.store.baselines import BaselineKey
from servedby.store.schema import probe_rounds, targets
from servedby.store.upserts import matching

AUDIT_PREFIX = "audit:"
"""An audit's rounds can be explained, and have no part in any target's verdict."""

_JUDGED = probe_rounds.c.outcome.not_in([ProbeOutcome.LEARNING, ProbeOutcome.INVALID])


@dataclass(frozen=True, slots=True)
class ProbeTurn:
    cell: str
    prompt: str
    answer: str
    category: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Round:
    id: int | None = None
    target_id: int
    probe: str
    version: str
    time: float
    outcome: ProbeOutcome
    transcript: tuple[ProbeTurn, ...]
    evidence: Evidence | None = None
    """What it was compared with, if passing it says anything about identity."""
    detail: str = ""
    problem: str | None = None
    conversation: str | None = None
    change_score: float | None = None
    """The evidence of change, on a scale where the alarm is at 1."""
    score: float | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """What else the probe measured."""

    @property
    def answers(self) -> dict[str, str]:
        return {turn.cell: turn.category for turn in self.transcript}


def add(db: Connection, round_: Round) -> int:
    row = {name: value for name, value in asdict(round_).items() if name != "id"}
    return int(db.execute(probe_rounds.insert().returning(probe_rounds.c.id), row).scalar_one())


def get(db: Connection, round_id: int) -> Round | None:
    return next(iter(_latest(db, probe_rounds.c.id == round_id, 1)), None)


def latest_judged(db: Connection, like: Round, limit: int) -> list[Round]:
    """Of the same target and questions."""
    return _latest(db, _like(like) & _JUDGED, limit)


def latest_usable(db: Connection, like: Round, limit: int) -> list[Round]:
    return _latest(db, _like(like) & (probe_rounds.c.outcome != ProbeOutcome.INVALID), limit)


def forming(db: Connection, key: BaselineKey, count: int) -> list[Round]:
    """The rounds that a baseline of this many was formed from, on any account."""
    own = select(targets.c.id).where(matching(targets, {"host": key.host, "model": key.model}))
    names = {"probe": key.probe, "version": key.version, "outcome": ProbeOutcome.LEARNING}
    return _latest(db, matching(probe_rounds, names) & probe_rounds.c.target_id.in_(own), count)


def trends(db: Connection, target_id: int, probe: str, limit: int) -> list[list[Round]]:
    """The latest rounds of each version of the probe's questions."""
    of_probe = matching(probe_rounds, {"target_id": target_id, "probe": probe})
    version = probe_rounds.c.version
    versions = select(version).where(of_probe).group_by(version)
    return [
        _latest(db, of_probe & (version == each), limit)
        for each in db.scalars(versions.order_by(func.max(probe_rounds.c.id))).all()
    ]


def during(db: Connection, target_id: int, start: float, end: float, limit: int) -> list[Round]:
    within = probe_rounds.c.time.between(start, end)
    return _latest(db, (probe_rounds.c.target_id == target_id) & within & _JUDGED, limit)


def of_target(db: Connection, target_id: int, limit: int) -> list[Round]:
    own = probe_rounds.c.target_id == target_id
    ids = select(probe_rounds.c.id).where(own).order_by(probe_rounds.c.id.desc()).limit(limit)
    return _latest(db, probe_rounds.c.id.in_(ids), None)


def forks(db: Connection, target_id: int, conversation: str, limit: int) -> list[Round]:
    names = {"target_id": target_id, "probe": "fork", "conversation": conversation}
    return _latest(db, matching(probe_rounds, names), limit)


def latest_of_each(
    db: Connection, *, valid_only: bool, target_ids: Collection[int] | None
) -> list[Round]:
    """The last round of every probe, of these targets or of all. An audit's are left out."""
    own = probe_rounds.alias()
    conditions = [own.c.target_id == targets.c.id]
    conditions += [own.c.outcome != ProbeOutcome.INVALID] * valid_only
    # One look at the index for each, however many rounds a year has left.
    newest = (
        select(own.c.id).where(own.c.probe == probe, *conditions).order_by(own.c.id.desc()).limit(1)
        for probe in (*PROBE_NAMES, "fork")
    )
    query = select(targets.c.id, *(each.scalar_subquery() for each in newest))
    query = query.where(exists().where(probe_rounds.c.target_id == targets.c.id))
    query = query if target_ids is None else query.where(targets.c.id.in_(target_ids))
    ids = [each for _, *row in db.execute(query) for each in row if each]
    return [
        round_
        for some in batched(sorted(ids), 5000)
        for round_ in _latest(db, probe_rounds.c.id.in_(some), None)
    ]


def _like(round_: Round) -> ColumnElement[bool]:
    names = ("target_id", "probe", "version")
    return matching(probe_rounds, {name: getattr(round_, name) for name in names})


def _latest(db: Connection, condition: ColumnElement[bool], limit: int | None) -> list[Round]:
    """Oldest first."""
    query = select(probe_rounds).where(condition).order_by(probe_rounds.c.id.desc()).limit(limit)
    return [_round(row) for row in reversed(db.execute(query).all())]


def _round(row: Row[Any]) -> Round:
    values = row._asdict()
    values["outcome"] = ProbeOutcome(row.outcome)
    values["evidence"] = row.evidence and Evidence(row.evidence)
    values["transcript"] = tuple(ProbeTurn(**turn) for turn in row.transcript)
    return Round(**values)
