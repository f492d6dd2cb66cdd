"""Full exchanges, kept only while capture is on. They hold users' text."""

import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import Connection, func, select

from servedby.core.exchange import Usage
from servedby.store import locks
from servedby.store.schema import captures


@dataclass(frozen=True, slots=True)
class RecordedCall:
    name: str
    arguments: dict[str, Any] | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Recorded:
    id: int = 0
    time: float
    host: str
    model: str
    conversation: str
    dialect: str
    request: dict[str, Any]
    text: str
    calls: list[RecordedCall] = field(default_factory=list)
    refusal: bool = False
    usage: Usage = field(default_factory=Usage)
    cost_usd: float | None = None


_ADAPTER = TypeAdapter(Recorded)


def add(db: Connection, recorded: Recorded, expires_at: float) -> None:
    content = zlib.compress(orjson.dumps(recorded), 1)
    row = {"time": recorded.time, "model": recorded.model, "expires_at": expires_at}
    db.execute(captures.insert(), row | {"size_bytes": len(content), "content": content})


def listed(
    db: Connection,
    *,
    model: str | None = None,
    since: float | None = None,
    limit: int | None = None,
) -> Iterator[Recorded]:
    """Newest first."""
    query = select(captures.c.id, captures.c.content).order_by(captures.c.id.desc()).limit(limit)
    if model is not None:
        query = query.where(captures.c.model == model)
    if since is not None:
        query = query.where(captures.c.time >= since)
    for row in db.execute(query):
        yield _ADAPTER.validate_python(orjson.loads(zlib.decompress(row.content)) | {"id": row.id})


def prune(db: Connection, now: float, max_bytes: float = math.inf) -> int:
    """Drop the expired ones, and the oldest past the size. Return how many."""
    locks.hold(db, locks.CAPTURES)
    dropped = db.execute(captures.delete().where(captures.c.expires_at < now)).rowcount
    if (db.scalar(select(func.sum(captures.c.size_bytes))) or 0) <= max_bytes:
        return dropped
    newer_bytes = func.sum(captures.c.size_bytes).over(order_by=captures.c.id.desc())
    sized = select(captures.c.id, newer_bytes.label("newer_bytes")).subquery()
    surplus = select(sized.c.id).where(sized.c.newer_bytes > max_bytes)
    return dropped + db.execute(captures.delete().where(captures.c.id.in_(surplus))).rowcount
