"""A short way for the commonest event of all: one more chunk of a streamed answer.

mitmproxy hands each chunk down and up a dozen nested generators, none of which it changes. So a
TLS record that is exactly one chunk goes straight from the upstream's TLS to the client's. Whatever
else arrives is left unread, for mitmproxy's own way: so is every start, end and error.
"""

import re
import socket
import weakref
from typing import Any

from mitmproxy.proxy import events
from mitmproxy.proxy.layers.http import HttpStream
from mitmproxy.proxy.layers.tls import ClientTLSLayer, ServerTLSLayer
from mitmproxy.proxy.server import ConnectionHandler
from OpenSSL import SSL

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import CHUNKED_HEAD, rehearsal

_MAX_RECORD_BYTES = 2**14
_CHUNK = re.compile(rb"([1-9a-fA-F][0-9a-fA-F]{0,3})\r\n(.*)\r\n", re.DOTALL)
_LANE = "servedby_lane"


class Lane:
    """For one answer."""

    def __init__(self, stream: Any, server_tls: Any, client_tls: Any = None) -> None:
        self._stream, self._server_tls, self._client_tls = stream, server_tls, client_tls
        self._tap = stream.flow.response.stream
        self._parser = server_tls.child_layer.child_layer
        self._layers = [*stream.context.layers, server_tls, server_tls.child_layer, self._parser]
        self.taken: list[bytes] = []
        """Read from the upstream, and not yet written to the client."""

    @classmethod
    def of(cls, stream: Any) -> "Lane | None":
        """Only for a tapped, chunked answer that comes over TLS, and through no other proxy."""
        response, (*above, http_layer, _) = stream.flow.response, stream.context.layers
        server_tls = http_layer.connections.get(stream.context.server)
        client_tls = [each for each in above if isinstance(each, ClientTLSLayer)]
        is_plain_case = (
            callable(response.stream)
            and response.headers.get("transfer-encoding") == "chunked"
            and isinstance(server_tls, ServerTLSLayer)
            # Earlier versions can renegotiate, which needs an answer from us.
            and stream.context.server.tls_version == "TLSv1.3"
            and len(client_tls) <= 1
        )
        return cls(stream, server_tls, *client_tls) if is_plain_case else None

    @property
    def is_clear(self) -> bool:
        """The answer is under way and between two chunks, and nothing could be overtaken."""
        stream, parser = self._stream, self._parser
        if (
            stream.server_state != stream.state_stream_response_body
            or stream.client_state != stream.state_done
            or parser.state != parser.read_body
            or parser.stream_id != stream.stream_id
            or parser.buf
        ):
            return False
        reader = parser.body_reader.chunked
        is_within = reader._bytes_in_chunk or reader._bytes_to_discard or reader._reading_trailer
        return not is_within and not any(each._paused for each in self._layers)

    def feed(self, data: bytes) -> None:
        self._server_tls.tls.bio_write(data)

    def forward(self, writer: Any) -> bool:
        """Return False if it left something in the TLS layer that it could not pass on."""
        is_all = self._take_chunks()
        # In one write: chunks that have piled up then cost less each, which lets us catch up.
        if (joined := b"".join(self.taken)) and self._client_tls:
            try:
                joined = b"".join(each.data for each in self._client_tls.send_data(joined))
            except SSL.Error:  # The client's TLS has broken for good, and mitmproxy will close it.
                self.taken.clear()
                return False
        writer.write(joined)
        self.taken.clear()
        return is_all

    def _take_chunks(self) -> bool:
        tls = self._server_tls.tls
        while True:
            try:
                record = tls.recv(_MAX_RECORD_BYTES, socket.MSG_PEEK)
            except SSL.Error as error:
                return isinstance(error, SSL.WantReadError)
            chunk = _CHUNK.fullmatch(record)
            if not chunk or int(chunk[1], 16) != len(chunk[2]):
                return False
            self.taken.append(tls.recv(len(record)))
            self._tap(chunk[2])


def apply(patch: Applied) -> None:
    start_stream, server_event = HttpStream.start_response_stream, ConnectionHandler.server_event

    def with_a_lane(stream: HttpStream) -> Any:
        yield from start_stream(stream)
        with patch:
            if lane := Lane.of(stream):
                vars(stream)[_LANE] = lane
                # Weakly, or an idle connection would hold on to its last exchange.
                vars(stream.context.server)[_LANE] = weakref.ref(lane)

    async def by_the_lane(handler: ConnectionHandler, event: events.Event) -> None:
        if type(event) is events.DataReceived:
            lane = writer = None
            try:
                known = vars(event.connection).get(_LANE)
                if known and (lane := known()) and lane.is_clear and (writer := _writer(handler)):
                    handler.timeout_watchdog.register_activity()
                    lane.feed(event.data)
                    event.data = b""
                    if lane.forward(writer):
                        return
            except Exception as error:  # noqa: BLE001 - mitmproxy's own way takes over
                patch.step_aside(error)
                if lane and writer and lane.taken:  # An answer must break, and not lack a piece.
                    writer.close()
        await server_event(handler, event)

    patch.replace(HttpStream, "start_response_stream", with_a_lane)
    patch.replace(ConnectionHandler, "server_event", by_the_lane)


def _writer(handler: ConnectionHandler) -> Any:
    """The client's, if it may be written to now."""
    client = handler.transports.get(handler.client)
    writer = client.writer if client else None
    is_open = writer is not None and not writer.is_closing()
    return writer if is_open and not handler._server_event_lock.locked() else None


async def check() -> None:
    tapped: list[bytes] = []

    def tap(data: bytes) -> bytes:
        tapped.append(data)
        return data

    async with rehearsal(
        has_tls=True, responseheaders=lambda flow: setattr(flow.response, "stream", tap)
    ) as played:
        await played.exchange(answer=CHUNKED_HEAD)
        # mitmproxy's own way would write this size in lower case.
        await played.upstream.send(whole := b"A\r\n0123456789\r\n")
        require(played.app.take() == whole, "a chunk did not take the short way")
        # The middle piece looks like a chunk, and is the inside of one.
        for piece in (b"6\r\n", inside := b"1\r\na\r\n", b"\r\n0\r\n\r\n"):
            await played.upstream.send(piece)
        is_whole = played.app.take() == b"6\r\n" + inside + b"\r\n0\r\n\r\n"
        require(is_whole and b"".join(tapped) == b"0123456789" + inside, "an answer was changed")
