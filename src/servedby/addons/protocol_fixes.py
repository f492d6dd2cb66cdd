"""Fixes where mitmproxy would leave a client waiting for ever, garble a message, or show a key.

Each reaches into its internals. Tests through the real proxy guard them.
"""

import re
from functools import cache
from typing import Any

import h11
from mitmproxy.proxy.layers.http import _http1
from mitmproxy.proxy.layers.websocket import WebsocketLayer, WebSocketMessageInjected

_QUOTATION = re.compile(r""":? (bytearray\()?b?['"].*""", re.DOTALL)
# 101 is final: it switches protocols.
_INTERIM_HEAD = re.compile(rb"HTTP/1\.\d 1(?!01)\d\d.*?\r?\n\r?\n", re.DOTALL)


@cache
def fix_http1() -> None:
    read_headers, make_body_reader = _http1.Http1Client.read_headers, _http1.make_body_reader

    def skipping_interim_responses(client: _http1.Http1Client, event: Any) -> Any:
        """mitmproxy takes a 100, 102 or 103 for the answer, and drops the real one."""
        while interim := _INTERIM_HEAD.match(bytes(client.buf)):
            client.buf.maybe_extract_at_most(interim.end())
        return read_headers(client, event)

    def dropping_trailers(expected_size: int | None) -> Any:
        """mitmproxy raises on trailers, and never ends the message."""
        reader = make_body_reader(expected_size)
        return _WithoutTrailers(reader) if expected_size is None else reader

    def without_quotes(status_code: int, message: str = "") -> bytes:
        """mitmproxy's error pages quote what was on the wire, and apps log them."""
        return make_error_response(status_code, _QUOTATION.sub("", message))

    make_error_response = _http1.make_error_response
    _http1.make_error_response = without_quotes
    _http1.Http1Client.read_headers = skipping_interim_responses  # type: ignore[assignment,method-assign]
    _http1.make_body_reader = dropping_trailers


@cache
def fix_websockets() -> None:
    relay_messages = WebsocketLayer.relay_messages

    def relay(layer: WebsocketLayer, event: Any) -> Any:
        is_injected = isinstance(event, WebSocketMessageInjected)
        return (on_its_own if is_injected else relay_messages)(layer, event)

    def on_its_own(layer: WebsocketLayer, event: Any) -> Any:
        """mitmproxy would append an injected message to one that has half arrived."""
        source = layer.client_ws if event.message.from_client else layer.server_ws
        half, source.frame_buf = source.frame_buf, [b""]
        yield from relay_messages(layer, event)
        source.frame_buf = half

    WebsocketLayer.relay_messages = relay  # type: ignore[method-assign]


class _WithoutTrailers:
    def __init__(self, reader: Any) -> None:
        self.chunked, self.read_eof = reader, reader.read_eof

    def __call__(self, buffer: Any) -> Any:
        event = self.chunked(buffer)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event
