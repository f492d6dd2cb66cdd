"""Parses a long request without parsing again the messages that an earlier one had.

An agent sends its whole conversation with every turn. Its list of messages is cut into runs, which
are kept for a minute and found again by their bytes. So it does not matter whose conversation a run
came from, or what has been edited before it. Whatever is unusual is left to the plain parser.
"""

import json
import re
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import orjson

from servedby.core.limits import MAX_PIECES, is_too_large
from servedby.dialects.fields import Json, as_object
from servedby.dialects.runs import Messages, Run

_RUN_BYTES = 16_000
_SAMPLES_OF_A_RUN = 250
# Runs have the same sample if an agent reads one file twice, or two begin with one long prompt.
_MAX_ALIKE = 64
_MAX_KEPT_BYTES = 64 * 2**20
_KEPT_S = 60.0
# A run is held as bytes, as text of up to four bytes a character, and often as joined text too.
_BYTES_A_BYTE, _BYTES_A_MARK = 6, 40
_MARKS = b'{["\r\n'
_LIST_START = re.compile(rb'"(messages|input|contents)"\s*:\s*\[(?=\s*\{)')
_SPACE = re.compile(r"[ \t\r\n]*")
_AFTER_A_MESSAGE = re.compile(r"[ \t\r\n]*(?:(,)|(?=\]))")
_SCANNER = json.JSONDecoder()
# It stands in for the messages while the rest is parsed, and shows where they belong.
_STAND_IN = secrets.token_hex(16)


class LongRequest(NamedTuple):
    fields: Json
    pieces: list[Run]
    """All of its bytes, in order, cut only at the ends of messages and of their list."""


class LongRequests:
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        *,
        run_bytes: int = _RUN_BYTES,
        max_bytes: int = _MAX_KEPT_BYTES,
    ) -> None:
        self._clock, self._run_bytes, self._max_bytes = clock, run_bytes, max_bytes
        self._by_sample: dict[bytes, list[Run]] = {}
        self._used_at: OrderedDict[Run, float] = OrderedDict()
        self.kept_bytes = 0

    def parse(self, content: bytes) -> LongRequest | None:
        """None if it is short, too large, or anything but strict JSON with a list of messages."""
        if not 2 * self._run_bytes <= len(content) <= self._max_bytes // _BYTES_A_BYTE:
            return None
        if not (found := _LIST_START.search(content)):
            return None
        start, key = found.end(), found[1].decode()
        try:
            runs = list(self._runs(content, start))
            head, tail = content[:start], content[start + sum(len(run.data) for run in runs) :]
            fields = orjson.loads(b'%b"%b"%b' % (head, _STAND_IN.encode(), tail))
        except (ValueError, RecursionError):
            return None
        # Gemini's Code Assist wraps the request.
        for holder in (as_object(fields), as_object(as_object(fields).get("request"))):
            if holder.get(key) == [_STAND_IN]:
                holder[key] = Messages(runs)
                return LongRequest(fields, [Run(head), *runs, Run(tail)])
        return None

    def forget_old(self) -> None:
        used_by = self._clock() - _KEPT_S
        while self._used_at and next(iter(self._used_at.values())) < used_by:
            run, _ = self._used_at.popitem(last=False)
            self.kept_bytes -= _size(run)
            alike = self._by_sample[sample := self._sample(run.data)]
            alike.remove(run)
            if not alike:
                del self._by_sample[sample]

    def _runs(self, content: bytes, start: int) -> Iterator[Run]:
        most_pieces = len(content)
        while run := self._known(content, start):
            start += len(run.data)
            most_pieces -= len(run.data) - run.recall(_marks)
            yield run
        if most_pieces > MAX_PIECES and is_too_large(content):
            raise ValueError("too large")
        # Latin-1 keeps offsets in bytes. It serves only to find where each message ends.
        text, origin, end = content[start:].decode("latin-1"), start, start
        while True:
            length, is_last = _message_at(text, end - origin)
            end += length
            if is_last:
                yield _parsed(content[start:end])
                return
            known = self._known(content, end)
            if known or end - start >= self._run_bytes:
                yield self._keep(_parsed(content[start:end]))
                while known:
                    yield known
                    end += len(known.data)
                    known = self._known(content, end)
                start = end

    def _sample(self, content: bytes, start: int = 0) -> bytes:
        step = self._run_bytes // _SAMPLES_OF_A_RUN + 1
        return content[start : start + self._run_bytes : step]

    def _known(self, content: bytes, start: int) -> Run | None:
        for run in self._by_sample.get(self._sample(content, start), ()):
            if content.startswith(run.data, start):
                self._used_at[run] = self._clock()
                self._used_at.move_to_end(run)
                return run
        return None

    def _keep(self, run: Run) -> Run:
        """When full, it keeps what it has: conversations that take turns would oust each other."""
        if len(run.data) >= self._run_bytes and self.kept_bytes + _size(run) <= self._max_bytes:
            alike = self._by_sample.setdefault(self._sample(run.data), [])
            if len(alike) < _MAX_ALIKE:
                alike.append(run)
                run.is_shared = True
                self._used_at[run] = self._clock()
                self.kept_bytes += _size(run)
        return run


def _message_at(text: str, start: int) -> tuple[int, bool]:
    """Its length with the comma after it, and whether it is the last."""
    space = _SPACE.match(text, start)
    _, end = _SCANNER.raw_decode(text, space.end() if space else start)
    if not (after := _AFTER_A_MESSAGE.match(text, end)):
        raise ValueError("not a list")
    return after.end() - start, not after[1]


def _parsed(data: bytes) -> Run:
    # At least as deep as in the request, since the parser limits depth.
    [[messages]] = orjson.loads(b"[[[%b]]]" % data.removesuffix(b","))
    return Run(data, messages)


def _size(run: Run) -> int:
    return _BYTES_A_BYTE * len(run.data) + _BYTES_A_MARK * run.recall(_marks)


def _marks(run: Run) -> int:
    """No fewer than the pieces and strings that `is_too_large` would count."""
    return len(run.data) - len(run.data.translate(None, _MARKS))
