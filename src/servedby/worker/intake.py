"""Takes what the proxy sends, and spans, in batches, and waits out a store that is unavailable."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from servedby.metrics.live import Metrics
from servedby.processes.pipe import Item, unpacked
from servedby.spans.span import Span
from servedby.store import StoreUnavailableError
from servedby.worker.ingest import Ingest, Ingested, Parsed, Read

log = logging.getLogger(__name__)

_MAX_BATCH = 500
_MAX_BATCH_BYTES = 4 * 2**20
_STORE_RETRY_S = 1.0
_SAVE_MEMORY_S = 10.0
# After `kill -9`, at most the last second may be missing.
_BEHIND_AFTER_S = 0.5
_STUCK_AFTER_S = 30.0
# Few enough not to keep the proxy's captures waiting.
_MAX_BATCH_SPANS = 100
_SPANS_TIMEOUT_S = 25.0
# The proxy's sighting of a call is the fuller one, and it sends five times a second.
_PROXY_LEAD_S = 0.5
# An idle one sends at once. This is short, since an app may wait for each span that it exports.
_IDLE_PROXY_LEAD_S = 0.05
_PROXY_IN_USE_S = 600.0


@dataclass(slots=True)
class _Delivery:
    """The spans of one request."""

    unparsed: deque[Span]
    is_stored: asyncio.Future[bool]

    def settle(self, *, is_stored: bool) -> None:
        if not self.is_stored.done():
            self.is_stored.set_result(is_stored)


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
        self._waiting: deque[tuple[float, Item]] = deque()
        self._has_work = asyncio.Event()
        self._saved_at = time.monotonic()
        self._is_closing = False
        self._busy_since: float | None = None
        self._oldest_at: float | None = None
        self._deliveries: list[_Delivery] = []
        self._is_store_down = False
        self._proxy_in_use_until = self._running_since = 0.0

    @property
    def is_stuck(self) -> bool:
        return self._busy_since is not None and time.monotonic() - self._busy_since > _STUCK_AFTER_S

    @property
    def lag_s(self) -> float:
        """How long the oldest item that is not yet stored has waited."""
        return 0.0 if self._oldest_at is None else time.monotonic() - self._oldest_at

    @property
    def _has_items(self) -> bool:
        return bool(self._waiting) or any(not each.is_stored.done() for each in self._deliveries)

    def put(self, items: list[Item]) -> None:
        """It empties the list, which would keep every body until the next message."""
        now = time.monotonic()
        self._waiting.extend((now, item) for item in items)
        items.clear()
        self._proxy_in_use_until = now + _PROXY_IN_USE_S
        self._has_work.set()

    async def store_spans(self, spans: Sequence[Span]) -> bool:
        """After False, some may be stored all the same. Sent again, they count once."""
        in_order = deque(sorted(spans, key=lambda span: span.end_time))
        ended_at = min(in_order[-1].end_time, time.time())
        await asyncio.sleep(ended_at + _IDLE_PROXY_LEAD_S - time.time())
        if time.monotonic() < self._proxy_in_use_until:
            await asyncio.sleep(ended_at + _PROXY_LEAD_S - time.time())
        # The proxy has yet to send what it held while there was no worker.
        await asyncio.sleep(self._running_since + _PROXY_LEAD_S - time.monotonic())
        if self._is_store_down or self._is_closing:
            return False
        delivery = _Delivery(in_order, asyncio.get_running_loop().create_future())
        self._deliveries.append(delivery)
        self._has_work.set()
        try:
            return await asyncio.wait_for(delivery.is_stored, _SPANS_TIMEOUT_S)
        except TimeoutError:
            return False
        finally:
            self._deliveries = [each for each in self._deliveries if each is not delivery]

    def close(self) -> None:
        """`run` returns once all is stored."""
        self._is_closing = True
        self._has_work.set()

    async def run(self) -> None:
        self._running_since = time.monotonic()
        while self._has_items or not self._is_closing:
            if not self._has_items:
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
        # Spans can wait, since their senders do. So they are never checked in a hurry.
        deliveries = [] if is_hurried else [d for d in self._deliveries if not d.is_stored.done()]
        parsed, items = await self._in_thread(partial(self._parse_some, deliveries))
        file = partial(self._ingest.file, parsed, is_hurried=is_hurried, saves_memory=saves_memory)
        while True:
            try:
                ingested = await self._in_thread(file)
                break
            except StoreUnavailableError as error:
                self._metrics.store_failures.inc()
                if not self._is_store_down:
                    log.error("%s Retrying; traffic is unaffected.", error)
                self._is_store_down = True
                for delivery in self._deliveries:
                    delivery.settle(is_stored=False)
                await asyncio.sleep(_STORE_RETRY_S)
        self._oldest_at, self._is_store_down = None, False
        self._saved_at = now if saves_memory else self._saved_at
        self._on_stored(ingested, items)
        for delivery in deliveries:
            if not delivery.unparsed:
                delivery.settle(is_stored=True)

    async def _in_thread[T](self, work: Callable[[], T]) -> T:
        self._busy_since = time.monotonic()
        try:
            return await asyncio.to_thread(work)
        finally:
            self._busy_since = None

    def _parse_some(self, deliveries: Sequence[_Delivery]) -> tuple[list[Parsed], int]:
        """A batch, and how many of the proxy's items it took. Only unpacking shows its size."""
        read: list[Read] = []
        room_bytes = _MAX_BATCH_BYTES
        while self._waiting and len(read) < _MAX_BATCH and room_bytes > 0:
            read.append(latest := self._ingest.read(unpacked(self._waiting.popleft()[1])))
            room_bytes -= self._ingest.cost_bytes(latest)
        spans: list[Span] = []
        for delivery in deliveries:
            while delivery.unparsed and len(spans) < _MAX_BATCH_SPANS:
                spans.append(delivery.unparsed.popleft())
        return self._ingest.place([*read, *map(self._ingest.read, spans)]), len(read)
