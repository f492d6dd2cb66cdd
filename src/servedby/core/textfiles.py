"""Reads text files as editors save them: UTF-8 or UTF-16, with or without a byte order mark."""

import gzip
import json
import zlib
from pathlib import Path

from servedby.core.errors import SetupError

GZIP_MARK = b"\x1f\x8b"
_MAX_BYTES = 256 * 2**20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
        if len(data) > _MAX_BYTES:
            raise SetupError(f"{path} is larger than 256 MB.")
        if data.startswith(GZIP_MARK):
            data = _unpacked(path)
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SetupError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def _unpacked(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(_MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise SetupError(f"{path} is a damaged gzip file.") from None
    if len(data) > _MAX_BYTES:
        raise SetupError(f"{path} unpacks to more than 256 MB.")
    return data
