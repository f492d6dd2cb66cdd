"""Observations of traffic, kept until they form a baseline."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from servedby.core.exchange import Target
from servedby.store.schema import observations
from servedby.store.upserts import matching

_INSERT = observations.insert()


class Pending(NamedTuple):
    target: Target
    time: float
    cohort: str
    settings: str
    observe: Callable[[], object]


@dataclass(slots=True)
class Observations:
    """New ones are made and stored together, which is quicker than one between other work."""

    pending: list[Pending] = field(default_factory=list)
    _failed: list[tuple[Pending, Exception]] = field(default_factory=list)

    def finish(self, db: Connection) -> list[tuple[Pending, Exception]]:
        """Call it before a commit. Return those that could not be made."""
        self._store(db)
        failed, self._failed = self._failed, []
        return failed

    def listed(self, db: Connection, target: Target, cohort: str) -> list[dict[str, Any]]:
        self._store(db)
        query = select(observations.c.content).where(_of(target, cohort=cohort))
        return list(db.scalars(query.order_by(observations.c.id)))

    def conversations(self, db: Connection, target: Target, cohort: str) -> list[str]:
        self._store(db)
        conversation = observations.c.content["conversation"].as_string()
        return list(db.scalars(select(conversation).where(_of(target, cohort=cohort))))

    def move(self, db: Connection, target: Target, settings: str, cohort: str) -> None:
        self._store(db)
        db.execute(observations.update().where(_of(target, settings=settings)), {"cohort": cohort})

    def forget(self, db: Connection, target: Target, cohort: str) -> None:
        self._store(db)
        forget(db, target, cohort=cohort)

    def _store(self, db: Connection) -> None:
        rows = []
        for each in self.pending:
            row = {"host": each.target.host, "model": each.target.model, "cohort": each.cohort}
            try:
                rows.append(row | {"settings": each.settings, "content": each.observe()})
            except Exception as error:  # noqa: BLE001 - one odd answer must not cost the others
                self._failed.append((each, error))
        self.pending = []
        if rows:
            db.execute(_INSERT, rows)


def cohorts(db: Connection, target: Target) -> list[str]:
    return list(db.scalars(select(observations.c.cohort).where(_of(target)).distinct()))


def forget(db: Connection, target: Target, **columns: str) -> None:
    """Those of the target's host and model, or only those of its `cohort`."""
    db.execute(observations.delete().where(_of(target, **columns)))


def _of(target: Target, **columns: str) -> ColumnElement[bool]:
    return matching(observations, {"host": target.host, "model": target.model, **columns})
