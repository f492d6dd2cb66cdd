"""What detectors and schedules remember, as dataclasses kept in JSON.

A state class has a default for every field, so that states of an earlier release still load.
"""

from functools import cache
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, Text, bindparam, select

from servedby.core.exchange import Target
from servedby.store.schema import states
from servedby.store.targets import target_of
from servedby.store.upserts import matching

# Built once: these run for nearly every exchange, and building one costs more than running it.
_KEY = {column.name: bindparam(f"its_{column.name}", type_=Text) for column in states.primary_key}
_LOAD = select(states.c.value).where(matching(states, _KEY))
_UPDATE = states.update().where(matching(states, _KEY))
_INSERT = states.insert().values(_KEY)


def _key(owner: Target, name: str) -> dict[str, object]:
    return {
        "its_host": owner.host,
        "its_model": owner.model,
        "its_account": owner.account,
        "its_name": name,
    }


def encoded(state: object) -> bytes:
    return orjson.dumps(state)


def load[T](db: Connection, owner: Target, name: str, shape: type[T]) -> T:
    value = db.scalar(_LOAD, _key(owner, name))
    state: T = _adapter(shape).validate_python(value or {})  # type: ignore[arg-type]
    return state


def of_all[T](db: Connection, name: str, shape: type[T]) -> dict[Target, T]:
    rows = db.execute(select(states).where(states.c.name == name))
    adapter = _adapter(shape)  # type: ignore[arg-type]
    return {target_of(row): adapter.validate_python(row.value) for row in rows}


def save(db: Connection, owner: Target, name: str, state: object) -> None:
    row = _key(owner, name) | {"value": state}
    if not db.execute(_UPDATE, row).rowcount:
        db.execute(_INSERT, row)


def forget(db: Connection, host: str, model: str, prefix: str = "") -> None:
    of_model = matching(states, {"host": host, "model": model})
    db.execute(states.delete().where(of_model, states.c.name.startswith(prefix, autoescape=True)))


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
