"""The total limit on the bodies that are in memory at once."""

import asyncio

from servedby.core.limits import MAX_HELD_BYTES

_SMALL_BYTES = 2 * 2**20
# The rest is kept for small exchanges, so that a few huge ones do not blind us to all.
_SHARE_OF_LARGE = 0.75


class Room:
    """For copies. What does not fit goes without one, and never waits."""

    def __init__(self, max_bytes: int = 0) -> None:
        self.max_bytes, self.used_bytes = max_bytes, 0


class Claim:
    """One exchange's part of the room, or one socket's."""

    __slots__ = ("_room", "size_bytes")

    def __init__(self, room: Room) -> None:
        self._room, self.size_bytes = room, 0

    def grow(self, more_bytes: int) -> bool:
        room, size_bytes = self._room, self.size_bytes + more_bytes
        share = 1 if size_bytes <= _SMALL_BYTES else _SHARE_OF_LARGE
        if room.used_bytes + more_bytes > room.max_bytes * share:
            return False
        room.used_bytes += more_bytes
        self.size_bytes = size_bytes
        return True

    def release(self) -> None:
        self._room.used_bytes -= self.size_bytes
        self.size_bytes = 0


class Turns:
    """For requests that must be whole before they may go on. These wait until there is room.

    Together they may take half as much as the copies do. One that is larger goes alone.
    """

    def __init__(self, room: Room) -> None:
        self._room = room
        self._holding: dict[object, int] = {}
        self._waiting: dict[object, tuple[int, asyncio.Event]] = {}

    @property
    def has_queue(self) -> bool:
        return bool(self._waiting)

    def ask(self, holder: object, size_bytes: int | None) -> asyncio.Event:
        """The event is set when its turn has come."""
        granted = asyncio.Event()
        self._waiting[holder] = (MAX_HELD_BYTES if size_bytes is None else size_bytes), granted
        self._grant()
        return granted

    def release(self, holder: object) -> None:
        if waiting := self._waiting.pop(holder, None):
            waiting[1].set()
        if self._holding.pop(holder, None) or waiting:
            self._grant()

    def _grant(self) -> None:
        """Large ones go in order, or the largest would starve. Small ones have a queue apart."""
        for is_small in (True, False):
            used = sum(n for n in self._holding.values() if (n <= _SMALL_BYTES) == is_small)
            share = 1 - _SHARE_OF_LARGE if is_small else _SHARE_OF_LARGE
            for holder, (size_bytes, granted) in list(self._waiting.items()):
                if (size_bytes <= _SMALL_BYTES) != is_small:
                    continue
                if used and used + size_bytes > self._room.max_bytes * share / 2:
                    break
                used += size_bytes
                self._holding[holder] = self._waiting.pop(holder)[0]
                granted.set()
