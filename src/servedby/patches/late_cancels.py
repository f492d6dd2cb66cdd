"""Puts off a connection's cancellation until the event that it has read is handled.

mitmproxy closes a connection by cancelling its task. If that task is just waiting for its turn at
the layers, it dies there: the socket stays open, and no layer or addon hears of the end.
"""

import asyncio

from mitmproxy.proxy import events
from mitmproxy.proxy.server import ConnectionHandler

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import REQUEST, rehearsal, settle


def apply(patch: Applied) -> None:
    server_event = ConnectionHandler.server_event

    async def before_any_cancel(handler: ConnectionHandler, event: events.Event) -> None:
        try:
            await server_event(handler, event)
        except asyncio.CancelledError as cancel:  # It waits only once, before it does anything.
            await before_any_cancel(handler, event)
            if task := asyncio.current_task():
                task.uncancel()
                task.cancel(*cancel.args[:1])

    patch.replace(ConnectionHandler, "server_event", before_any_cancel)


async def check() -> None:
    ended: list[str] = []
    async with rehearsal(error=lambda _: ended.append("error")) as played:
        await played.app.send(REQUEST[:-2])
        async with played._server_event_lock:
            await played.app.send(REQUEST[-2:-1])
            played.close_connection(played.client)
            await settle()
        await settle()
        require(played.app.is_closed, "a closed connection was left open")
        require(ended == ["error"], "a request did not end once")
