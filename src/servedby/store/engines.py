"""What differs between SQLite and PostgreSQL."""

import sqlite3
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from servedby.core.errors import SetupError

_LOCK_WAIT_S = 5
_FROZEN_AFTER_S = 30
_WRITE_LOCK = int.from_bytes(b"servedby")
_COMMON: dict[str, Any] = {
    "json_serializer": lambda value: orjson.dumps(value).decode(),
    "json_deserializer": orjson.loads,
    "hide_parameters": True,
    "max_overflow": -1,
}


@dataclass(frozen=True, slots=True)
class Backend:
    engine: Engine
    label: str
    begin_reading: str
    begin_writing: str
    """Excludes other writers from the start."""
    begin_dividing: str | None = None
    """Excludes only those that exclude all. `locks` does the rest."""


def sqlite(path: Path) -> Backend:
    url = URL.create("sqlite", database=str(path))
    # Each connection has caches of its own, in which every length of an IN list is a statement.
    options = {"timeout": _LOCK_WAIT_S, "cached_statements": 40}
    engine = create_engine(url, connect_args=options, pool_use_lifo=True, **_COMMON)
    event.listen(engine, "connect", _configure_sqlite)
    return Backend(engine, str(path), "BEGIN", "BEGIN IMMEDIATE")


def postgresql(address: str) -> Backend:
    try:
        url = make_url(address)
        if url.get_backend_name() not in ("postgresql", "postgres"):
            raise ValueError
        # The rest of such a password would be taken for the host, and be printed in errors.
        if "@" in f"{url.host} {url.database}":
            raise SetupError("database: write an @ in the password as %40.")
        engine = create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args={"connect_timeout": _LOCK_WAIT_S, "tcp_user_timeout": 30_000},
            pool_pre_ping=True,
            **_COMMON,
        )
    except (ArgumentError, ValueError):
        raise SetupError("database: write postgresql://USER:PASSWORD@HOST/NAME.") from None
    except ImportError:
        raise SetupError("PostgreSQL needs the postgres extra: pip install '.[postgres]'") from None
    # A replica that freezes while it holds a lock must not stop the others for ever.
    begin = (
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL lock_timeout = '{_LOCK_WAIT_S}s'; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{_FROZEN_AFTER_S}s'"
    )
    return Backend(
        engine,
        f"PostgreSQL at {url.host or 'its socket'}",
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        f"{begin}; SELECT pg_advisory_xact_lock({_WRITE_LOCK})",
        f"{begin}; SELECT pg_advisory_xact_lock_shared({_WRITE_LOCK})",
    )


def _configure_sqlite(connection: sqlite3.Connection, _record: Any) -> None:
    connection.isolation_level = None  # We say BEGIN ourselves; the driver would skip it for DDL.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA secure_delete = ON")  # Captured text must really go.
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        # Of two processes that create the file at once, one is refused without waiting. The
        # mode is a property of the file, so the other's change serves both.
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
