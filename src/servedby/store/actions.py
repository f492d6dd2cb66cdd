"""News that actions have yet to see, and every action that it set off. Also the durable outbox."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, bindparam, func, select

from servedby.core.exchange import Target
from servedby.core.times import CLOCK_SKEW_S
from servedby.store.schema import actions, events, targets
from servedby.store.targets import NAME_COLUMNS, target_of
from servedby.store.upserts import matching

STEERING_KINDS = ("halt", "reroute")
# Built once: they are polled, and building one costs more than running it.
_ALL = select(actions, *NAME_COLUMNS).join(targets).order_by(actions.c.id)
_IN_STATE = _ALL.where(actions.c.state == bindparam("state"))
_EVENTS = select(events, *NAME_COLUMNS).join(targets).order_by(events.c.id).limit(bindparam("most"))


class State(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    ACTIVE = "active"
    ENDED = "ended"
    RESUMED = "resumed"
    DRY_RUN = "dry_run"


@dataclass(frozen=True, slots=True)
class PendingEvent:
    id: int
    target: Target
    target_id: int
    incident_id: int | None
    what: str
    time: float


@dataclass(frozen=True, slots=True)
class ActionRecord:
    id: int
    key: str
    """Makes it happen once, however many processes see its cause."""
    target: Target
    target_id: int
    incident_id: int | None
    kind: str
    name: str
    conversation: str | None
    state: State
    attempts: int
    created_at: float
    updated_at: float
    due_at: float
    detail: str
    payload: dict[str, Any]


def add_event(
    db: Connection, target_id: int, incident_id: int | None, what: str, time: float
) -> None:
    row = {"target_id": target_id, "incident_id": incident_id, "what": what, "time": time}
    db.execute(events.insert(), row)


def waiting_events(db: Connection, limit: int) -> list[PendingEvent]:
    return [PendingEvent(**_with_target(row)) for row in db.execute(_EVENTS, {"most": limit})]


def drop_events(db: Connection, handled: list[PendingEvent]) -> None:
    db.execute(events.delete().where(events.c.id.in_([each.id for each in handled])))


def last_told(db: Connection, channel: str, incident_id: int) -> dict[str, Any] | None:
    """The incident, as the channel's latest message about it had it."""
    own = {"kind": "notify", "name": channel, "incident_id": incident_id}
    told = listed(db, matching(actions, own))
    return told[-1].payload["incident"] if told else None


def is_withheld(db: Connection, target: Target) -> bool:
    """Whether a halt or reroute keeps any of its requests from the upstream."""
    return bool(listed(db, actions.c.state == State.ACTIVE, matching(targets, asdict(target))))


def has(db: Connection, key: str) -> bool:
    return db.scalar(select(actions.c.id).where(actions.c.key == key)) is not None


def add(db: Connection, key: str, now: float, **columns: Any) -> None:
    if not has(db, key):
        times = dict.fromkeys(("created_at", "updated_at", "due_at"), now)
        db.execute(actions.insert(), {"key": key, "attempts": 0, "detail": ""} | times | columns)


def update(db: Connection, action_id: int, now: float, **columns: Any) -> None:
    db.execute(actions.update().where(actions.c.id == action_id).values(updated_at=now, **columns))


def listed(db: Connection, *conditions: ColumnElement[bool]) -> list[ActionRecord]:
    return _records(db.execute(_ALL.where(*conditions)))


def in_state(db: Connection, state: State) -> list[ActionRecord]:
    return _records(db.execute(_IN_STATE, {"state": state}))


def steering_of(db: Connection, incident_ids: list[int]) -> list[ActionRecord]:
    is_steering = actions.c.kind.in_(STEERING_KINDS)
    return listed(db, actions.c.incident_id.in_(incident_ids), is_steering) if incident_ids else []


def last_attempt_at(db: Connection, kind: str, name: str, now: float) -> float:
    own = (actions.c.kind == kind) & (actions.c.name == name) & (actions.c.attempts > 0)
    own &= actions.c.updated_at <= now + CLOCK_SKEW_S
    return db.scalar(select(func.max(actions.c.updated_at)).where(own)) or 0.0


def _records(rows: Iterable[Row[Any]]) -> list[ActionRecord]:
    return [ActionRecord(state=State(row.pop("state")), **row) for row in map(_with_target, rows)]


def _with_target(row: Row[Any]) -> dict[str, Any]:
    values = {k: v for k, v in row._asdict().items() if k not in ("host", "model", "account")}
    return values | {"target": target_of(row)}
