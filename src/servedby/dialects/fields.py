"""Forgiving access to other people's JSON: a value of the wrong type reads as absent."""

import json
from typing import Any

import orjson

type Json = dict[str, Any]

_MAX_COUNT = 2**31 - 1
_MAX_LABEL_CHARS = 256


def parse_json(data: bytes | str) -> Any:
    """Return the parsed value, or None if it is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:  # Over 1,024 levels, which `repr` and the like could not take.
            return None
    try:
        # Real clients send lone surrogates, NaN and byte order marks, which orjson refuses.
        return json.loads(data if isinstance(data, str) else data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_objects(value: Any) -> list[Json]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def as_count(*candidates: Any) -> int | None:
    """The first candidate that is a plausible count."""
    for value in candidates:
        if type(value) in (int, float) and 0 <= value <= _MAX_COUNT:
            return int(value)
    return None


def as_label(*candidates: Any) -> str | None:
    """The first non-empty string, made safe to store and to print."""
    for value in candidates:
        if isinstance(value, str) and value:
            label = value[:_MAX_LABEL_CHARS]
            if label.isprintable():
                return label
            return "".join(char if char.isprintable() else "\ufffd" for char in label)
    return None


def as_budget(tokens: Any) -> str | None:
    """A thinking budget, as a level of effort."""
    count = as_count(tokens)
    return None if count is None else f"{count} tokens"


def total(*counts: int | None) -> int | None:
    """The sum of the counts that are stated, or None if none is."""
    stated = [count for count in counts if count is not None]
    return sum(stated) if stated else None


def text_of(content: Any) -> str:
    """The text of a message's content, which is a string or a list of typed parts."""
    if isinstance(content, str):
        return content
    return "".join(
        as_text(part.get("text"))
        for part in as_objects(content)
        if part.get("type") in (None, "text", "input_text", "output_text")
    )
