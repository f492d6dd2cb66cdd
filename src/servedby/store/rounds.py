"""Probe rounds: what we asked, what came back, and how it was judged."""

from collections.abc import Collection
from dataclasses import fields, replace
from functools import cache
from itertools import batched
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    exists,
    func,
    literal_column,
    select,
)

from servedby.core.exchange import Target
from servedby.core.phrases import Phrase, verbatim
from servedby.core.rounds import FORK, VERSION_DIGITS, ProbeTurn, Round
from servedby.core.words import PROBE_NAMES, Evidence, ProbeOutcome
from servedby.messages import say
from servedby.store import baselines
from servedby.store.baselines import BaselineKey
from servedby.store.schema import probe_rounds, targets
from servedby.store.upserts import matching

REFERENCE_ANSWERS = "reference_answers"
"""The figure of a round that was held against something else than its target's baseline."""
_JUDGED = probe_rounds.c.outcome.not_in([ProbeOutcome.LEARNING, ProbeOutcome.INVALID])


def add(db: Connection, round_: Round) -> Round:
    """Return it with its id."""
    row = {each.name: getattr(round_, each.name) for each in fields(Round) if each.name != "id"}
    row["phrases"] = {name: row[name] for name in ("detail", "problem")}
    row["detail"] = say(round_.detail) if round_.detail else ""
    row["problem"] = round_.problem and say(round_.problem)
    added = db.execute(probe_rounds.insert().returning(probe_rounds.c.id), row)
    return replace(round_, id=added.scalar_one())


def get(db: Connection, round_id: int) -> Round | None:
    return next(iter(_latest(db, probe_rounds.c.id == round_id, 1)), None)


def latest_judged(db: Connection, like: Round, limit: int) -> list[Round]:
    """Of the same target and questions."""
    return _latest(db, _like(like) & _JUDGED, limit)


def latest_usable(db: Connection, like: Round, limit: int) -> list[Round]:
    return _latest(db, _like(like) & (probe_rounds.c.outcome != ProbeOutcome.INVALID), limit)


def latest_before(db: Connection, like: Round, time: float, limit: int) -> list[Round]:
    """Those of the same target and questions that found nothing wrong."""
    is_fine = probe_rounds.c.outcome.in_([ProbeOutcome.LEARNING, ProbeOutcome.MATCH])
    return _latest(db, _like(like) & is_fine & (probe_rounds.c.time < time), limit)


def forming(db: Connection, key: BaselineKey, count: int) -> list[Round]:
    """The rounds that a baseline of this many was formed from, on any account."""
    own = select(targets.c.id).where(matching(targets, {"host": key.host, "model": key.model}))
    names = {"probe": key.probe, "version": key.version, "outcome": ProbeOutcome.LEARNING}
    return _latest(db, matching(probe_rounds, names) & probe_rounds.c.target_id.in_(own), count)


def compared_with(db: Connection, target: Target, round_: Round) -> dict[str, dict[str, int]]:
    """The answers that the round was held against, or that it became a part of."""
    if reference := round_.figures.get(REFERENCE_ANSWERS):
        return dict(reference)
    key = BaselineKey(target.host, target.model, round_.probe, round_.version)
    baseline = baselines.get(db, key)
    # Earlier releases dropped an accepted baseline, and put its successor under the same key.
    is_of_a_later_one = baseline.pinned_at is None or baseline.pinned_at > round_.time
    return {} if is_of_a_later_one and round_.change_score is not None else baseline.counts


def trends(db: Connection, target_id: int, probe: str, limit: int) -> list[list[Round]]:
    """The latest rounds of each version of the probe's questions."""
    of_probe = matching(probe_rounds, {"target_id": target_id, "probe": probe})
    # Whether or not the baseline that they were held against has been retired since.
    version = func.substr(
        probe_rounds.c.version, literal_column("1"), literal_column(str(VERSION_DIGITS))
    )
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
    names = {"target_id": target_id, "probe": FORK, "conversation": conversation}
    return _latest(db, matching(probe_rounds, names), limit)


def latest_of_each(
    db: Connection, *, valid_only: bool, target_ids: Collection[int] | None
) -> list[Round]:
    """The last round of every probe, of these targets or of all. An audit's are left out."""
    query = _newest_ids(valid_only=valid_only, of_all=target_ids is None)
    ids = [
        each
        for _, *row in db.execute(query, {"ids": list(target_ids or ())})
        for each in row
        if each
    ]
    return [
        round_
        for some in batched(sorted(ids), 5000)
        for round_ in _latest(db, probe_rounds.c.id.in_(some), None)
    ]


@cache
def _newest_ids(*, valid_only: bool, of_all: bool) -> Select[*tuple[Any, ...]]:
    """Built once: the status line asks every two seconds, and building costs more than running."""
    own = probe_rounds.alias()
    conditions = [own.c.target_id == targets.c.id]
    conditions += [own.c.outcome != ProbeOutcome.INVALID] * valid_only
    # One look at the index for each, however many rounds a year has left.
    newest = (
        select(own.c.id).where(own.c.probe == probe, *conditions).order_by(own.c.id.desc()).limit(1)
        for probe in (*PROBE_NAMES, FORK)
    )
    query = select(targets.c.id, *(each.scalar_subquery() for each in newest))
    query = query.where(exists().where(probe_rounds.c.target_id == targets.c.id))
    return query if of_all else query.where(targets.c.id.in_(bindparam("ids", expanding=True)))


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
    phrases = values.pop("phrases")
    for name in ("detail", "problem"):
        if phrases is None:  # From an earlier release.
            values[name] = verbatim(values[name]) if values[name] else None
        else:
            values[name] = phrases[name] and Phrase(**phrases[name])
    return Round(**values)
