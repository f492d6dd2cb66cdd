"""The few fields that say what a request is for, out of a body of any size, whole or not."""

import json
import re
from dataclasses import dataclass

from servedby.core.limits import MAX_HELD_BYTES
from servedby.dialects.client import CONVERSATION_FIELDS
from servedby.dialects.encodings import UndecodableError, decode_head
from servedby.dialects.fields import Json, parse_json

_MODEL_FIELDS = ("model", "agent", "models")
_FIELDS = frozenset((*_MODEL_FIELDS, *CONVERSATION_FIELDS, "conversation", "generate"))
_MAX_VALUE_BYTES = 2**16
_MAX_KEY_BYTES = 128
# Each match is kept short, since no other thread runs meanwhile.
_STRING_PART = re.compile(rb'(?:[^"\\]{1,4096}+|\\.){0,256}+', re.DOTALL)
_BETWEEN = re.compile(rb'[^"\[\]{},:]{0,1048576}+')
# Deeper down only brackets matter, so short strings and flat objects are passed over at once.
_FLAT = rb'(?:[^"\[\]{}]{1,4096}+|"[^"\\]{0,256}+")'
_BETWEEN_NESTED = re.compile(rb"(?:%s|[\[{]%s{0,32}+[\]}]){0,256}+" % (_FLAT, _FLAT))


@dataclass(frozen=True, slots=True, repr=False)
class Outline:
    fields: Json
    is_cut: bool = False
    """The body goes on beyond what could be read."""

    @property
    def names_a_model(self) -> bool:
        return any(name in self.fields for name in _MODEL_FIELDS)

    @property
    def as_request(self) -> bytes:
        return json.dumps(self.fields).encode()


def outline_of(
    body: bytes, content_encoding: str, *, is_cut: bool = False, max_bytes: int = MAX_HELD_BYTES
) -> Outline:
    try:
        content, has_more = decode_head(body, content_encoding, max_bytes)
    except UndecodableError:
        return Outline({}, is_cut=True)
    return Outline(_top_level_fields(content), is_cut or has_more)


def _top_level_fields(content: bytes) -> Json:
    """Follows strings and brackets, and parses only the values that are wanted."""
    fields: Json = {}
    at = depth = value_at = 0
    key, last_string = None, slice(0)
    while (at := _skip(_BETWEEN_NESTED if depth > 1 else _BETWEEN, content, at)) < len(content):
        mark, at = content[at : at + 1], at + 1
        if mark == b'"':
            start, at = at - 1, _end_of_string(content, at)
            last_string = slice(start, min(at, start + _MAX_KEY_BYTES))
        elif mark in b"[{":
            depth += 1
        elif depth == 1 and mark == b":":
            key, value_at = parse_json(content[last_string]), at
        elif mark in b",]}":
            is_wanted = depth == 1 and isinstance(key, str) and key in _FIELDS
            if is_wanted and at - value_at <= _MAX_VALUE_BYTES:
                fields[str(key)] = parse_json(content[value_at : at - 1])
            depth -= mark != b","
            if depth <= 0:
                break
    return fields


def _end_of_string(content: bytes, at: int) -> int:
    # Pictures and files have no escapes, and `find` is many times quicker than a pattern.
    quote = content.find(b'"', at)
    if quote < 0 or content[quote - 1] != ord("\\"):
        return quote + 1 or len(content)
    while (further := _skip(_STRING_PART, content, at)) > at:
        at = further
    return at + 1


def _skip(pattern: re.Pattern[bytes], content: bytes, at: int) -> int:
    found = pattern.match(content, at)
    return found.end() if found else at
