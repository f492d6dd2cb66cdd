"""Keeps the proxy's clients out of its admin port, which takes loopback for its owner."""

import asyncio
import socket
from contextlib import suppress

from mitmproxy.proxy.server_hooks import ServerConnectionHookData

_REFUSAL = "servedby's admin port is not reached through its proxy. Connect to it directly."


class OwnPorts:
    def __init__(self, admin_port: int) -> None:
        self._admin_port = admin_port

    async def server_connect(self, data: ServerConnectionHookData) -> None:
        if not data.server.address or data.server.address[1] != self._admin_port:
            return
        with suppress(OSError, UnicodeError):
            found = await asyncio.get_running_loop().getaddrinfo(*data.server.address[:2])
            if any(_is_local(str(address[0])) for *_, address in found):
                data.server.error = _REFUSAL

    async def server_connected(self, data: ServerConnectionHookData) -> None:
        """A name may resolve differently the second time. Nothing is sent until this returns."""
        peer = data.server.peername
        if peer and peer[1] == self._admin_port and _is_local(peer[0]):
            await asyncio.Event().wait()


def _is_local(host: str) -> bool:
    host = host.removeprefix("::ffff:")
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as trial:
            trial.bind((host, 0))
    except OSError:
        return False
    return True
