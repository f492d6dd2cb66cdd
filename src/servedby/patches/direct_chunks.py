"""Offers a chunk to its lane as it comes off the socket, without waking the connection's task."""

import asyncio
import weakref
from functools import partial
from types import SimpleNamespace
from typing import Any

from mitmproxy.connection import Server
from mitmproxy.proxy.events import DataReceived
from mitmproxy.proxy.server import ConnectionHandler
from mitmproxy.utils.asyncio_utils import create_task

from servedby.patches.idle_drains import is_idle
from servedby.patches.lanes import has_passed, lane_from
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import CHUNKED_HEAD, rehearsal
from servedby.patches.tls_slices import SLICE_BYTES


def apply(patch: Applied) -> None:
    handle_connection = ConnectionHandler.handle_connection

    def with_a_short_way(handler: ConnectionHandler, connection: Any) -> Any:
        with patch:
            reader = handler.transports[connection].reader
            if isinstance(connection, Server) and isinstance(reader, asyncio.StreamReader):
                # Weakly, or they would be a cycle.
                ends = weakref.ref(handler), weakref.ref(reader)
                vars(reader)["feed_data"] = partial(feed, *ends, connection)
        return handle_connection(handler, connection)

    def feed(handler: Any, reader: Any, server: Server, data: bytes) -> None:
        if patch.is_in_force and lane_from(server):
            event = DataReceived(server, data)
            with patch:
                _offer(handler(), reader(), event)
            data = event.data
        if data:
            asyncio.StreamReader.feed_data(reader(), data)

    patch.replace(ConnectionHandler, "handle_connection", with_a_short_way)


def _offer(handler: Any, reader: Any, event: DataReceived) -> None:
    """What it leaves in `event.data` is for the task, which alone can wait for a slow client."""
    client = handler and handler.transports.get(handler.client)
    overtakes_nothing = reader._waiter and len(event.data) <= SLICE_BYTES
    if not (overtakes_nothing and client and is_idle(client.writer)):
        return
    if not has_passed(handler, event) and not event.data:
        # It is in the TLS layer by now, and the task would take an empty read for the end.
        create_task(handler.server_event(event), name="rest of an answer", keep_ref=True)


async def check() -> None:
    chunk, end, waiting_bytes = b"1\r\na\r\n", b"0\r\n\r\n", 0
    async with rehearsal(
        has_tls=True, responseheaders=lambda flow: setattr(flow.response, "stream", bytes)
    ) as played:
        played.app.transport = SimpleNamespace(
            is_closing=bool, get_write_buffer_size=lambda: waiting_bytes
        )
        await played.exchange(answer=CHUNKED_HEAD)
        played.upstream.send_at_once(chunk)
        require(played.app.take() == chunk, "a chunk waited for its task")
        waiting_bytes = 1
        played.upstream.send_at_once(chunk)
        require(not played.app.take(), "a chunk did not wait for a slow client")
        waiting_bytes = 0
        await played.upstream.send(other := b"1\r\nb\r\n")
        await played.upstream.send(end)
        require(played.app.take() == chunk + other + end, "an answer was changed")
