"""A short way for the commonest event of all: one more chunk of a streamed answer.

mitmproxy hands each chunk down and up a dozen nested generators, none of which it changes. So a
TLS record that is exactly one chunk goes straight from the upstream's TLS to the client's. Whatever
else arrives is left unread, for mitmproxy's own way: so is every start, end and error.
"""

import re
import socket
from typing import Any

from mitmproxy.proxy.layers.tls import ClientTLSLayer, ServerTLSLayer
from OpenSSL import SSL

from servedby.patches.lanes import MAX_RECORD_BYTES, Lane, encrypted, open_lanes, use_lanes
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import CHUNKED_HEAD, rehearsal

_CHUNK = re.compile(rb"([1-9a-fA-F][0-9a-fA-F]{0,3})\r\n(.*)\r\n", re.DOTALL)


class ChunkLane(Lane):
    def __init__(
        self, patch: Applied, stream: Any, server_tls: Any, client_tls: Any = None
    ) -> None:
        super().__init__(patch, server_tls, stream.context.client)
        self._stream, self._client_tls = stream, client_tls
        self._tap = stream.flow.response.stream
        self._parser = server_tls.child_layer.child_layer
        self._layers = [*stream.context.layers, server_tls, server_tls.child_layer, self._parser]

    @classmethod
    def of(cls, patch: Applied, stream: Any) -> Lane | None:
        """Only for a tapped, chunked answer that comes over TLS, and through no other proxy."""
        response, (*above, http_layer, _) = stream.flow.response, stream.context.layers
        if response.headers.get("transfer-encoding") != "chunked":
            return None
        server_tls = http_layer.connections.get(stream.context.server)
        client_tls = [each for each in above if isinstance(each, ClientTLSLayer)]
        is_plain_case = (
            callable(response.stream)
            and isinstance(server_tls, ServerTLSLayer)
            and not stream.context.server.via  # That TLS may be the other proxy's.
            # Earlier versions can renegotiate, which needs an answer from us.
            and stream.context.server.tls_version == "TLSv1.3"
            and len(client_tls) <= 1
        )
        return cls(patch, stream, server_tls, *client_tls) if is_plain_case else None

    @property
    def is_clear(self) -> bool:
        """Only between two chunks."""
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

    def take(self) -> bool:
        tls = self.source_tls.tls
        while True:
            try:
                record = tls.recv(MAX_RECORD_BYTES, socket.MSG_PEEK)
            except SSL.Error as error:
                return isinstance(error, SSL.WantReadError)
            chunk = _CHUNK.fullmatch(record)
            if not chunk or int(chunk[1], 16) != len(chunk[2]):
                return False
            self.taken.append(tls.recv(len(record)))
            self._tap(chunk[2])

    def wrapped(self, data: bytes) -> bytes:
        return encrypted(self._client_tls, data) if self._client_tls else data


def apply(patch: Applied) -> None:
    open_lanes(patch, "start_response_stream", ChunkLane.of)
    use_lanes(patch)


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
