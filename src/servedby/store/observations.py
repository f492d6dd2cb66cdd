"""Observations of traffic, kept until they form a baseline."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from servedby.core.exchange import Target
from servedby.store.schema import observations
from servedby.store.upserts import matching

_INSERT = observations.insert()


class Shelf(NamedTuple):
    """Where an observation is kept."""

    target: Target
    cohort: str
    settings: str


def add(db: Connection, batch: Iterable[tuple[Shelf, object]]) -> None:
    rows = [
        {"host": to.host, "model": to.model, "cohort": cohort, "settings": settings, "content": own}
        for (to, cohort, settings), own in batch
    ]
    if rows:
        db.execute(_INSERT, rows)


def listed(db: Connection, target: Target, cohort: str) -> list[dict[str, Any]]:
    query = select(observations.c.content).where(_of(target, cohort=cohort))
    return list(db.scalars(query.order_by(observations.c.id)))


def conversations(db: Connection, target: Target, cohort: str) -> list[str]:
    conversation = observations.c.content["conversation"].as_string()
    return list(db.scalars(select(conversation).where(_of(target, cohort=cohort))))


def move(db: Connection, target: Target, settings: str, cohort: str) -> None:
    db.execute(observations.update().where(_of(target, settings=settings)).values(cohort=cohort))


def cohorts(db: Connection, target: Target) -> list[str]:
    return list(db.scalars(select(observations.c.cohort).where(_of(target)).distinct()))


def forget(db: Connection, target: Target, **columns: str) -> None:
    """Those of the target's host and model, or only those of its `cohort`."""
    db.execute(observations.delete().where(_of(target, **columns)))


def _of(target: Target, **columns: str) -> ColumnElement[bool]:
    return matching(observations, {"host": target.host, "model": target.model, **columns})
