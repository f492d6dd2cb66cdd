"""A TLS connection's buffer never shrinks, and would stay as large as its largest request."""

from typing import Any

from mitmproxy.proxy.layers.tls import TLSLayer

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal

# Encrypted, it must still fit the 65,535 bytes that mitmproxy writes at once.
SLICE_BYTES = 2**16 - 256


def apply(patch: Applied) -> None:
    send_data, receive_data = TLSLayer.send_data, TLSLayer.receive_data

    def in_slices(layer: TLSLayer, data: bytes) -> Any:
        for start in range(0, len(data) or 1, SLICE_BYTES):
            yield from send_data(layer, data[start : start + SLICE_BYTES])

    def from_slices(layer: TLSLayer, data: bytes) -> Any:
        for start in range(0, len(data) or 1, SLICE_BYTES):
            yield from receive_data(layer, data[start : start + SLICE_BYTES])

    patch.replace(TLSLayer, "send_data", in_slices)
    patch.replace(TLSLayer, "receive_data", from_slices)


async def check() -> None:
    size = SLICE_BYTES + 1
    answer = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + b"x" * size
    async with rehearsal(has_tls=True) as played:
        require(await played.exchange(answer=answer) == answer, "a large answer was changed")
