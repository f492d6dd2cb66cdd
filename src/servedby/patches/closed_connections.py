"""Frees a closed connection, whose layers mitmproxy leaves as cycles of objects.

Otherwise it takes a full collection, which walks every open connection too and stalls its stream.
"""

import asyncio
import traceback
import weakref
from typing import Any

from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.server import ConnectionHandler

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal, settle

_TURNS_FOR_LAST_HOOKS = 4


def apply(patch: Applied) -> None:
    handle_client = ConnectionHandler.handle_client
    handle_connection = ConnectionHandler.handle_connection

    async def and_let_go(handler: ConnectionHandler) -> None:
        await handle_client(handler)
        for _ in range(_TURNS_FOR_LAST_HOOKS):
            await asyncio.sleep(0)
        with patch:
            layers = _layers_from(handler.layer)
            # Nothing can reach them now, unless one still waits for a hook.
            if not (handler._server_event_lock.locked() or any(each._paused for each in layers)):
                for each in layers:
                    each.context.layers.clear()
                for each in (*layers, handler.timeout_watchdog):
                    vars(each).clear()

    async def without_its_frame(handler: ConnectionHandler, connection: Any) -> None:
        """It keeps the error that cancelled it in a variable, and the error keeps its frame."""
        try:
            await handle_connection(handler, connection)
        except asyncio.CancelledError as error:
            traceback.clear_frames(error.__traceback__)
            raise

    patch.replace(ConnectionHandler, "handle_connection", without_its_frame)
    patch.replace(ConnectionHandler, "handle_client", and_let_go)


def _layers_from(top: Layer) -> list[Any]:
    found: dict[int, Layer] = {}
    waiting: list[object] = [top]
    while waiting:
        each = waiting.pop()
        # A finished exchange may have been emptied already.
        if isinstance(each, Layer) and vars(each) and id(each) not in found:
            found[id(each)] = each
            waiting += each.context.layers
            for value in vars(each).values():
                waiting += value.values() if isinstance(value, dict) else [value]
    return list(found.values())


async def check() -> None:
    async with rehearsal() as played:
        require(await played.exchange() == ANSWER, "an answer did not pass")
        parser = weakref.ref(played.http.connections[played.client])
        await played.app.hang_up()
        await settle()
        require(parser() is None, "a closed connection was kept")
