"""Takes what the proxy sends, in batches, and waits out a store that is unavailable."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from servedby.checks.base import ParsedExchange
from servedby.core.capture import Capture, Gap
from servedby.metrics.live import Metrics
from servedby.store import StoreUnavailableError
from servedby.worker.ingest import Ingest, Ingested, Parsed

log = logging.getLogger(__name__)

_MAX_BATCH = 500
_MAX_BATCH_BYTES = 4 * 2**20
_STORE_RETRY_S = 1.0
_SAVE_MEMORY_S = 10.0
# After `kill -9`, at most the last second may be missing.
_BEHIND_AFTER_S = 0.5
_STUCK_AFTER_S = 30.0


class Intake:
    def __init__(
        self,
        ingest: Ingest,
        metrics: Metrics,
        on_stored: Callable[[Ingested, int], None],
        *,
        has_replicas: bool,
    ) -> None:
        """`on_stored` is also told how many items that took care of."""
        self._ingest, self._metrics, self._on_stored = ingest, metrics, on_stored
        self._save_every_s = 0.0 if has_replicas else _SAVE_MEMORY_S
        self._waiting: deque[tuple[float, Capture | Gap]] = deque()
        self._has_work = asyncio.Event()
        self._saved_at = time.monotonic()
        self._is_closing = False
        self._busy_since: float | None = None
        self._oldest_at: float | None = None

    @property
    def is_stuck(self) -> bool:
        return self._busy_since is not None and time.monotonic() - self._busy_since > _STUCK_AFTER_S

    @property
    def lag_s(self) -> float:
        """How long the oldest item that is not yet stored has waited."""
        return 0.0 if self._oldest_at is None else time.monotonic() - self._oldest_at

    def put(self, items: list[Capture | Gap]) -> None:
        now = time.monotonic()
        self._waiting.extend((now, item) for item in items)
        self._has_work.set()

    def close(self) -> None:
        """`run` returns once all is stored."""
        self._is_closing = True
        self._has_work.set()

    async def run(self) -> None:
        while self._waiting or not self._is_closing:
            if not self._waiting:
                self._has_work.clear()
                timer = asyncio.get_running_loop().call_later(_SAVE_MEMORY_S, self._has_work.set)
                await self._has_work.wait()
                timer.cancel()
            await self._store_batch(must_save=False)
        await self._store_batch(must_save=True)

    async def _store_batch(self, *, must_save: bool) -> None:
        """While this waits, the proxy's outbox fills, and counts what it has to drop."""
        now = time.monotonic()
        self._oldest_at = self._waiting[0][0] if self._waiting else None
        is_hurried = bool(self._waiting) and now - self._waiting[0][0] > _BEHIND_AFTER_S
        saves_memory = must_save or now - self._saved_at >= self._save_every_s
        (parsed, items), is_reported = await self._in_thread(self._parse_some), False
        file = partial(self._ingest.file, parsed, is_hurried=is_hurried, saves_memory=saves_memory)
        while True:
            try:
                ingested = await self._in_thread(file)
                break
            except StoreUnavailableError as error:
                self._metrics.store_failures.inc()
                if not is_reported:
                    log.error("%s Retrying; traffic is unaffected.", error)
                is_reported = True
                await asyncio.sleep(_STORE_RETRY_S)
        self._oldest_at = None
        self._saved_at = now if saves_memory else self._saved_at
        self._on_stored(ingested, items)

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        self._busy_since = time.monotonic()
        try:
            return await asyncio.to_thread(work)
        finally:
            self._busy_since = None

    def _parse_some(self) -> tuple[list[Parsed], int]:
        """A batch, and the number of items that it took. Its size is known only once unpacked."""
        parsed: list[Parsed] = []
        items, room_bytes = 0, _MAX_BATCH_BYTES
        while self._waiting and items < _MAX_BATCH and room_bytes > 0:
            items += 1
            for each in self._ingest.parse([self._waiting.popleft()[1]]):
                parsed.append(each)
                room_bytes -= each.reading.size_bytes if isinstance(each, ParsedExchange) else 0
        return parsed, items
