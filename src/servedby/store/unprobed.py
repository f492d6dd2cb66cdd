"""Why a target gets no probes, though probing is on."""

from dataclasses import dataclass

from sqlalchemy import Connection

from servedby.core.exchange import Target
from servedby.core.phrases import Phrase
from servedby.store import states

_STATE, _DECLINED = "unprobed", "declined"


@dataclass(slots=True)
class _Note:
    reason: Phrase | None = None


@dataclass(slots=True)
class _Declined:
    code: str = ""
    at: float = 0.0


def put(db: Connection, target: Target, reason: Phrase) -> None:
    states.save(db, target, _STATE, _Note(reason))


def of_all(db: Connection) -> dict[Target, Phrase | None]:
    return {target: note.reason for target, note in states.of_all(db, _STATE, _Note).items()}


def decline(db: Connection, target: Target, code: str, time: float) -> None:
    """A worker will not take an order for this target."""
    states.save(db, target, _DECLINED, _Declined(code, time))


def declined(db: Connection, since: float) -> dict[Target, str]:
    notes = states.of_all(db, _DECLINED, _Declined)
    return {target: note.code for target, note in notes.items() if note.at >= since}
