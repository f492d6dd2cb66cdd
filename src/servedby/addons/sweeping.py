"""Collects closed connections when the patch that frees them is not in force.

Python's collector would let thousands pile up, with their TLS buffers.
"""

import asyncio
import gc
from weakref import WeakSet

from mitmproxy import tls

MIN_CLOSED = 16
DELAY_S = 1.0


class Sweeping:
    def __init__(self) -> None:
        self._open = 0
        self._unfreed: WeakSet[object] = WeakSet()
        self._timer: asyncio.TimerHandle | None = None

    def client_connected(self, _client: object) -> None:
        self._open += 1

    def tls_established_client(self, data: tls.TlsData) -> None:
        self._unfreed.add(data.ssl_conn)

    def client_disconnected(self, _client: object) -> None:
        self._open -= 1
        if not self._timer:
            self._timer = asyncio.get_running_loop().call_later(DELAY_S, self._sweep)

    def _sweep(self) -> None:
        self._timer = None
        # A sweep walks the open ones too and stalls their streams, so it must be worth that.
        if len(self._unfreed) - self._open >= max(self._open, MIN_CLOSED):
            gc.collect()
