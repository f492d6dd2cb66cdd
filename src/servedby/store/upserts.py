"""Update-or-insert, for a write transaction that holds the row's scope, so that it cannot race."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, Table, and_, bindparam


def matching(table: Table, key: Mapping[str, Any]) -> ColumnElement[bool]:
    return and_(*(table.c[name] == value for name, value in key.items()))


def upsert(
    db: Connection,
    table: Table,
    key: Mapping[str, Any],
    *,
    put: Mapping[str, Any] | None = None,
    add: Mapping[str, float] | None = None,
) -> None:
    """Set the columns in `put`, and increase those in `add`."""
    put, add = put or {}, add or {}
    given = {f"given_{name}": value for name, value in {**key, **add}.items()}
    if not db.execute(_update(table, tuple(key), tuple(add)), {**given, **put}).rowcount:
        db.execute(table.insert(), {**key, **put, **add})


@cache
def _update(table: Table, key: tuple[str, ...], added: tuple[str, ...]) -> Executable:
    """Building a statement costs more than running it."""
    increased = {name: table.c[name] + bindparam(f"given_{name}") for name in added}
    wanted = (table.c[name] == bindparam(f"given_{name}") for name in key)
    return table.update().where(*wanted).values(increased)
