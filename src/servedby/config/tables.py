"""Reads CSV as spreadsheets save it: with commas, semicolons or tabs."""

import csv
import io
import json
import re
from collections.abc import Collection
from pathlib import Path

from servedby.core.errors import SetupError

# The row that names a column of ids or prompts, and the delimiter beside that name.
_HEADER = re.compile(
    r'(?im)^(?:[\w "]*(?P<before>[,;\t]))*[ "]*(?:id|cell|prompt)[ "]*(?:(?P<after>[,;\t])|\r?$)'
)
_MAX_TITLE_CHARS = 4000
_MAX_CELL_CHARS = 2**26


def parse_table(
    path: Path, text: str, list_cells: Collection[str], json_cells: Collection[str]
) -> list[tuple[int, object]]:
    """Each row with its line number, keyed by the header. Empty cells are left out."""
    # Above it may stand a title, empty rows, or Excel's hint of the delimiter.
    if not text.strip():
        return []
    if not (found := _HEADER.search(text[:_MAX_TITLE_CHARS])):
        raise SetupError(f"{path}: no row names the columns; add one, such as id,prompt")
    body, skipped = text[found.start() :], text.count("\n", 0, found.start())
    delimiter = found["after"] or found["before"] or ","
    csv.field_size_limit(_MAX_CELL_CHARS)
    reader = csv.reader(
        io.StringIO(body, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    rows: list[tuple[int, object]] = []
    try:
        header = [name.strip().lower() for name in next(reader, [])]
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise ValueError(f"there are two columns named {repeated[0]}; keep one")
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise ValueError(f"more cells than columns; quote text that holds a {delimiter!r}")
            row = {
                name: _value(name, cell.strip(), list_cells, json_cells)
                for name, cell in zip(header, cells, strict=False)
                if cell.strip()
            }
            rows += [(reader.line_num + skipped, row)] if row else []
    except csv.Error as error:
        line = (rows[-1][0] if rows else skipped + 1) + 1
        raise SetupError(f"{path}, line {line}: {error}; check its quotes") from None
    except ValueError as error:
        raise SetupError(f"{path}, line {reader.line_num + skipped}: {error}") from None
    return rows


def _value(
    name: str, cell: str, list_cells: Collection[str], json_cells: Collection[str]
) -> object:
    if name in json_cells or (name in list_cells and cell.startswith('["')):
        try:
            return json.loads(cell)
        except json.JSONDecodeError as error:
            raise ValueError(f"{name}: not valid JSON: {error.msg}") from None
    if name in list_cells:
        separator = next((re.escape(each) for each in "|;\n" if each in cell), r",(?!\d{3}\b)")
        return [part.strip() for part in re.split(separator, cell) if part.strip()]
    return cell
