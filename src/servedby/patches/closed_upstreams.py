"""A client's connection would keep every upstream connection that it has outlived."""

from typing import Any

from mitmproxy.connection import ConnectionState
from mitmproxy.proxy.layers.http import HttpLayer

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal

_CLOSED = "servedby_closed"


def apply(patch: Applied) -> None:
    get_connection = HttpLayer.get_connection

    def and_forget(layer: HttpLayer, event: Any, **options: Any) -> Any:
        with patch:
            # One request later, when none of its events can still be on the way.
            for connection in vars(layer).get(_CLOSED, ()):
                del layer.connections[connection]
            vars(layer)[_CLOSED] = [
                each
                for each in layer.connections
                if each.state is ConnectionState.CLOSED and each is not layer.context.client
            ]
        return get_connection(layer, event, **options)

    patch.replace(HttpLayer, "get_connection", and_forget)


async def check() -> None:
    async with rehearsal() as played:
        for _ in range(3):
            require(await played.exchange(), "an answer did not pass")
            await played.upstream.hang_up()
        # The client's, the last one, and the one before.
        require(len(played.http.connections) == 3, "a closed connection was kept")
