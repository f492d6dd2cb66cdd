"""A database of each format opens whole. Add a file with each migration, and never change one."""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

from servedby.config import Config
from servedby.store import Store
from servedby.store.schema import REVISION
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.chats import Chatter

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.db.gz"))


def contents(path, columns=None):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        columns = columns or {
            name: [row[1] for row in db.execute(f"PRAGMA table_info({name})")]
            for (name,) in tables
            if name != "alembic_version"
        }
        return columns, {
            name: db.execute(f"SELECT {', '.join(own)} FROM {name} ORDER BY rowid").fetchall()
            for name, own in columns.items()
        }


@pytest.mark.parametrize("packed", FORMATS[:2], ids=lambda path: path.name)
def test_findings_from_before_the_catalogue_keep_their_text_and_still_end(installation, packed):
    installation.data_dir.mkdir()
    (path := installation.data_dir / "servedby.db").write_bytes(
        gzip.decompress(packed.read_bytes())
    )
    installation.configure({"language": "zh"})
    [stored] = (row for row in installation.rows("incidents") if row["kind"] == "model_mismatch")

    assert stored["summary"] in installation.invoke("explain", stored["id"]).stdout
    assert stored["findings"][0]["evidence"]["verdict"] == "downgraded"
    assert stored["affected"] == {"bad": 1, "of": 1, "unit": "answers"}

    with closing(Store(path)) as store:
        Ingest(store, wire.HASHER, Config())(
            [replace(wire.capture(), uid=f"{n}") for n in range(60)]
        )
    assert installation.rows("explain", stored["id"])[0]["state"] == "resolved"


def test_todays_format_has_its_file():
    assert FORMATS[-1].name == f"{REVISION}.db.gz"


@pytest.mark.parametrize("packed", FORMATS, ids=lambda path: path.name)
def test_it_opens_whole_and_goes_on(installation, packed):
    installation.data_dir.mkdir()
    path = installation.data_dir / "servedby.db"
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    columns, before = contents(path)

    assert len(installation.rows("log")) == len(before["exchanges"]) > 200
    assert contents(path, columns)[1] == before
    assert {row["verdict"] for row in installation.rows("status")} == {"changed", "downgraded"}
    assert {row["kind"] for row in installation.rows("incidents")} >= {
        "fingerprint_changed",
        "model_mismatch",
    }
    assert [row["summary"] for row in installation.rows("incidents")] == [
        row[columns["incidents"].index("summary")]
        for row in sorted(before["incidents"], key=lambda row: row[6])
    ]
    assert all(row["since"] for row in installation.rows("status"))
    for language in ("zh", "en"):
        installation.configure({"language": language})
        for command in ("status", "incidents", "explain 1", "explain p1", "report --format html"):
            assert installation.invoke(*command.split()).exit_code == 0
    assert installation.canary_rounds()
    assert installation.rows("baseline", "list")
    assert installation.rows("explain", "p1")[0]["turns"]

    # The detectors' stored states, and a drift baseline, are read and used.
    with closing(Store(path)) as store:
        result = Ingest(store, wire.HASHER, Config())(
            [
                replace(each, uid=f"new {each.uid}")
                for each in Chatter(Random(8), sentences=3).captures(5)
            ]
        )
    assert (len(result.parsed), result.gaps) == (5, [])
    [row] = installation.rows("report", "gpt-4o")
    assert (row["drift"]["answers"], row["drift"]["needed"]) == (200, 200)
