"""`servedby database move`, into a real PostgreSQL."""

import gzip
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest
from sqlalchemy import func, select

from servedby.config import Config, load_config
from servedby.core.datadir import DataDir
from servedby.proxy.authority import ensure_authority
from servedby.proxy.deaths import marked_as_running
from servedby.proxy.replicas import shared_hasher
from servedby.store import Store, moving, schema
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.chats import Chatter
from tests.support.product import Installation
from tests.support.waiting import free_port

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.db.gz"))
READINGS = ("status", "log", "incidents", "baseline list", "actions", "explain 1", "explain p1")


def installed(folder, packed=None):
    installation = Installation(folder)
    installation.data_dir.mkdir(parents=True)
    (installation.data_dir / "hash.key").write_bytes(b"test secret")
    if packed:
        (installation.data_dir / "servedby.db").write_bytes(gzip.decompress(packed.read_bytes()))
    return installation


def files(installation):
    return {path: path.read_bytes() for path in installation.data_dir.rglob("*") if path.is_file()}


def contents(place):
    with closing(Store(place)) as store, store.read() as db:
        return {
            name: sorted(map(repr, db.execute(select(table))))
            for name, table in schema.metadata.tables.items()
            if table is not schema.shared_files
        }


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def source(tmp_path, url):
    """In today's format, with a capture, and about to move."""
    installation = installed(tmp_path)
    config = Config.model_validate({"capture": {"enabled": True, "sample": 1}})
    with closing(Store(installation.data_dir / "servedby.db")) as store:
        odd = wire.capture(wire.chat_request("模型\t\\N\0"), wire.chat_answer("a\0\\b\n"))
        swapped = wire.capture(response=wire.chat_answer("gpt-4o-mini"))
        Ingest(store, wire.HASHER, config)([swapped, odd])
    installation.configure({"database": url})
    return installation


def refusal(installation):
    result = installation.invoke("database", "move")
    assert result.exit_code == 2
    assert "secret" not in result.output
    return result.output


@pytest.mark.parametrize(
    "packed",
    [*(pytest.param(each, marks=pytest.mark.slow) for each in FORMATS[1:]), FORMATS[0]],
    ids=lambda path: path.name,
)
def test_a_released_format_reads_the_same_and_goes_on_in_a_new_replica(tmp_path, url, packed):
    old, twin = installed(tmp_path / "old", packed), installed(tmp_path / "twin", packed)
    ensure_authority(Config(), DataDir(old.data_dir))
    expected = [twin.rows(*command.split()) for command in READINGS]
    old.configure({"database": url})
    before = files(old)

    result = old.invoke("database", "move")

    assert (result.exit_code, "secret" in result.output) == (0, False)
    assert files(old) == before
    assert contents(url) == contents(twin.data_dir / "servedby.db")
    new = Installation(tmp_path)
    new.secret, folder = None, DataDir(new.data_dir)
    config = load_config(new.configure({"database": url}), folder)
    assert [new.rows(*command.split()) for command in READINGS] == expected

    ensure_authority(config, folder)
    assert folder.ca_certificate.read_bytes() == before[old.data_dir / "ca.pem"]
    traffic = [*Chatter(Random(8), sentences=3).captures(5), wire.capture()]
    traffic = [replace(each, uid=f"new {each.uid}") for each in traffic]
    with closing(Store(url)) as store:
        ingested = Ingest(store, shared_hasher(config, folder), config)(traffic)
    assert (len(ingested.parsed), ingested.gaps) == (6, [])
    assert len(new.rows("status")) == len(expected[0])
    [row] = new.rows("report", "gpt-4o")
    assert (row["drift"]["answers"], row["drift"]["needed"]) == (200, 200)


def test_every_table_is_copied_and_numbers_on_from_its_last_row(source, url):
    before = files(source)

    counts = {row["table"]: row["rows"] for row in source.rows("database", "move")}

    assert files(source) == before
    stored = contents(source.data_dir / "servedby.db")
    assert contents(url) == stored
    assert counts == {"shared_files": 0} | {name: len(rows) for name, rows in stored.items()}
    assert counts["captures"] == 2
    with closing(Store(url)) as store, store.write() as db:
        for table in (each for each in schema.metadata.sorted_tables if "id" in each.c):
            following = db.scalar(func.nextval(f"{table.name}_id_seq"))
            assert following == (db.scalar(func.max(table.c.id)) or 0) + 1


def test_it_streams(source, url):
    with closing(Store(source.data_dir / "servedby.db")) as store, store.write() as db:
        row = {"time": 0, "model": "", "expires_at": 0, "size_bytes": 0, "content": bytes(10**5)}
        db.execute(schema.captures.insert(), [row] * 200)

    with closing(Store(url)) as store, store.read():
        tracemalloc.start()
        moving.move(DataDir(source.data_dir), store)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    assert peak_bytes < 5 * 10**6


def test_a_row_that_is_refused_leaves_nothing_behind_and_it_can_be_tried_again(source, url):
    def set_time(value):
        with closing(sqlite3.connect(source.data_dir / "servedby.db")) as db, db:
            db.execute("UPDATE findings SET last_at = ?", [value])

    set_time("noon")
    assert "did not take the table findings" in refusal(source)
    assert not any(contents(url).values())

    set_time(0)
    assert source.invoke("database", "move").exit_code == 0


def test_a_destination_with_data_is_refused(source, url):
    source.invoke("database", "move")
    before = contents(url)

    assert "already has data" in refusal(source)
    assert contents(url) == before


def test_a_source_in_use_is_refused(source):
    with marked_as_running(DataDir(source.data_dir), print):
        assert "is in use" in refusal(source)
    with closing(Store(source.data_dir / "servedby.db")) as idle:
        with idle.read():
            pass
        assert "is in use" in refusal(source)


@pytest.mark.slow
def test_a_running_proxy_is_refused_and_after_the_move_goes_on(
    installation, url, upstream, watching
):
    proxy = installation.serve(*watching)
    proxy.chat(upstream)
    installation.logged(1)
    installation.configure({"database": url})
    assert "is in use" in refusal(installation)
    proxy.stop()

    assert installation.invoke("database", "move").exit_code == 0

    with closing(Installation(installation.folder / "replica")) as replica:
        replica.folder.mkdir()
        replica.configure({"database": url})
        with replica.serve(*watching).client(trusting=proxy.ca) as client:
            client.post(f"{upstream.url}/v1/chat/completions", json=wire.chat_request())
        replica.logged(2)
        assert len(replica.rows("status")) == 1


def test_what_is_missing_or_wrong_is_named_without_the_password(source):
    path = source.data_dir / "servedby.db"
    for database, remedy in {
        f"postgresql://me:secret@127.0.0.1:{free_port()}/db": "Cannot use PostgreSQL",
        "postgresql://me:a@secret@127.0.0.1/db": "%40",
        "mysql://me:secret@127.0.0.1/db": "write postgresql://",
        None: "set SERVEDBY_DATABASE",
    }.items():
        source.configure({"database": database} if database else {})
        assert remedy in refusal(source)

    source.configure({"database": f"postgresql://me:secret@127.0.0.1:{free_port()}/db"})
    source.secret = None
    (source.data_dir / "hash.key").unlink()
    assert "hash.key is missing" in refusal(source)
    path.write_bytes(b"no database" * 100)
    assert "could not be read" in refusal(source)
    path.unlink()
    assert "There is no database" in refusal(source)
