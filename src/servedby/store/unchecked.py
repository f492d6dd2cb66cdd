"""Which checks cannot run on a target's spans, and what the spans lack for each."""

from collections.abc import Collection
from dataclasses import dataclass, field

from sqlalchemy import Connection

from servedby.core.exchange import Target
from servedby.core.lacks import SPANS, Lack
from servedby.store import states

STATE = "unchecked"
_ANSWERS_TO_STOP = 20


@dataclass(slots=True)
class Unchecked:
    reasons: dict[str, Lack] = field(default_factory=dict)
    """For each check that has never run, or has not for a while."""
    missed: dict[str, int] = field(default_factory=dict)
    """For each of the others, the answers since it last ran."""

    def note(self, check: str, lack: Lack | None) -> None:
        if lack is None:
            self.missed[check] = 0
            self.reasons.pop(check, None)
        elif self.missed.get(check, _ANSWERS_TO_STOP) < _ANSWERS_TO_STOP:
            self.missed[check] += 1
        else:
            self.reasons.setdefault(check, lack)


def of_targets(db: Connection, targets: Collection[Target]) -> dict[Target, dict[str, Lack]]:
    return {
        each: states.load(db, each, STATE, Unchecked).reasons
        for each in targets
        if each.account == SPANS
    }
