"""Observations of traffic, kept until they form a baseline; and how each target's drift stands."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, select

from servedby.core.exchange import Target
from servedby.store import states
from servedby.store.schema import observations
from servedby.store.upserts import matching

SUMMARY = "drift"


@dataclass(slots=True)
class Level:
    score: float = 0.0
    """The evidence of drift, on a scale where the alarm is at 1."""
    moved: dict[str, float] = field(default_factory=dict)
    is_alarmed: bool = False


@dataclass(slots=True)
class Standing:
    """Of one cohort."""

    answers: int = 0
    needed: int = 0
    is_comparable: bool = True
    last_at: float = 0.0
    output: Level = field(default_factory=Level)
    input: Level = field(default_factory=Level)


@dataclass(slots=True)
class Summary:
    cohorts: dict[str, Standing] = field(default_factory=dict)

    def overall(self) -> Standing | None:
        """The furthest that any cohort has come, and the worst that any shows."""
        if not (own := self.cohorts.values()):
            return None
        best = max(own, key=lambda each: (each.answers, each.is_comparable))
        output, input_ = (
            max(levels, key=lambda level: (level.is_alarmed, level.score))
            for levels in ([each.output for each in own], [each.input for each in own])
        )
        return Standing(best.answers, best.needed, best.is_comparable, best.last_at, output, input_)


def standings(db: Connection) -> dict[Target, Standing | None]:
    return {owner: each.overall() for owner, each in states.of_all(db, SUMMARY, Summary).items()}


def add(db: Connection, target: Target, cohort: str, settings: str, content: object) -> None:
    key = {"host": target.host, "model": target.model, "cohort": cohort}
    db.execute(observations.insert(), key | {"settings": settings, "content": content})


def listed(db: Connection, target: Target, cohort: str) -> list[dict[str, Any]]:
    query = select(observations.c.content).where(_of(target, cohort=cohort))
    return list(db.scalars(query.order_by(observations.c.id)))


def conversations(db: Connection, target: Target, cohort: str) -> list[str]:
    conversation = observations.c.content["conversation"].as_string()
    return list(db.scalars(select(conversation).where(_of(target, cohort=cohort))))


def move(db: Connection, target: Target, settings: str, cohort: str) -> None:
    db.execute(observations.update().where(_of(target, settings=settings)).values(cohort=cohort))


def forget(db: Connection, target: Target, **columns: str) -> None:
    """Those of the target's host and model, or only those of its `cohort`."""
    db.execute(observations.delete().where(_of(target, **columns)))


def _of(target: Target, **columns: str) -> ColumnElement[bool]:
    return matching(observations, {"host": target.host, "model": target.model, **columns})
