"""What the user can do about a database that cannot be used."""

import sqlite3
from pathlib import Path

from servedby.core.phrases import Phrase, phrase

_DAMAGED_ON_A_SERVER = ("XX001", "XX002")


def remedy_for(error: BaseException | None, label: str) -> Phrase:
    """`error` is the driver's own."""
    if not isinstance(error, sqlite3.Error):
        return _for_postgresql(getattr(error, "sqlstate", None))
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:  # The rest of it is a finer reason.
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
            return phrase("store.locked")
        case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
            return phrase("store.full")
        case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
            return phrase("store.not_writable")
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return for_damage(label)
    return phrase("store.unexpected")


def for_damage(path: str) -> Phrase:
    return phrase("store.damaged", name=Path(path).name)


def is_damage_on_a_server(error: BaseException | None) -> bool:
    return getattr(error, "sqlstate", None) in _DAMAGED_ON_A_SERVER


def _for_postgresql(state: str | None) -> Phrase:
    if state in _DAMAGED_ON_A_SERVER:
        return phrase("store.damaged_server")
    if state == "53100":
        return phrase("store.full")
    return phrase("store.locked") if state == "55P03" else phrase("store.out_of_reach")
