"""What detectors and schedules remember, as dataclasses kept in JSON.

A state class has a default for every field, so that states of an earlier release still load.
"""

import time
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, Text, bindparam, func, select, text

from servedby.core.exchange import Target
from servedby.store import locks
from servedby.store.schema import states
from servedby.store.targets import target_of
from servedby.store.upserts import matching

# Built once: these run for nearly every exchange, and building one costs more than running it.
_KEY = {column.name: bindparam(f"its_{column.name}", type_=Text) for column in states.primary_key}
_LOAD = select(states.c.value).where(matching(states, _KEY))
_STAMP = select(states.c.stamp).where(matching(states, _KEY))
_UPDATE = states.update().where(matching(states, _KEY))
_INSERT = states.insert().values(_KEY)
_DELETE = states.delete().where(matching(states, _KEY))
# Both databases take this as it is, though SQLAlchemy has a construct for each.
_PUT = text(
    "INSERT INTO states (host, model, account, name, value, stamp) "
    "VALUES (:its_host, :its_model, :its_account, :its_name, :value, :stamp) "
    "ON CONFLICT (host, model, account, name) "
    "DO UPDATE SET value = excluded.value, stamp = excluded.stamp"
).bindparams(bindparam("value", type_=states.c.value.type))
_LATEST_STAMP = select(func.max(states.c.stamp))
_CHANGED = select(*states.primary_key, states.c.stamp).where(states.c.stamp > bindparam("seen"))
_CHANGED_AMONG = _CHANGED.where(
    states.c.host.in_(bindparam("hosts", expanding=True)),
    states.c.model.in_(bindparam("models", expanding=True)),
)

FORGOTTEN = "forgotten"
"""A row of this name tells other processes to drop their copies of a model's states."""


def _key(owner: Target, name: str) -> dict[str, object]:
    return {
        "its_host": owner.host,
        "its_model": owner.model,
        "its_account": owner.account,
        "its_name": name,
    }


def encoded(state: object) -> bytes:
    return orjson.dumps(state)


def as_it_is(encoded_state: bytes) -> object:
    """It can be saved in place of the state, which spares encoding that again."""
    return orjson.Fragment(encoded_state)


def load[T](db: Connection, owner: Target, name: str, shape: type[T]) -> T:
    value = db.scalar(_LOAD, _key(owner, name))
    state: T = _adapter(shape).validate_python(value or {})  # type: ignore[arg-type]
    return state


def of_all[T](db: Connection, name: str, shape: type[T]) -> dict[Target, T]:
    rows = db.execute(select(states).where(states.c.name == name))
    adapter = _adapter(shape)  # type: ignore[arg-type]
    return {target_of(row): adapter.validate_python(row.value) for row in rows}


def save(db: Connection, owner: Target, name: str, state: object) -> None:
    locks.hold(db, locks.of_model(owner.host, owner.model))
    row = _key(owner, name) | {"value": state}
    if not db.execute(_UPDATE, row).rowcount:
        db.execute(_INSERT, row)


def stamp_of(db: Connection, owner: Target, name: str) -> int | None:
    stamp: int | None = db.scalar(_STAMP, _key(owner, name))
    return stamp


def latest_stamp(db: Connection) -> int:
    return db.scalar(_LATEST_STAMP) or 0


def changed_since(
    db: Connection, stamp: int, among: Collection[tuple[str, str]] | None = None
) -> list[tuple[Target, str, int]]:
    """Of all hosts and models, or at least of these.

    Stamps rise in the order of commits only within a model: others have writers of their own.
    """
    if among is None:
        rows = db.execute(_CHANGED, {"seen": stamp})
    else:
        hosts, models = (list(set(each)) for each in zip(*among, strict=True))
        rows = db.execute(_CHANGED_AMONG, {"seen": stamp, "hosts": hosts, "models": models})
    return [(target_of(row), row.name, row.stamp) for row in rows]


def save_stamped(
    db: Connection, changed: Iterable[tuple[Target, str, object]], after: int = 0
) -> int:
    """Save states that other processes may hold copies of. Return their stamp.

    The transaction must hold the scopes of their models.
    """
    # The clock keeps stamps rising when retention has dropped the row with the highest.
    stamp = max(after + 1, latest_stamp(db) + 1, time.time_ns() // 1000)
    rows = [_key(owner, name) | {"value": state, "stamp": stamp} for owner, name, state in changed]
    db.execute(_PUT, rows)
    return stamp


def forget(db: Connection, host: str, model: str, *, unless: Callable[[str, str], bool]) -> int:
    """`unless` is given each state's account and name. Return the stamp of this change."""
    locks.hold(db, locks.of_model(host, model))
    of_model, latest = matching(states, {"host": host, "model": model}), latest_stamp(db)
    names = db.execute(select(states.c.account, states.c.name).where(of_model)).all()
    dropped = [(owner, name) for owner, name in names if not unless(owner, name)]
    if dropped:
        db.execute(_DELETE, [_key(Target(host, model, owner), name) for owner, name in dropped])
    return save_stamped(db, [(Target(host, model, ""), FORGOTTEN, {})], latest)


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
