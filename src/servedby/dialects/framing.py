"""Cuts a response body into JSON events. The bytes choose the framing: Content-Type may lie."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from servedby.core.capture import Chunk
from servedby.core.limits import is_too_large
from servedby.dialects import event_stream
from servedby.dialects.encodings import UndecodableError
from servedby.dialects.fields import Json, as_object, parse_json

_SSE_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry|):")
_START_BYTES = 200
_BETWEEN_OBJECTS = re.compile(r"(?:\xef\xbb\xbf)?[\s,\[]*")


class Event(NamedTuple):
    data: Json
    end_offset: int


class Body:
    """A decompressed response, with the time at which each of its events was complete."""

    def __init__(self, chunks: Sequence[Chunk], content_type: str = "") -> None:
        self._chunks = chunks
        self.has_end_mark = False
        content = b"".join(data for _, data in chunks)
        if is_too_large(content):
            raise UndecodableError("too_large")
        self.is_server_sent = _SSE_START.match(content) is not None
        self.start = content[:_START_BYTES]
        self.streamed = True
        if self.is_server_sent:
            self.events = list(self._server_sent(content))
        elif event_stream.starts_at(content):
            self.events = [Event(*message) for message in event_stream.messages(content)]
        elif isinstance(document := parse_json(content), dict):
            self.events, self.streamed = [Event(document, len(content))], "ndjson" in content_type
        else:
            self.events = list(_json_sequence(content))
            self.streamed = bool(self.events)

    def arrival_s(self, event: Event) -> float:
        chunk_ends = list(accumulate(len(data) for _, data in self._chunks))
        return self._chunks[bisect_left(chunk_ends, event.end_offset)][0]

    def _server_sent(self, content: bytes) -> Iterator[Event]:
        name = b""
        unparsed: list[bytes] = []
        for line, end_offset in _lines(content):
            field, _, value = line.removeprefix(b"\xef\xbb\xbf").strip().partition(b":")
            value = value.strip()
            if field == b"event":
                name = value
            elif field == b"data" and value == b"[DONE]":
                self.has_end_mark = True
            elif field == b"data":
                # Each line is tried alone first: some relays leave out the blank line.
                if not unparsed and isinstance(data := parse_json(value), dict):
                    yield Event(_named(data, name), end_offset)
                else:
                    unparsed.append(value)
            elif not line:
                if unparsed and isinstance(data := parse_json(b"\n".join(unparsed)), dict):
                    yield Event(_named(data, name), end_offset)
                name, unparsed = b"", []


def _lines(content: bytes) -> Iterator[tuple[bytes, int]]:
    """Each line with the offset of its end, and then one empty line."""
    offset = 0
    for line in content.splitlines(keepends=True):
        bare = line.rstrip(b"\r\n")
        yield bare, offset + len(bare)
        offset += len(line)
    yield b"", offset


def _named(data: Json, event_name: bytes) -> Json:
    return {"error": data} if event_name == b"error" and not data.get("error") else data


def _json_sequence(content: bytes) -> Iterator[Event]:
    """Objects one a line, or in an array that may never be closed."""
    # Latin-1 keeps offsets in bytes. It serves only to find where each object ends.
    text, scanner, end = content.decode("latin-1"), json.JSONDecoder(strict=False), 0
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and text.startswith("{", gap.end()):
        try:
            _, end = scanner.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return
        yield Event(as_object(parse_json(content[gap.end() : end])), end)
