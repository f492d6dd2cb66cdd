import shutil
import sqlite3
from contextlib import closing

import pytest

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.doctor.setup import check_store
from servedby.store import Store, StoreUnavailableError
from tests.support import wire
from tests.support.traffic import Pipeline

MOVE = "move servedby.db, servedby.db-wal and servedby.db-shm out of their folder"


@pytest.fixture
def store(installation):
    """SQLite alone."""
    installation.data_dir.mkdir()
    with closing(Store(installation.data_dir / "servedby.db")) as store:
        yield store


def doctors_word(installation):
    return next(check_store(Config(), DataDir(installation.data_dir)))


def damage(path, table):
    with closing(sqlite3.connect(path)) as db:
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table])
        [(page_bytes,)] = db.execute("PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * page_bytes)
        file.write(b"\xff" * page_bytes)


def test_damage_is_found_anywhere_and_its_remedy_works(installation, store, tmp_path):
    Pipeline(store).feed(wire.capture())
    store.close()
    path = installation.data_dir / "servedby.db"
    shutil.copy(path, backup := tmp_path / "backup")
    damage(path, "exchanges")

    assert MOVE in doctors_word(installation).detail
    result = installation.invoke("log")
    assert (result.exit_code, MOVE in result.stderr) == (3, True)
    installation.configure({"language": "zh"})
    assert "文件已损坏" in installation.invoke("log").stderr

    for file in installation.data_dir.glob("servedby.db*"):
        shutil.move(file, tmp_path)
    assert installation.rows("log") == []
    shutil.copy(backup, path)
    assert len(installation.rows("log")) == 1
    assert doctors_word(installation).detail == "It can be written."


@pytest.mark.parametrize(
    ("pragma", "remedy"),
    [("max_page_count = 1", "Free some space"), ("query_only = ON", "Let this user write")],
)
def test_a_database_that_cannot_be_written_says_what_to_do(store, pragma, remedy):
    def write():
        with store.write() as db:
            db.exec_driver_sql(f"PRAGMA {pragma}")
            db.exec_driver_sql("CREATE TABLE big AS SELECT zeroblob(1000000)")

    with pytest.raises(StoreUnavailableError, match=remedy):
        write()


def test_a_folder_that_cannot_be_used_says_what_to_do(tmp_path):
    with pytest.raises(StoreUnavailableError, match="--data-dir"):
        Store(tmp_path / "absent" / "servedby.db").read()
