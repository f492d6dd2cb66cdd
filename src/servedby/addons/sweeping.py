"""Frees finished exchanges and closed connections, which mitmproxy leaves as cycles of objects.

Python's collector would let thousands pile up, with their bodies and TLS buffers, and then stall
every stream while it frees them.
"""

import asyncio
import gc
from functools import cache
from http import HTTPStatus
from typing import Any

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy.layers.http import HttpLayer, HttpStream

MIN_CLOSED = 16
DELAY_S = 1.0
_CLOSED = "servedby_closed"


@cache
def free_exchanges_at_once() -> None:
    flow_done = HttpStream.flow_done

    def and_let_go(stream: HttpStream) -> Any:
        yield from flow_done(stream)
        if (
            answer := stream.flow.response
        ) and answer.status_code != HTTPStatus.SWITCHING_PROTOCOLS:
            asyncio.get_running_loop().call_soon(_empty, stream)

    HttpStream.flow_done = and_let_go  # type: ignore[assignment,method-assign]


def _empty(stream: HttpStream) -> None:
    """Its layer has dropped it, so no event can reach it unless it still waits for a hook."""
    if not stream._paused:
        vars(stream).clear()


@cache
def forget_closed_upstreams() -> None:
    """A client's connection would keep every upstream connection that it has outlived."""
    get_connection = HttpLayer.get_connection

    def and_forget(layer: HttpLayer, event: Any, **options: Any) -> Any:
        # One request later, when none of its events can still be on the way.
        for connection in vars(layer).get(_CLOSED, ()):
            del layer.connections[connection]
        vars(layer)[_CLOSED] = [
            each
            for each in layer.connections
            if each.state is ConnectionState.CLOSED and each is not layer.context.client
        ]
        return get_connection(layer, event, **options)

    HttpLayer.get_connection = and_forget  # type: ignore[assignment,method-assign]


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
