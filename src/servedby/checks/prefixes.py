"""Checksums of a request's start, as a cache would see it. They end at powers of two."""

from typing import NamedTuple
from zlib import crc32

from servedby.dialects.request import Request, Turn
from servedby.dialects.runs import Run
from servedby.text.recalling import recalled

_SMALLEST_PREFIX_BYTES = 256


class Prefixes(NamedTuple):
    size_bytes: int
    """Of the whole text."""
    digest: int
    found: tuple[tuple[int, int], ...] = ()
    """The length and checksum of each."""

    def extended(self, text: str) -> "Prefixes":
        data, (size, digest, found) = memoryview(text.encode(errors="replace")), self
        while (room := (_SMALLEST_PREFIX_BYTES << len(found)) - size) <= len(data):
            size, digest, data = size + room, crc32(data[:room], digest), data[room:]
            found += ((size, digest),)
        return Prefixes(size + len(data), crc32(data, digest), found)


def prefixes_of(request: Request) -> Prefixes:
    # Tools come before all text in a provider's cache, however the JSON orders them.
    prefixes, done = Prefixes(0, _checksum(request.tools_text)).extended(request.system), 0
    for run, turns in request.runs:
        prefixes, done = run.recall(_after_run, turns, prefixes), done + len(turns)
    return _after(request.turns[done:], prefixes)


@recalled
def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _after_run(_: Run, turns: list[Turn], before: Prefixes) -> Prefixes:
    return _after(turns, before)


def _after(turns: list[Turn], before: Prefixes) -> Prefixes:
    return before.extended("\n".join(["", *(turn.text for turn in turns)]))
