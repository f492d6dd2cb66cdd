"""One model's traffic in a period: all of it, or an even sample where there is very much."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select

from servedby.core.words import ProbeOutcome
from servedby.store.exchanges import newest_id
from servedby.store.schema import exchanges, probe_rounds

_COLUMNS = (
    *("conversation", "outcome", "identity", "refusal", "latency_s", "first_token_s", "cost_usd"),
    *("input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"),
    *("client", "prompt_hash", "requested_effort", "served_model"),
)
# What a sample aims at. Up to twice as many are read whole.
_READ, _SCANNED = 2500, 20_000
# Each is a read at some other place on the disk.
_MAX_LANDMARKS = 512
# Fewer would make an uneven sample, so such a period gets landmarks of its own.
_MIN_LANDMARKS = 32
_MAX_ROUNDS = 2000


@dataclass(frozen=True, slots=True)
class Period:
    since: float
    until: float

    def holds(self, time: ColumnElement[Any]) -> ColumnElement[bool]:
        return (time >= self.since) & (time < self.until)

    def without(self, other: "Period") -> "Period":
        """Its part before the other, or else its part after."""
        if self.since < other.since:
            return Period(self.since, min(self.until, other.since))
        return Period(min(max(self.since, other.until), self.until), self.until)


@dataclass(frozen=True, slots=True)
class Traffic:
    columns: dict[str, Sequence[Any]]
    """A value for each exchange, oldest first."""
    share: float
    """Of the period's exchanges, how many were read."""


@dataclass(frozen=True, slots=True)
class _Landmarks:
    """The id, target and time of one exchange in every so many. They tell what a period holds."""

    stride: int
    rows: Sequence[Row[int, int, float]]

    def within(self, period: Period) -> "_Landmarks":
        rows = [row for row in self.rows if period.since <= row.time < period.until]
        return _Landmarks(self.stride, rows)

    def excess(self, target_ids: Collection[int]) -> float:
        """How many times too many exchanges they stand for."""
        own = sum(row.target_id in target_ids for row in self.rows)
        return self.stride * max(own / _READ, len(self.rows) / _SCANNED)


def traffic(db: Connection, target_ids: Collection[int], *periods: Period) -> list[Traffic]:
    landmarks = _landmarks(db, db.scalar(select(func.min(exchanges.c.id))) or 0, newest_id(db))
    return [_read(db, target_ids, each, landmarks.within(each)) for each in periods]


def _read(
    db: Connection, target_ids: Collection[int], period: Period, landmarks: _Landmarks
) -> Traffic:
    if len(landmarks.rows) < _MIN_LANDMARKS and landmarks.excess(target_ids) > 2:
        # The sums keep the planner to the index of times.
        ends = select(func.min(exchanges.c.id + 0), func.max(exchanges.c.id + 0))
        oldest, newest = db.execute(ends.where(period.holds(exchanges.c.time))).one()
        landmarks = _landmarks(db, oldest or 0, newest or 0).within(period)
    stride, excess = landmarks.stride, landmarks.excess(target_ids)
    query = select(*(exchanges.c[name] for name in _COLUMNS))
    query = query.where(exchanges.c.target_id.in_(target_ids))
    if excess <= 2:
        query, share = query.where(period.holds(exchanges.c.time)), 1.0
    else:
        width, start = max(int(stride / excess), 1), exchanges.alias()
        query = query.join(start, exchanges.c.id.between(start.c.id, start.c.id + (width - 1)))
        # The sum keeps the planner from going through the whole period by the index of times.
        query = query.where(period.holds(exchanges.c.time + 0))
        query = query.where(start.c.id.in_([row.id for row in landmarks.rows]))
        share = width / stride
    rows = db.execute(query.order_by(exchanges.c.time + 0)).all()
    columns = zip(*rows, strict=True) if rows else [()] * len(_COLUMNS)
    return Traffic(dict(zip(_COLUMNS, columns, strict=True)), share)


def _landmarks(db: Connection, oldest: int, newest: int) -> _Landmarks:
    stride = max(1 << ((newest - oldest) // _MAX_LANDMARKS).bit_length(), 16)
    # Uneven steps, since apps that take turns would otherwise be seen always or never.
    rng = random.Random(0)
    ids = [each + rng.randrange(stride // 2) for each in range(oldest, newest + 1, stride)]
    query = select(exchanges.c.id, exchanges.c.target_id, exchanges.c.time)
    return _Landmarks(stride, db.execute(query.where(exchanges.c.id.in_(ids))).all())


def canary_scores(
    db: Connection, target_ids: Collection[int], period: Period
) -> list[tuple[str, float]]:
    """The suite's version and the score of each round, oldest first."""
    query = select(probe_rounds.c.version, probe_rounds.c.score).where(
        probe_rounds.c.target_id.in_(target_ids),
        probe_rounds.c.probe == "canary",
        period.holds(probe_rounds.c.time),
        probe_rounds.c.score.is_not(None),
        probe_rounds.c.outcome != ProbeOutcome.INVALID,
    )
    latest = db.execute(query.order_by(probe_rounds.c.time.desc()).limit(_MAX_ROUNDS)).all()
    return [(row.version, row.score) for row in reversed(latest)]
