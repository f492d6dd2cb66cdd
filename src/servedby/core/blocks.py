"""Cuts long requests into blocks as they arrive, and lets them share those that they repeat.

An agent sends its whole conversation with every turn, and keeps its start the same for the sake of
the provider's cache. So only the rest takes new memory in the proxy, and goes to the worker.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

BLOCK_BYTES = 2**15
_MAX_BODIES = 32
_MAX_KEPT_BLOCKS = 16 * 2**20 // BLOCK_BYTES
# One huge upload must not oust all conversations.
_MAX_KEPT_OF_A_BODY = _MAX_KEPT_BLOCKS // 4
_KEPT_S = 60.0


class _Body(NamedTuple):
    blocks: list[bytes]
    time: float

    def is_continued_by(self, blocks: list[bytes]) -> bool:
        middle = len(self.blocks) // 2
        return middle < len(blocks) and blocks[middle] is self.blocks[middle]


class Blocks:
    """Two threads use it without a lock. At worst, a request shares less than it could."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._latest: list[_Body] = []

    def extend(self, body: list[bytes], data: bytes) -> None:
        """Add `data` to a body's blocks, of which the last is short."""
        text = body.pop() + data if body else data
        rest = len(text) - len(text) % BLOCK_BYTES
        for start in range(0, rest, BLOCK_BYTES):
            body.append(self._known(len(body), text, start) or text[start : start + BLOCK_BYTES])
        body.append(text[rest:])

    def keep(self, body: list[bytes]) -> None:
        """It takes the place of the request that it continues, or else of the oldest."""
        if not (blocks := body[:-1][:_MAX_KEPT_OF_A_BODY]):
            return
        others = [each for each in self._latest if not each.is_continued_by(blocks)]
        latest = [_Body(blocks, self._clock()), *others][:_MAX_BODIES]
        while sum(len(each.blocks) for each in latest) > _MAX_KEPT_BLOCKS:
            latest.pop()
        self._latest = latest

    def kept(self) -> list[bytes]:
        """Those that the next request could share. It forgets the old ones."""
        since = self._clock() - _KEPT_S
        self._latest = [each for each in self._latest if each.time > since]
        return [block for each in self._latest for block in each.blocks]

    def _known(self, index: int, text: bytes, start: int) -> bytes | None:
        for blocks, _ in self._latest:
            if index < len(blocks) and text.startswith(blocks[index], start):
                return blocks[index]
        return None
