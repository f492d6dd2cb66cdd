"""Reads YAML, JSON and JSON Lines into checked models. Errors name file, line, key and fix."""

import difflib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from servedby.core.errors import SetupError
from servedby.core.textfiles import read_text

_MAX_PROBLEMS = 10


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


def read_document[T](path: Path, shape: type[T], *, if_empty: object, lines: bool = False) -> T:
    """It is read as JSON Lines if `lines` or its name says so."""
    text, lines = read_text(path), lines or ".jsonl" in path.name.lower()
    data = _parse_lines(path, text) if lines else _parse_yaml(path, text)
    try:
        return TypeAdapter(shape).validate_python(
            if_empty if data is None else data, context={"folder": path.absolute().parent}
        )
    except ValidationError as error:
        numbers = [number for number, _ in _filled_lines(text)] if lines else []
        problems = [_describe(path, data, each, numbers) for each in error.errors()[:_MAX_PROBLEMS]]
        raise SetupError("\n".join(problems)) from None


def _filled_lines(text: str) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]


def _parse_lines(path: Path, text: str) -> list[object]:
    items = []
    for number, line in _filled_lines(text):
        try:
            items.append(json.loads(line))
        except json.JSONDecodeError as error:
            raise SetupError(
                f"{path}, line {number}: {error.msg}; write one JSON object a line"
            ) from None
    return items


def _parse_yaml(path: Path, text: str) -> Any:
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


def _describe(path: Path, data: Any, problem: ErrorDetails, item_lines: list[int]) -> str:
    keys = list(problem["loc"])
    if problem["type"] == "unknown_key":
        keys.append(problem["ctx"]["key"])
    fix = {
        "missing": "this key is required; add it",
        "model_type": "expected keys and values (key: value)",
        "tuple_type": "expected a list, such as [a, b]",
        "list_type": "expected a list, such as [a, b]",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
    if item_lines and keys and isinstance(item := keys[0], int):
        line: int | None = item_lines[item]
        keys = keys[1:]
    else:
        line = _line_of(data, keys)
    dotted = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    place = f"{path}, line {line}" if line else str(path)
    return ": ".join(part for part in (place, dotted.removeprefix("."), fix) if part)


def _line_of(node: Any, keys: Sequence[int | str]) -> int | None:
    line = None
    for key in keys:
        try:
            line, node = node.lc.data[key][0] + 1, node[key]
        except (AttributeError, LookupError, TypeError):
            break
    return line
