"""Closes what is still open when mitmproxy ends. Each would log an error when the loop does."""

from typing import Any

from mitmproxy.addons.proxyserver import Proxyserver

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal, settle


def apply(patch: Applied) -> None:
    async def done(server: Proxyserver) -> None:
        with patch:
            for handler in list(server.connections.values()):
                await handler.on_timeout()
        await settle()

    patch.add(Proxyserver, "done", done)


async def check() -> None:
    server: Any = Proxyserver()
    async with rehearsal() as played:
        with server.register_connection("rehearsal", played):
            await server.done()
        require(played.app.is_closed, "an idle connection stayed open")
