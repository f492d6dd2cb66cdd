"""Gives addons a client's streams. No hook can make a client wait, or tell it why it is refused."""

import asyncio
import weakref
from typing import Any

from mitmproxy.proxy.server import LiveConnectionHandler

from servedby.core.uploads import STREAMS
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import REQUEST, rehearsal


class _Streams:
    def __init__(self, handler: LiveConnectionHandler) -> None:
        self._handler: Any = weakref.ref(handler)  # It refers back to us.
        own = handler.transports[handler.client]
        self.reader, self.writer = own.reader, own.writer

    def read_through(self, stand_in: Any) -> None:
        handler = self._handler()
        handler.transports[handler.client].reader = stand_in

    def all_writers(self) -> list[Any]:
        transports = handler.transports.values() if (handler := self._handler()) else ()
        return [each.writer for each in transports if each.writer]


def apply(patch: Applied) -> None:
    set_up = LiveConnectionHandler.__init__

    def with_its_streams(handler: LiveConnectionHandler, *given: Any, **named: Any) -> None:
        set_up(handler, *given, **named)
        with patch:
            vars(handler.client)[STREAMS] = _Streams(handler)

    patch.replace(LiveConnectionHandler, "__init__", with_its_streams)


async def check() -> None:
    stand_in = asyncio.StreamReader()
    stand_in.feed_data(REQUEST)

    def connected(client: Any) -> None:
        getattr(client, STREAMS).read_through(stand_in)

    async with rehearsal(client_connected=connected) as played:
        streams = getattr(played.client, STREAMS)
        require(played.upstream and played.upstream.take() == REQUEST, "our reader was not used")
        require(streams.all_writers() == [played.app, played.upstream], "a writer is missing")
        stand_in.feed_eof()
