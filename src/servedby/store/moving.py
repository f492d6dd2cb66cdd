"""Copies a data folder's SQLite database, with the keys that it depends on, into PostgreSQL."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, func, literal, select

from servedby.core.datadir import DataDir
from servedby.core.phrases import phrase
from servedby.messages import WordedError
from servedby.store import shared
from servedby.store.database import Store
from servedby.store.schema import REVISION, metadata


class CannotMoveError(WordedError):
    """Neither side has gained or lost a row."""


def move(data_dir: DataDir, destination: Store) -> dict[str, int]:
    """In one transaction. Return the number of rows of each table."""
    path = data_dir.database
    if not path.is_file():
        raise CannotMoveError(phrase("move.no_source", path=str(path)))
    try:
        keys = {each.name: each.read_bytes() for each in data_dir.shared_files if each.exists()}
        with _kept_from_others(path) as original, _in_todays_format(original, path) as source:
            has_accounts = source.execute("SELECT 1 FROM targets LIMIT 1").fetchone()
            if has_accounts and data_dir.hash_key.name not in keys:
                raise CannotMoveError(phrase("move.no_key", path=str(data_dir.hash_key)))
            return _fill(destination, source, keys)
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise CannotMoveError(phrase("move.in_use", path=str(path))) from None
        raise CannotMoveError(phrase("move.unreadable", path=str(path), why=str(error))) from None


@contextmanager
def _kept_from_others(path: Path) -> Iterator[sqlite3.Connection]:
    """In WAL mode this lock is refused while any other connection is open, even an idle one."""
    with closing(sqlite3.connect(path, timeout=0.5, isolation_level=None)) as source:
        source.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        yield source


@contextmanager
def _in_todays_format(source: sqlite3.Connection, path: Path) -> Iterator[sqlite3.Connection]:
    """Only a copy is migrated, so that the release that wrote the file can still open it."""
    with ExitStack() as cleanup:
        if source.execute("SELECT version_num FROM alembic_version").fetchone() != (REVISION,):
            # Beside the file, since it is as private, and may be too large for memory.
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(dir=path.parent))
            with closing(sqlite3.connect(copy := Path(folder) / path.name)) as draft:
                source.backup(draft)
            with closing(Store(copy)) as store, store.read():
                pass
            source = cleanup.enter_context(closing(sqlite3.connect(copy)))
        yield source


def _fill(destination: Store, source: sqlite3.Connection, keys: dict[str, bytes]) -> dict[str, int]:
    tables = metadata.sorted_tables  # Each after those that it refers to.
    with destination.write() as db:
        for table in tables:
            if db.scalar(select(literal(1)).select_from(table).limit(1)):
                what = phrase("move.not_empty", database=destination.label, table=table.name)
                raise CannotMoveError(what)
        rows = {table.name: _copy(source, db, table) for table in tables}
        for name, content in keys.items():
            shared.agree_on(db, name, content)
        for table in tables:
            _continue_numbering(db, table)
            # Or the first queries would be planned for empty tables.
            db.exec_driver_sql(f'ANALYZE "{table.name}"')
    return rows


def _copy(source: sqlite3.Connection, db: Connection, table: Table) -> int:
    """Values pass undecoded, so JSON keeps its text, and its null stays apart from NULL."""
    import psycopg

    columns = ", ".join(f'"{each.name}"' for each in table.columns)
    try:
        with closing(db.connection.cursor()) as cursor:
            with cursor.copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as stream:
                for row in source.execute(f'SELECT {columns} FROM "{table.name}"'):
                    stream.write_row(row)
            return cursor.rowcount
    except psycopg.Error as error:
        why = str(error).partition("\n")[0]  # The next lines would quote the row.
        raise CannotMoveError(phrase("move.refused", table=table.name, why=why)) from None


def _continue_numbering(db: Connection, table: Table) -> None:
    if (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        db.execute(select(func.setval(sequence, func.coalesce(func.max(column), 0) + 1, False)))
