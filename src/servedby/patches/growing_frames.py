"""mitmproxy adds each read to a WebSocket frame's bytes, which copies all that came before."""

from typing import Any

from mitmproxy.proxy.layers.websocket import WebsocketConnection

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal


class _GrowingFrames(list[bytearray]):
    def append(self, frame: bytes | bytearray) -> None:
        super().append(bytearray(frame))


class _FrameBuffer:
    """It has no `__get__`, so reading finds the connection's own attribute, as it would without."""

    def __set__(self, connection: Any, frames: list[bytes]) -> None:
        vars(connection)["frame_buf"] = _GrowingFrames(map(bytearray, frames))


def apply(patch: Applied) -> None:
    patch.add(WebsocketConnection, "frame_buf", _FrameBuffer())


async def check() -> None:
    async with rehearsal() as played:
        await played.open_websocket()
        await played.upstream.send(b"\x02\x01a\x80\x02b")
        layer: Any = next(iter(played.http.streams.values())).child_layer
        frames = layer.server_ws.frame_buf
        await played.upstream.send(b"c")
        require(isinstance(frames[-1], bytearray), "a frame did not grow in place")
        require(played.app.take() == b"\x02\x01a\x80\x02bc", "a message was changed")
