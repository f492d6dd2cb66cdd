"""Connections and transactions. Several processes may share one database."""

import threading
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DatabaseError, DBAPIError, OperationalError

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.core.phrases import Language, Phrase, phrase
from servedby.core.shortages import shortage_now
from servedby.store import engines, locks
from servedby.store.remedies import for_damage, is_damage_on_a_server, remedy_for
from servedby.store.schema import REVISION


class StoreUnavailableError(Exception):
    """The database is locked, full, damaged, out of reach or too new. Trying again may help."""

    what: Phrase | None = None

    def told(self, language: Language) -> str:
        return _say(self.what, language) if self.what else str(self)


def _say(what: Phrase, language: Language = "en") -> str:
    # Most processes never need the catalogue for this.
    from servedby.messages import say

    return say(what, language)


class Store:
    """Opens and migrates the database on first use, so that creating one needs no server."""

    def __init__(self, place: Path | str) -> None:
        """`place` is a SQLite file, or PostgreSQL's URL."""
        is_file = isinstance(place, Path)
        self._backend = engines.sqlite(Path(place)) if is_file else engines.postgresql(str(place))
        self._migrated = False
        self._migrating = threading.Lock()

    @classmethod
    def of(cls, config: Config, data_dir: DataDir) -> "Store":
        return cls(config.database.reveal("database") if config.database else data_dir.database)

    def read(self) -> AbstractContextManager[Connection]:
        self._migrate()
        return self._transaction(self._backend.begin_reading)

    @property
    def label(self) -> str:
        """It has no password."""
        return self._backend.label

    @property
    def divides_writes(self) -> bool:
        return self._backend.begin_dividing is not None

    def write(
        self, scopes: Collection[locks.Scope] | None = None
    ) -> AbstractContextManager[Connection]:
        """A transaction that excludes other writers from its start, so it may read, then decide.

        Given scopes, on PostgreSQL it lets those of other scopes go on. See `locks`.
        """
        self._migrate()
        begin = self._backend.begin_dividing
        if begin is None or scopes is None or len(scopes) > locks.MAX_FIRST_SCOPES:
            return self._transaction(self._backend.begin_writing)
        return self._divided(begin, scopes)

    def verify(self) -> None:
        """Reads all of a SQLite file, since damage otherwise shows only when its page is read."""
        if self._backend.engine.name == "sqlite":
            with self._transaction(self._backend.begin_reading) as db:
                found = str(db.exec_driver_sql("PRAGMA quick_check(1)").scalar())
            if found != "ok":
                raise self._unavailable(found.splitlines()[-1], for_damage(self.label))

    def flush(self) -> None:
        """Empty SQLite's write-ahead log, which may hold what was deleted."""
        if self._backend.engine.name == "sqlite":
            with self._backend.engine.connect() as db:
                db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._backend.engine.dispose()

    @contextmanager
    def _divided(self, begin: str, scopes: Collection[locks.Scope]) -> Iterator[Connection]:
        with self._transaction(begin) as db, locks.holding(db, scopes):
            yield db

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._backend.engine.begin() as db:
                db.exec_driver_sql(begin)
                yield db
        except DBAPIError as error:
            # The other subclasses are faults in a statement, which no retry would mend.
            is_its_own = type(error) in (OperationalError, DatabaseError)
            if is_its_own or error.connection_invalidated or is_damage_on_a_server(error.orig):
                remedy = remedy_for(error.orig, self.label)
                raise self._unavailable(str(error.orig), remedy) from error
            raise

    def _unavailable(self, reason: str, remedy: Phrase) -> StoreUnavailableError:
        if shortage := shortage_now():  # SQLite would only say that it cannot open the file.
            return StoreUnavailableError(f"Cannot use {self.label}: {shortage.explanation}")
        reason = reason.partition("\n")[0]
        what = phrase("store.unavailable", database=self.label, reason=reason, remedy=remedy)
        error = StoreUnavailableError(_say(what))
        error.what = what
        return error

    def _migrate(self) -> None:
        with self._migrating:
            if not self._migrated and self._revision() != REVISION:
                # Alembic takes longer to import than most commands take to run.
                from servedby.store import migrations

                try:
                    with self._transaction(self._backend.begin_writing) as db:
                        migrations.upgrade(db)
                except migrations.NewerSchemaError:
                    raise StoreUnavailableError(
                        f"{self._backend.label} is of a newer servedby. Upgrade to open it."
                    ) from None
            self._migrated = True

    def _revision(self) -> str | None:
        with self._transaction(self._backend.begin_reading) as db:
            if not inspect(db).has_table("alembic_version"):
                return None
            return db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
