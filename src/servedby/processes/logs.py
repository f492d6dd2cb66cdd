"""Logging, the same in both processes."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

from servedby.core.errors import locate
from servedby.core.times import iso


@dataclass(frozen=True, slots=True)
class LogSettings:
    file: Path | None = None
    """Standard error if None."""
    each_exchange: bool = False
    as_json: bool = False


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message = f"{message} ({locate(record.exc_info[1])})"
        if self._as_json:
            line = {"time": iso(record.created), "level": record.levelname.lower()}
            return json.dumps(line | {"message": message} | getattr(record, "fields", {}))
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level}{message}"


def set_up_logging(settings: LogSettings) -> None:
    handler = (
        logging.FileHandler(settings.file, encoding="utf-8", delay=True)
        if settings.file
        else logging.StreamHandler()
    )
    logging.raiseExceptions = False  # On a full disk it would print to the user's terminal.
    handler.setFormatter(_Formatter(as_json=settings.as_json))
    # Below errors, libraries' messages quote request lines and headers.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("servedby").setLevel(
        logging.DEBUG if settings.each_exchange else logging.INFO
    )
