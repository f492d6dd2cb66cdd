"""mitmproxy would append an injected WebSocket message to one that has half arrived."""

from typing import Any

from mitmproxy.proxy.layers.websocket import WebsocketLayer, WebSocketMessageInjected
from mitmproxy.websocket import WebSocketMessage

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal, settle

_TEXT = 1


def apply(patch: Applied) -> None:
    relay_messages = WebsocketLayer.relay_messages

    def relay(layer: WebsocketLayer, event: Any) -> Any:
        if isinstance(event, WebSocketMessageInjected):
            with patch:
                source = layer.client_ws if event.message.from_client else layer.server_ws
                half, source.frame_buf = source.frame_buf, [b""]
                return then_put_back(relay_messages(layer, event), source, half)
        return relay_messages(layer, event)

    def then_put_back(relaying: Any, source: Any, half: list[bytes]) -> Any:
        yield from relaying
        source.frame_buf = half

    patch.replace(WebsocketLayer, "relay_messages", relay)


async def check() -> None:
    flows: list[Any] = []
    async with rehearsal(websocket_start=flows.append) as played:
        await played.open_websocket()
        await played.upstream.send(b"\x81\x04ha")
        for from_client in (False, True):
            message = WebSocketMessage(_TEXT, from_client, b"ours")
            await played.server_event(WebSocketMessageInjected(flows[0], message))
            await settle()
        await played.upstream.send(b"lf")
        require(played.app.take() == b"\x81\x04ours\x81\x04half", "two messages were mixed")
