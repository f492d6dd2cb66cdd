"""The log of exchanges."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields
from operator import attrgetter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, func, select

from servedby.core.exchange import Exchange, Target, Usage
from servedby.core.words import Fault, Identity, Outcome
from servedby.store.schema import exchanges, targets
from servedby.store.targets import NAME_COLUMNS

_USAGE_FIELDS = [field.name for field in fields(Usage)]
_OWN_FIELDS = [field.name for field in fields(Exchange) if field.name not in ("target", "usage")]
_STORED_FIELDS = _OWN_FIELDS + _USAGE_FIELDS
_VALUES = attrgetter(*_OWN_FIELDS, *(f"usage.{name}" for name in _USAGE_FIELDS))
# Built once: a page of conversations runs it for each, and building it costs more than running it.
_LATEST = (
    select(exchanges, *NAME_COLUMNS)
    .join(targets)
    .where(exchanges.c.conversation == bindparam("name"))
    .order_by(exchanges.c.id.desc())
    .limit(bindparam("most"))
)
_KNOWN = select(exchanges.c.uid).where(exchanges.c.uid.in_(bindparam("uids", expanding=True)))
_INSERT = exchanges.insert()
_ROW_KEYS = list(_LATEST.selected_columns.keys())


def known_uids(db: Connection, uids: Collection[str]) -> set[str]:
    return set(db.scalars(_KNOWN, {"uids": list(uids)}))


def add(db: Connection, batch: Iterable[Exchange], target_ids: Mapping[Target, int]) -> None:
    rows = [
        dict(
            zip(_STORED_FIELDS, _VALUES(exchange), strict=True),
            target_id=target_ids[exchange.target],
            stored_at=time.time(),
        )
        for exchange in batch
    ]
    if rows:
        db.execute(_INSERT, rows)


def listed(
    db: Connection, *, since: float | None = None, limit: int | None = None, **wanted: str | None
) -> Iterator[Exchange]:
    """Oldest first. With a limit, the latest ones. `wanted` has values of columns, or None."""
    query = _matching(wanted)
    if since is not None:
        query = query.where(exchanges.c.time >= since)
    if limit is None:
        in_order = query.order_by(exchanges.c.time, exchanges.c.id)
        return map(_exchange, db.execute(in_order.execution_options(yield_per=1000)))
    latest = query.order_by(exchanges.c.time.desc(), exchanges.c.id.desc()).limit(limit)
    return map(_exchange, reversed(db.execute(latest).all()))


def of_conversation(db: Connection, conversation: str, limit: int, **wanted: str) -> list[Exchange]:
    """Its latest, oldest first."""
    own = (_LATEST.selected_columns[name] == value for name, value in wanted.items() if value)
    query = _LATEST.where(*own) if wanted else _LATEST
    rows = db.execute(query, {"name": conversation, "most": limit}).all()
    return [_exchange(row) for row in reversed(rows)]


def has_app(db: Connection, host: str, model: str, app: str) -> bool:
    query = _matching({"host": host, "model": model}).where(exchanges.c.app == app)
    return db.execute(query.limit(1)).first() is not None


def where(db: Connection, *conditions: ColumnElement[bool]) -> list[Exchange]:
    return list(map(_exchange, db.execute(_matching({}).where(*conditions))))


def newest_id(db: Connection) -> int:
    return db.scalar(select(func.max(exchanges.c.id))) or 0


def last_stored_at(db: Connection, **wanted: str | None) -> float:
    latest = db.execute(_matching(wanted).order_by(exchanges.c.id.desc()).limit(1)).first()
    return float(latest.stored_at) if latest else 0.0


def in_stored_order(
    db: Connection, which: ColumnElement[bool], **wanted: str | None
) -> Iterator[Exchange]:
    query = _matching(wanted).where(which).order_by(exchanges.c.id)
    return map(_exchange, db.execute(query))


def _matching(wanted: Mapping[str, str | None]) -> Select[*tuple[Any, ...]]:
    query = select(exchanges, *NAME_COLUMNS).join(targets)
    columns = query.selected_columns
    return query.where(*(columns[name] == value for name, value in wanted.items() if value))


def _exchange(row: Row[*tuple[Any, ...]]) -> Exchange:
    values = dict(zip(_ROW_KEYS, row, strict=True))  # Several times as quick as a row's attributes.
    values["outcome"] = Outcome(values["outcome"])
    values["identity"] = Identity(values["identity"])
    values["tool_calls"] = tuple(values["tool_calls"])
    values["faults"] = tuple(map(Fault, values["faults"]))
    return Exchange(
        target=Target(values["host"], values["model"], values["account"]),
        usage=Usage(**{name: values[name] for name in _USAGE_FIELDS}),
        **{name: values[name] for name in _OWN_FIELDS},
    )
