import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from servedby.store import Store, StoreUnavailableError, exchanges, targets
from servedby.store.schema import REVISION, metadata
from tests.support import wire


def test_migrations_lead_to_the_schema_in_the_code(store):
    with store.read() as db:
        context = MigrationContext.configure(db)

        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_an_exchange_comes_back_as_it_went_in(store):
    exchange = wire.exchange(response=wire.chat_stream())
    with store.write() as db:
        exchanges.add(db, [exchange], {exchange.target: targets.ensure(db, exchange.target, 0)})

    with store.read() as db:
        assert list(exchanges.listed(db)) == [exchange]


def test_several_commands_can_create_the_store_at_once(installation, store):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(installation.run, ["status"] * 4))

    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 4


def test_a_newer_store_is_refused_with_the_remedy(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as db:
        db.executescript("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")

    with pytest.raises(StoreUnavailableError, match="newer servedby"):
        Store(tmp_path / "db").read()
