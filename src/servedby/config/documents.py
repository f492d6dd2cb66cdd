"""Reads YAML, JSON, JSON Lines and CSV into checked models. Errors name the place and the fix."""

import difflib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from servedby.config.tables import Columns, parse_table
from servedby.core.errors import SetupError
from servedby.core.textfiles import read_text

_MAX_PROBLEMS = 10
_MAX_DEPTH = 100
_TOO_DEEP = f"it is nested more than {_MAX_DEPTH} levels deep"
_MAX_YAML_CHARS = 2 * 2**20
_ALIASED_VALUES = 1_000_000


class Section(BaseModel):
    """A mapping in a user's file. Unknown keys are refused, and an empty key keeps its default."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in given:
            if key not in known:
                close = difflib.get_close_matches(str(key).lower(), known, n=1)
                fix = f"did you mean {close[0]}?" if close else f"use one of {', '.join(known)}"
                raise PydanticCustomError(
                    "unknown_key", "unknown key; {fix}", {"key": str(key), "fix": fix}
                )
        return {key: value for key, value in given.items() if value is not None}


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    text: str
    data: Any
    item_lines: Sequence[int] = ()
    """Where each item stands, in a file with one to a line or row."""


def read_document[T](path: Path, shape: type[T], *, if_empty: object, lines: bool = False) -> T:
    return check_document(parse_document(path, lines=lines), shape, if_empty=if_empty)


def parse_document(path: Path, *, lines: bool = False, columns: Columns | None = None) -> Document:
    """The format goes by the file's name, unless `lines` says that it is JSON Lines."""
    try:
        document = _parse(path, lines, columns)
        _check_extent(document)
    except RecursionError:
        raise SetupError(f"{path}: {_TOO_DEEP}") from None
    return document


def _check_extent(document: Document) -> None:
    """With aliases, a few lines of YAML can stand for billions of values, or for a circle."""
    level, room = [document.data], _ALIASED_VALUES + len(document.text)
    for _ in range(_MAX_DEPTH):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return
        if (room := room - sum(map(len, holders))) < 0:
            raise SetupError(f"{document.path}: its aliases expand to too much; write them out")
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
    raise SetupError(f"{document.path}: {_TOO_DEEP}")


def _parse(path: Path, lines: bool, columns: Columns | None) -> Document:
    text, suffixes = read_text(path), {suffix.lower() for suffix in path.suffixes}
    if lines or suffixes & {".jsonl", ".ndjson"}:
        items = _parse_lines(path, text)
    elif suffixes & {".csv", ".tsv"}:
        items = parse_table(path, text, columns)
    else:
        try:
            # YAML reads most JSON, but slowly, and not its escapes of emoji.
            return Document(path, text, json.loads(text, object_pairs_hook=_without_repeats))
        except ValueError:
            return Document(path, text, parse_yaml(path, text))
    return Document(path, text, [item for _, item in items], [number for number, _ in items])


def check_document[T](document: Document, shape: type[T], *, if_empty: object, **context: Any) -> T:
    data = if_empty if document.data is None else document.data
    context["folder"] = document.path.absolute().parent
    try:
        return TypeAdapter(shape).validate_python(data, context=context)
    except ValidationError as error:
        problems = error.errors()[:_MAX_PROBLEMS]
    marked = None
    if not document.item_lines:
        with suppress(SetupError):
            marked = parse_yaml(document.path, document.text)
    raise SetupError("\n".join(_describe(document, marked, each) for each in problems))


def check_ids(path: Path, key: str, ids: Iterable[str]) -> None:
    counts = Counter(ids)
    if not counts:
        raise SetupError(f"{path}: there are no prompts in it; add some")
    [(repeated, times)] = counts.most_common(1)
    if times > 1:
        raise SetupError(f"{path}: {key}: {repeated!r} is used {times} times; make each unique")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return fields


def _parse_lines(path: Path, text: str) -> list[tuple[int, object]]:
    items = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            items += [(number, json.loads(line))] if line.strip() else []
        except json.JSONDecodeError as error:
            raise SetupError(
                f"{path}, line {number}: {error.msg}; write one JSON object a line"
            ) from None
    return items


def parse_yaml(path: Path, text: str) -> Any:
    if len(text) > _MAX_YAML_CHARS:
        raise SetupError(f"{path}: not valid JSON, and too long for YAML (2 MB); save it as JSON")
    # The library's own messages quote the offending lines, which may hold a secret.
    try:
        return YAML().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = str(error.problem)
        if isinstance(error, DuplicateKeyError):
            problem = problem.partition(" with value")[0] + "; keep one of the two"
        raise SetupError(f"{path}, line {line}: not valid YAML or JSON: {problem}") from None
    except (YAMLError, ValueError, LookupError, TypeError, RecursionError):
        raise SetupError(f"{path}: not valid YAML or JSON; is it a text file?") from None


def _describe(document: Document, marked: Any, problem: ErrorDetails) -> str:
    """`marked` is the document as the YAML library reads it, with line numbers."""
    keys = list(problem["loc"])
    if problem["type"] == "unknown_key":
        keys.append(problem["ctx"]["key"])
    fix = {
        "missing": "this key is required; add it",
        "model_type": "expected keys and values (key: value)",
        "tuple_type": "expected a list, such as [a, b]",
        "list_type": "expected a list, such as [a, b]",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    item_id, inner = _item_of(document.data, keys)
    if document.item_lines and keys and isinstance(item := keys[0], int):
        line: int | None = document.item_lines[item]
        keys = keys[1:]
    else:
        line = _line_of(marked, keys)
    keys = inner if item_id else keys
    dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    place = f"{document.path}, line {line}" if line else str(document.path)
    return ": ".join(part for part in (place, item_id, dotted.removeprefix("."), fix) if part)


def _item_of(node: Any, keys: list[int | str]) -> tuple[str | None, list[int | str]]:
    """The id of the listed item that the keys lead into, and the keys within it."""
    for depth, key in enumerate(keys, 1):
        try:
            node = node[key]
        except (LookupError, TypeError):
            break
        if isinstance(key, int) and isinstance(node, dict) and node.get("id") is not None:
            return f"item {str(node['id'])[:100]!r}", keys[depth:]
    return None, keys


def _line_of(node: Any, keys: Sequence[int | str]) -> int | None:
    line = None
    for key in keys:
        try:
            line, node = node.lc.data[key][0] + 1, node[key]
        except (AttributeError, LookupError, TypeError):
            break
    return line
