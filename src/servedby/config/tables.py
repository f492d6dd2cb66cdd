"""Reads CSV as spreadsheets save it: with commas, semicolons or tabs, and columns of their own."""

import csv
import difflib
import io
import json
import logging
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from servedby.config.table_numbers import decimal_mark, plain_number
from servedby.core.errors import SetupError

log = logging.getLogger(__name__)

type Columns = Mapping[str, Literal["text", "word", "list", "json", "number", "count"]]
"""The columns that a table may have, and what their cells hold."""
type _Row = tuple[int, list[str]]

# The row that names a column of ids or prompts, and the delimiter beside that name.
_HEADER = re.compile(
    r"(?im)^(?:[^,;\t\n]*(?P<before>[,;\t]))*?"
    r'[ "\xa0]*(?:id|cell|prompt)[ "\xa0]*(?:(?P<after>[,;\t])|\r?$)'
)
_FOR_PEOPLE = re.compile(r"(?i)^#|remark|comment|\bnotes?\b|description|备注|说明|注释")
_MIN_LIKENESS = 0.7
_MAX_TITLE_CHARS = 4000
_MAX_CELL_CHARS = 2**26


def parse_table(path: Path, text: str, columns: Columns | None) -> list[tuple[int, object]]:
    """Each row with its line number, keyed by the header. Empty cells are left out.

    Without `columns`, every column is kept, as text.
    """
    if not text.strip():
        return []
    (line, header), *rows = _rows(path, text)
    filled = {index for _, cells in rows for index, cell in enumerate(cells) if cell}
    items: list[tuple[int, object]] = []
    try:
        names = _names(path, header, filled, columns)
        kinds = {index: (columns or {}).get(name, "text") for index, name in names.items()}
        numeric = [index for index, kind in kinds.items() if kind in ("number", "count")]
        mark = decimal_mark(cells[index] for _, cells in rows for index in numeric)
        for line, cells in rows:
            item = {
                name: _value(name, cells[index], kinds[index], mark)
                for index, name in names.items()
                if cells[index]
            }
            items += [(line, item)] if item else []
    except ValueError as error:
        raise SetupError(f"{path}, line {line}: {error}") from None
    return items


def _rows(path: Path, text: str) -> list[_Row]:
    """The header and all below it, each as wide as the header."""
    # Above it may stand a title, empty rows, or Excel's hint of the delimiter.
    text = io.StringIO(text, newline=None).read()
    if not (found := _HEADER.search(text[:_MAX_TITLE_CHARS])):
        raise SetupError(f"{path}: no row names the columns; add one, such as id,prompt")
    body, skipped = text[found.start() :], text.count("\n", 0, found.start())
    delimiter = found["after"] or found["before"] or ","
    csv.field_size_limit(_MAX_CELL_CHARS)
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: list[_Row] = []
    try:
        for raw in reader:
            line, cells = reader.line_num + skipped, [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            width = len(rows[0][1] if rows else cells)
            if len(cells) > width:
                raise SetupError(
                    f"{path}, line {line}: more cells than columns; "
                    f"name the column, or quote text that holds a {delimiter!r}"
                )
            rows.append((line, cells + [""] * (width - len(cells))))
    except csv.Error as error:
        line = (rows[-1][0] if rows else skipped) + 1
        raise SetupError(f"{path}, line {line}: {error}; check its quotes") from None
    return rows


def _names(
    path: Path, header: list[str], filled: set[int], columns: Columns | None
) -> dict[int, str]:
    """Of the columns to read, by their place. None is left out in silence, unless it is notes."""
    known = {_letters(name): name for name in columns or ()}
    names: dict[int, str] = {}
    for index, title in enumerate(header):
        name = known.get(_letters(title)) if columns else _as_key(title)
        if name and not title.startswith("#"):
            if name in names.values():
                raise ValueError(f"there are two columns named {name}; keep one")
            names[index] = name
        elif index in filled and not _FOR_PEOPLE.search(title.replace("_", " ")):
            if meant := _resembled(_letters(title), known):
                raise ValueError(
                    f"unknown column {title[:100]!r}; did you mean {meant}? "
                    "To have it ignored, put # before its name"
                )
            log.warning("%s: column %d, %r, is ignored.", path, index + 1, title[:100])
    return names


def _resembled(letters: str, known: Mapping[str, str]) -> str | None:
    """It may be misspelt, or be a known name with more to it, such as "expected answer"."""
    alike = difflib.get_close_matches(letters, known, n=1, cutoff=_MIN_LIKENESS) or [
        name
        for name in known
        if min(len(name), len(letters)) > 3 and (name in letters or letters in name)
    ]
    return known[alike[0]] if alike else None


def _letters(title: str) -> str:
    """The same for max_tokens, Max Tokens, max-tokens and maxTokens."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", title).lower()))


def _as_key(words: str) -> str:
    return re.sub(r"[\s-]+", "_", words.lower())


def _value(name: str, cell: str, kind: str, mark: str | None) -> object:
    try:
        if kind == "json" or (kind == "list" and cell.startswith('["')):
            return json.loads(cell)
        if kind in ("number", "count"):
            return plain_number(cell, mark, is_whole=kind == "count")
    except json.JSONDecodeError as error:
        raise ValueError(f"{name}: not valid JSON: {error.msg}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    if kind == "list":
        separator = next((re.escape(each) for each in "|;\n" if each in cell), r",(?!\d{3}\b)")
        return [part.strip() for part in re.split(separator, cell) if part.strip()]
    return _as_key(cell) if kind == "word" else cell
