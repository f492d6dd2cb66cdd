"""The observations of baselines that are forming. New ones wait, to be made together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import batched

from servedby.checks.drift.observation import Observation, Subject, observe
from servedby.core.exchange import Exchange, Target
from servedby.store import Connection, observations
from servedby.store.observations import Shelf

# More would hold more words in memory, and be no quicker.
_AT_ONCE = 32


@dataclass(slots=True)
class Forming:
    _waiting: list[tuple[Shelf, Subject]] = field(default_factory=list)
    _failures: list[tuple[Exchange, Exception]] = field(default_factory=list)

    def add(self, shelf: Shelf, subject: Subject) -> None:
        self._waiting.append((shelf, subject))

    def finish(self, db: Connection) -> list[tuple[Exchange, Exception]]:
        """Call it before a commit. Return the exchanges that could not be observed."""
        self._store(db)
        failures, self._failures = self._failures, []
        return failures

    def listed(self, db: Connection, target: Target, cohort: str) -> list[Observation]:
        self._store(db)
        return [Observation(**row) for row in observations.listed(db, target, cohort)]

    def conversations(self, db: Connection, target: Target, cohort: str) -> list[str]:
        self._store(db)
        return observations.conversations(db, target, cohort)

    def move(self, db: Connection, target: Target, settings: str, cohort: str) -> None:
        self._store(db)
        observations.move(db, target, settings, cohort)

    def forget(self, db: Connection, target: Target, cohort: str) -> None:
        self._store(db)
        observations.forget(db, target, cohort=cohort)

    def _store(self, db: Connection) -> None:
        waiting, self._waiting = self._waiting, []
        for some in batched(waiting, _AT_ONCE):
            observations.add(db, self._observed(some))

    def _observed(self, some: Sequence[tuple[Shelf, Subject]]) -> list[tuple[Shelf, Observation]]:
        shelves, subjects = zip(*some, strict=True)
        try:
            return list(zip(shelves, observe(subjects), strict=True))
        except Exception as error:  # noqa: BLE001 - one odd answer must not cost the others
            if len(some) > 1:
                return [row for each in some for row in self._observed([each])]
            self._failures.append((subjects[0].reading.exchange, error))
            return []
