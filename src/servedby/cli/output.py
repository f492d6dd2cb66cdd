"""JSON lines for programs, and tables for people. Upstream text is never read as markup."""

import codecs
import csv
import io
import os
import re
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from servedby.cli.context import language
from servedby.core.findings import Onset
from servedby.core.phrases import Phrase, phrase
from servedby.messages import say, term

if TYPE_CHECKING:  # The proxy prints no table, and is 2 MB smaller without rich.
    from rich.console import Console
    from rich.text import Text

_STYLES = {
    "green": "same match resolved pass",
    "yellow": "suspicious upgraded warning aborted pending halted invalid inconclusive",
    "bold red": "changed downgraded rerouted critical error failed fail refused",
    "dim": "learning unreported opaque info skipped",
}
_STYLE_OF = {word: style for style, words in _STYLES.items() for word in words.split()}
_UNLIMITED_WIDTH = 10_000
# A formula, or a name that would become a number or a date, as the hash 123e45678901 would.
_NOT_TAKEN_AS_TEXT = re.compile(r"\s*(?:[=+@\uff1d\uff0b\uff0d\uff20-]|[\d.,/:eE-]+$)")


@dataclass(frozen=True, slots=True)
class Column:
    title: str
    numeric: bool = False
    coloured: bool = False
    wraps: bool = False
    min_screen: int = 0
    """The column is left out on a narrower terminal."""


def writable_file(name: str) -> Path:
    """An option's type. It is checked now, so that a long run does not end in a lost result."""
    path = Path(name)
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}")
    return path


def told(what: Phrase | str, /, **params: Any) -> str:
    """A phrase, or one of the terminal's own by its code, in the reader's language."""
    return say(phrase(f"cli.{what}", **params) if isinstance(what, str) else what, language())


def since(onset: Onset) -> str:
    return told(onset.told(local_time(onset.time) or ""))


def print_json(records: Iterable[Mapping[str, Any]]) -> None:
    for record in records:
        sys.stdout.buffer.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
    sys.stdout.buffer.flush()


def print_csv(header: Sequence[str] | None, rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(sys.stdout.buffer, "replace"))
    writer.writerows([header] if header else [])
    writer.writerows(map(_spreadsheet_cell, row) for row in rows)
    sys.stdout.buffer.flush()


def _spreadsheet_cell(value: object) -> object:
    text = " ".join(value) if isinstance(value, tuple) else value
    return f"'{text}" if isinstance(text, str) and _NOT_TAKEN_AS_TEXT.match(text) else text


def console() -> "Console":
    from rich.console import Console

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A terminal may know only ASCII.
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNLIMITED_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def print_table(
    columns: Sequence[Column], rows: Iterable[Sequence[object]], *, has_header: bool = True
) -> None:
    from rich.table import Table
    from rich.text import Text

    def cell(column: Column, value: object) -> Text:
        text = "-" if value is None or value == "" else str(value)
        return styled(text) if column.coloured else Text(text)

    screen = console()
    table = Table(
        box=None, show_header=has_header, pad_edge=False, header_style="bold", padding=(0, 1)
    )
    shown = [screen.width >= column.min_screen for column in columns]
    for column in (column for column, show in zip(columns, shown, strict=True) if show):
        table.add_column(
            "\n".join(term(line, "column", language()) for line in column.title.split("\n")),
            justify="right" if column.numeric else "left",
            no_wrap=not column.wraps,
            overflow="fold",
        )
    for row in rows:
        cells = zip(columns, row, shown, strict=True)
        table.add_row(*(cell(column, value) for column, value, show in cells if show))
    screen.print(table)


def styled(text: str) -> "Text":
    """Each line is coloured by its first word, which is translated if it is one of ours."""
    from rich.text import Text

    lines = (line.partition(" ") for line in text.split("\n"))
    return Text("\n").join(
        Text(term(word, "word", language()) + gap + rest, _STYLE_OF.get(word, ""))
        for word, gap, rest in lines
    )


def local_time(time: float | None) -> str | None:
    if time is None:
        return None
    moment = datetime.fromtimestamp(time, UTC).astimezone()
    is_today = moment.date() == datetime.now(UTC).astimezone().date()
    return moment.strftime("%H:%M:%S" if is_today else "%Y-%m-%d %H:%M")


def number(value: float | None, template: str) -> str | None:
    return None if value is None else template.format(value)
