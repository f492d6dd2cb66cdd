"""Frees closed connections, which mitmproxy leaves as cycles of objects.

Python's collector would let thousands pile up, with their TLS buffers, and then stall every
stream while it frees them.
"""

import asyncio
import gc

MIN_CLOSED = 16
DELAY_S = 1.0


class Sweeping:
    def __init__(self) -> None:
        self._open = self._closed = 0
        self._timer: asyncio.TimerHandle | None = None

    def client_connected(self, _client: object) -> None:
        self._open += 1

    def client_disconnected(self, _client: object) -> None:
        self._open, self._closed = self._open - 1, self._closed + 1
        # A sweep walks the open ones too and stalls their streams, so it must be worth that.
        if self._closed >= max(self._open, MIN_CLOSED) and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(DELAY_S, self._sweep)

    def _sweep(self) -> None:
        self._closed, self._timer = 0, None
        gc.collect()
