"""Connections and transactions. Several processes may share one database."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DatabaseError, OperationalError

from servedby.store.schema import REVISION

_LOCK_WAIT_S = 5


class StoreUnavailableError(Exception):
    """The database is locked, full, damaged or too new. Trying again may help."""


class Store:
    """Opens and migrates the database on first use, so that creating one never fails."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._migrated = False
        self._migrating = threading.Lock()
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": _LOCK_WAIT_S},
            json_serializer=lambda value: orjson.dumps(value).decode(),
            json_deserializer=orjson.loads,
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)

    def read(self) -> AbstractContextManager[Connection]:
        self._migrate()
        return self._transaction("BEGIN")

    def write(self) -> AbstractContextManager[Connection]:
        """A transaction that excludes other writers from its start, so it may read, then decide."""
        self._migrate()
        return self._transaction("BEGIN IMMEDIATE")

    def flush(self) -> None:
        """Empty the write-ahead log, which may hold what was deleted."""
        with self._engine.connect() as db:
            db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as db:
                db.exec_driver_sql(begin)
                yield db
        except DatabaseError as error:
            # The other subclasses are faults in a statement, which no retry would mend.
            if type(error) in (OperationalError, DatabaseError):
                raise StoreUnavailableError(f"Cannot use {self._path}: {error.orig}.") from error
            raise

    def _migrate(self) -> None:
        with self._migrating:
            if not self._migrated and self._revision() != REVISION:
                # Alembic takes longer to import than most commands take to run.
                from servedby.store import migrations

                try:
                    with self._transaction("BEGIN IMMEDIATE") as db:
                        migrations.upgrade(db)
                except migrations.NewerSchemaError:
                    raise StoreUnavailableError(
                        f"{self._path} was written by a newer servedby. Upgrade to open it."
                    ) from None
            self._migrated = True

    def _revision(self) -> str | None:
        with self._transaction("BEGIN") as db:
            if not inspect(db).has_table("alembic_version"):
                return None
            return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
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
