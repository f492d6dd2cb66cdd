"""Holds captures until the worker has stored them, so that its death loses nothing."""

import threading
import time
from collections import Counter, deque
from dataclasses import dataclass
from itertools import chain

from servedby.core.capture import Capture, Gap
from servedby.core.urls import Address
from servedby.core.words import GapReason
from servedby.processes.pipe import Item, Packed, unpacked

_OVERHEAD_BYTES = 4096
_MAX_GAP_HOSTS = 200
# Behind this many, a short capture is packed.
_BACKLOG_ITEMS, _MAX_PACKED_BYTES = 500, 64 * 2**10
# What is with the worker is in memory twice. It gets no more once it has this much.
_MAX_DELIVERED_BYTES = 64 * 2**20
# What a dying worker held may be what kills workers. So it goes to the next in smaller groups, by
# the number of deaths that it has seen, until the one item to blame is alone and is dropped.
_GROUP_SIZES = (512, 64, 8, 1)


@dataclass(slots=True)
class _Entry:
    item: Item
    size_bytes: int = 0
    deaths: int = 0


class Outbox:
    """The addons' sink. Bounded: what does not fit is dropped, and counted as a gap."""

    def __init__(self, max_bytes: int) -> None:
        self._lock = threading.Lock()
        self.max_bytes, self.used_bytes = max_bytes, 0
        self._waiting: deque[_Entry] = deque()
        self._delivered: deque[_Entry] = deque()
        self._gaps: Counter[tuple[GapReason, str]] = Counter()
        self.has_new_capture = threading.Event()

    def __len__(self) -> int:
        with self._lock:
            return len(self._waiting) + len(self._delivered) + len(self._gaps)

    def submit(self, capture: Capture) -> None:
        size_bytes = capture.size_bytes + _OVERHEAD_BYTES
        with self._lock:
            if self.used_bytes + size_bytes > self.max_bytes:
                self._count_gap(GapReason.QUEUE_FULL, Address.of_url(capture.url).label)
                return
            self.used_bytes += size_bytes
            is_behind = len(self._waiting) + len(self._delivered) >= _BACKLOG_ITEMS
            packs = is_behind and size_bytes <= _MAX_PACKED_BYTES and not capture.request_blocks
            self._waiting.append(_Entry(Packed.of(capture) if packs else capture, size_bytes))
            if not self.has_new_capture.is_set():
                self.has_new_capture.set()

    def note_gap(self, reason: GapReason, host: str) -> None:
        with self._lock:
            self._count_gap(reason, host)

    def take(self) -> list[Item]:
        """The items that are not yet with the worker. They stay until `acknowledge`."""
        with self._lock:
            self.has_new_capture.clear()
            # Gaps go on adding up while the worker is stuck on earlier ones.
            if self._gaps and not any(isinstance(each.item, Gap) for each in self._delivered):
                self._waiting.extend(
                    _Entry(Gap(reason, host, count, time.time()))
                    for (reason, host), count in self._gaps.items()
                )
                self._gaps.clear()
            count = len(self._waiting)
            if (oldest := next(chain(self._delivered, self._waiting), None)) and oldest.deaths:
                count = 0 if self._delivered else min(count, _GROUP_SIZES[oldest.deaths])
            taken: list[Item] = []
            room_bytes = _MAX_DELIVERED_BYTES - sum(each.size_bytes for each in self._delivered)
            while len(taken) < count and room_bytes > 0:
                self._delivered.append(entry := self._waiting.popleft())
                taken.append(entry.item)
                room_bytes -= entry.size_bytes
            return taken

    def acknowledge(self, items: int) -> None:
        with self._lock:
            for _ in range(items):
                self.used_bytes -= self._delivered.popleft().size_bytes

    def take_back(self) -> None:
        """The worker died: what it held goes to the next one."""
        with self._lock:
            while self._delivered:
                entry = self._delivered.pop()
                # It works in order, so it had not begun on those further back.
                entry.deaths += len(self._delivered) < _GROUP_SIZES[0]
                if entry.deaths < len(_GROUP_SIZES):
                    self._waiting.appendleft(entry)
                elif isinstance(lost := unpacked(entry.item), Capture):
                    self.used_bytes -= entry.size_bytes
                    self._count_gap(GapReason.ANALYSIS_FAILED, Address.of_url(lost.url).label)

    def _count_gap(self, reason: GapReason, host: str) -> None:
        has_room = (reason, host) in self._gaps or len(self._gaps) < _MAX_GAP_HOSTS
        self._gaps[reason, host if has_room else "other"] += 1
