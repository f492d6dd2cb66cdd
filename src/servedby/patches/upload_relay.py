"""A short way for the middle of a large request whose length is stated.

mitmproxy copies each piece four times on its way from the client's TLS to the upstream's. Here it
goes straight across. The last byte is left unread, so that mitmproxy itself ends the request.
"""

from typing import Any

from mitmproxy.proxy.layers.tls import ClientTLSLayer, ServerTLSLayer
from OpenSSL import SSL

from servedby.patches.lanes import MAX_RECORD_BYTES, Lane, encrypted, open_lanes
from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import ANSWER, rehearsal


class UploadLane(Lane):
    def __init__(
        self, patch: Applied, stream: Any, parser: Any, client_tls: Any, server_tls: Any
    ) -> None:
        super().__init__(patch, client_tls, stream.context.server)
        self._stream, self._parser, self._body = stream, parser, parser.body_reader
        self._server_tls = server_tls
        self._layers = [*stream.context.layers, parser, server_tls, server_tls.child_layer]

    @classmethod
    def of(cls, patch: Applied, stream: Any) -> Lane | None:
        """Only with TLS on both sides, and through no other proxy."""
        context, (*above, http_layer, _) = stream.context, stream.context.layers
        server_tls = http_layer.connections.get(context.server)
        client_tls = [each for each in above if isinstance(each, ClientTLSLayer)]
        is_plain_case = (
            callable(stream.flow.request.stream)
            and "content-length" in stream.flow.request.headers
            and "transfer-encoding" not in stream.flow.request.headers
            and isinstance(server_tls, ServerTLSLayer)
            and not context.server.via  # That TLS may be the other proxy's.
            # Earlier versions can renegotiate, which needs an answer from us.
            and context.client.tls_version == "TLSv1.3"
            and len(client_tls) == 1
        )
        parser = http_layer.connections[context.client]
        return cls(patch, stream, parser, client_tls[0], server_tls) if is_plain_case else None

    @property
    def is_clear(self) -> bool:
        """Only while the upstream has said nothing."""
        stream, parser = self._stream, self._parser
        return bool(
            vars(stream)  # A finished exchange has been emptied.
            and stream.client_state == stream.state_stream_request_body
            and stream.server_state == stream.state_wait_for_response_headers
            and parser.state == parser.read_body
            and parser.body_reader is self._body
            and not parser.buf
            and not any(each._paused for each in self._layers)
        )

    def take(self) -> bool:
        while (most := self._body._remaining - 1) > 0:
            try:
                self.taken.append(self.source_tls.tls.recv(min(most, MAX_RECORD_BYTES)))
            except SSL.Error as error:
                return isinstance(error, SSL.WantReadError)
            self._body._remaining -= len(self.taken[-1])
        return False

    def wrapped(self, data: bytes) -> bytes:
        return encrypted(self._server_tls, self._stream.flow.request.stream(data))


def apply(patch: Applied) -> None:
    open_lanes(patch, "start_request_stream", UploadLane.of)


async def check() -> None:
    pieces: list[bytes] = []

    def copy(data: bytes) -> bytes:
        pieces.append(data)
        return data

    head = b"POST / HTTP/1.1\r\nHost: upstream\r\nContent-Length: 6\r\n\r\n"
    async with rehearsal(
        has_tls=True, requestheaders=lambda flow: setattr(flow.request, "stream", copy)
    ) as played:
        for piece in (head, b"ab", b"cdef"):
            await played.app.send(piece)
        require(played.upstream.take() == head + b"abcdef", "a request was changed")
        require(pieces == [b"ab", b"cde", b"f", b""], "a request did not take the short way")
        await played.upstream.send(ANSWER)
        require(played.app.take() == ANSWER, "an answer did not pass")
