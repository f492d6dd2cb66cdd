"""Update-or-insert, for write transactions. Those exclude each other, so it cannot race."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_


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
    increased = {name: table.c[name] + amount for name, amount in add.items()}
    update = table.update().where(matching(table, key)).values({**put, **increased})
    if not db.execute(update).rowcount:
        db.execute(table.insert(), {**key, **put, **add})
