"""What the two relays share: a lane takes what one connection receives straight to another."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from mitmproxy.connection import Connection
from mitmproxy.proxy import events
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.server import ConnectionHandler
from OpenSSL import SSL

from servedby.patches.patch import Applied
from servedby.patches.throwaway_tls import to_send
from servedby.patches.tls_slices import SLICE_BYTES

MAX_RECORD_BYTES = 2**14
_READ_BYTES = 2**16
_LANE = "servedby_lane"


class Lane(ABC):
    """For one body."""

    def __init__(self, patch: Applied, source_tls: Any, destination: Any) -> None:
        self.patch, self.source_tls, self.destination = patch, source_tls, destination
        self.taken: list[bytes] = []
        """Read from the source, and not yet written to the destination."""

    def open(self, stream: Any) -> None:
        vars(stream).setdefault(_LANE, []).append(self)
        # Weakly, or an idle connection would hold on to its last exchange.
        vars(self.source_tls.conn)[_LANE] = weakref.ref(self)

    @property
    @abstractmethod
    def is_clear(self) -> bool:
        """The body is under way, and nothing could be overtaken."""

    @abstractmethod
    def take(self) -> bool:
        """Return False if it left something in the TLS layer, for mitmproxy's own way."""

    @abstractmethod
    def wrapped(self, data: bytes) -> bytes:
        """As the destination's socket is to get it."""

    def forward(self, data: bytes, writer: Any) -> bytes | None:
        """Return None if all has passed, and otherwise what mitmproxy is still to get."""
        rest = None
        for start in range(0, len(data), SLICE_BYTES):
            self.source_tls.tls.bio_write(data[start : start + SLICE_BYTES])
            if not self.take():
                rest = data[start + SLICE_BYTES :]
                break
        try:
            # In one write: pieces that have piled up then cost less each, which lets us catch up.
            writer.write(self.wrapped(b"".join(self.taken)) if self.taken else b"")
        except SSL.Error:  # The destination's TLS has broken for good, which is not our doing.
            writer.close()
        self.taken.clear()
        return rest


def encrypted(tls_layer: Any, data: bytes) -> bytes:
    tls, records = tls_layer.tls, []
    for start in range(0, len(data), SLICE_BYTES):
        tls.sendall(memoryview(data)[start : start + SLICE_BYTES])
        records.append(tls.bio_read(_READ_BYTES))
        # Only a full read can have left something, and to ask in vain raises, which is slow.
        if len(records[-1]) == _READ_BYTES:
            records.append(to_send(tls))
    return b"".join(records)


def open_lanes(patch: Applied, after: str, lane_of: Callable[[Applied, Any], Lane | None]) -> None:
    """`after` names the method by which a stream begins to pass a body on."""
    start_stream = getattr(HttpStream, after)

    def with_a_lane(stream: HttpStream) -> Any:
        yield from start_stream(stream)
        with patch:
            if lane := lane_of(patch, stream):
                lane.open(stream)

    patch.replace(HttpStream, after, with_a_lane)


def use_lanes(patch: Applied) -> None:
    server_event = ConnectionHandler.server_event

    async def by_the_lane(handler: ConnectionHandler, event: events.Event) -> None:
        if not (type(event) is events.DataReceived and has_passed(handler, event)):
            await server_event(handler, event)

    patch.replace(ConnectionHandler, "server_event", by_the_lane)


def lane_from(connection: Connection) -> Lane | None:
    known = vars(connection).get(_LANE)
    return known() if known else None


def has_passed(handler: ConnectionHandler, event: events.DataReceived) -> bool:
    """Either way, it leaves in `event.data` only what it has not taken."""
    if not (event.data and (lane := lane_from(event.connection))):
        return False
    writer, is_begun = None, False
    try:
        transport = handler.transports.get(lane.destination) if lane.is_clear else None
        writer = transport and transport.writer
        if not writer or writer.is_closing() or handler._server_event_lock.locked():
            return False
        handler.timeout_watchdog.register_activity()
        data, event.data, is_begun = event.data, b"", True
        rest = lane.forward(data, writer)
    except Exception as error:  # noqa: BLE001 - mitmproxy's own way takes over
        lane.patch.step_aside(error)
        if writer and is_begun:  # A body must break, and not lack a piece.
            writer.close()
        return False
    event.data = rest or b""
    return rest is None
