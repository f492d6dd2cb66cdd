"""Lets an addon stop reading from a client, so that the rest of an upload waits in the network.

mitmproxy reads on while it connects or buffers, however much arrives, and has no hook for this.
A valve stands in for the reader of one connection, which `patches/client_streams.py` allows.
"""

import asyncio
from collections.abc import Awaitable, Callable

from mitmproxy import connection

from servedby.core.uploads import STREAMS, Streams

# As much as the event loop takes in at once. Each piece costs a trip through mitmproxy's layers.
_READ_BYTES = 2**18
# While other answers stream, an upload goes in pieces that hold them up for under a millisecond.
_TURN_BYTES = 2**15


class Valve:
    def __init__(self, streams: Streams, are_others_waiting: Callable[[], bool]) -> None:
        self._streams, self._are_others_waiting = streams, are_others_waiting
        self._reader, self.writer = streams.reader, streams.writer
        self.read_bytes = 0
        self.may_read: Callable[[], Awaitable[bool]] | None = None
        """Asked before each read. False hangs up."""

    async def read(self, _size_bytes: int) -> bytes:
        if self.may_read and not await self.may_read():
            return b""
        is_shared = self._are_others_waiting()
        try:
            data: bytes = await self._reader.read(_TURN_BYTES if is_shared else _READ_BYTES)
        except OSError as error:
            # The reader keeps it, and its frames would keep the whole connection in a cycle.
            error.__traceback__ = None
            return b""
        self.read_bytes += len(data)
        if is_shared and len(data) == _TURN_BYTES:
            await asyncio.sleep(0)  # A read from a full buffer gives no other stream a turn.
        return data

    def has_sent_all(self, server: connection.Server) -> bool:
        """Through another proxy the socket is not the server's own, so all of them count."""
        writers = self._streams.all_writers()
        return not server.connected or not any(
            each.transport.get_write_buffer_size() for each in writers if not each.is_closing()
        )


class Valves:
    def __init__(self, are_others_waiting: Callable[[], bool]) -> None:
        self._are_others_waiting = are_others_waiting
        self._valves: dict[str, Valve] = {}

    def of(self, client: connection.Client) -> Valve | None:
        return self._valves.get(client.id)

    def client_connected(self, client: connection.Client) -> None:
        streams: Streams | None = getattr(client, STREAMS, None)
        # WireGuard and the like have streams of their own kind.
        if streams and hasattr(streams.writer, "transport"):
            self._valves[client.id] = valve = Valve(streams, self._are_others_waiting)
            streams.read_through(valve)

    def client_disconnected(self, client: connection.Client) -> None:
        if valve := self._valves.pop(client.id, None):
            valve.may_read = None
