"""Drops trailers. mitmproxy raises on them, and never ends the message."""

from typing import Any

import h11
from mitmproxy.proxy.layers.http import _http1

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import CHUNKED_HEAD, rehearsal


class _WithoutTrailers:
    def __init__(self, reader: Any) -> None:
        self.chunked, self.read_eof = reader, reader.read_eof

    def __call__(self, buffer: Any) -> Any:
        event = self.chunked(buffer)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event


def apply(patch: Applied) -> None:
    make_body_reader = _http1.make_body_reader

    def dropping_trailers(expected_size: int | None) -> Any:
        reader = make_body_reader(expected_size)
        if expected_size is None:
            with patch:
                return _WithoutTrailers(reader)
        return reader

    patch.replace(_http1, "make_body_reader", dropping_trailers)


async def check() -> None:
    begun = CHUNKED_HEAD + b"1\r\na\r\n0\r\n"
    async with rehearsal() as played:
        received = await played.exchange(answer=begun + b"Trailer: 1\r\n\r\n")
        require(received == begun + b"\r\n", "an answer with trailers did not end")
