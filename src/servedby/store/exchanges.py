"""The log of exchanges."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import fields
from typing import Any

from sqlalchemy import Connection, Row, select

from servedby.core.exchange import Exchange, Target, Usage
from servedby.core.words import Fault, Identity, Outcome
from servedby.store.schema import exchanges, targets
from servedby.store.targets import NAME_COLUMNS, target_of

_USAGE_FIELDS = [field.name for field in fields(Usage)]
_OWN_FIELDS = [field.name for field in fields(Exchange) if field.name not in ("target", "usage")]


def known_uids(db: Connection, uids: Collection[str]) -> set[str]:
    return set(db.scalars(select(exchanges.c.uid).where(exchanges.c.uid.in_(uids))))


def add(db: Connection, batch: Iterable[Exchange], target_ids: Mapping[Target, int]) -> None:
    rows = [
        {"target_id": target_ids[exchange.target], "stored_at": time.time()}
        | {name: getattr(exchange, name) for name in _OWN_FIELDS}
        | {name: getattr(exchange.usage, name) for name in _USAGE_FIELDS}
        for exchange in batch
    ]
    if rows:
        db.execute(exchanges.insert(), rows)


def listed(
    db: Connection,
    *,
    since: float | None = None,
    limit: int | None = None,
    conversation: str | None = None,
) -> Iterator[Exchange]:
    """Oldest first. With a limit, the latest ones."""
    query = select(exchanges, *NAME_COLUMNS).join(targets)
    if since is not None:
        query = query.where(exchanges.c.time >= since)
    if conversation is not None:
        query = query.where(exchanges.c.conversation == conversation)
    if limit is None:
        return map(_exchange, db.execute(query.order_by(exchanges.c.time, exchanges.c.id)))
    latest = query.order_by(exchanges.c.time.desc(), exchanges.c.id.desc()).limit(limit)
    return map(_exchange, reversed(db.execute(latest).all()))


def _exchange(row: Row[Any]) -> Exchange:
    values = row._asdict()
    values["outcome"] = Outcome(row.outcome)
    values["identity"] = Identity(row.identity)
    values["tool_calls"] = tuple(row.tool_calls)
    values["faults"] = tuple(map(Fault, row.faults))
    return Exchange(
        target=target_of(row),
        usage=Usage(**{name: values[name] for name in _USAGE_FIELDS}),
        **{name: values[name] for name in _OWN_FIELDS},
    )
