"""Keeps the proxy's clients out of its admin port, which takes loopback for its owner."""

import asyncio
import socket
from collections.abc import Awaitable
from contextlib import suppress

from mitmproxy import http
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

_REFUSAL = "servedby's admin port is not reached through its proxy. Connect to it directly.\n"


class OwnPorts:
    def __init__(self, admin_port: int) -> None:
        self._admin_port = admin_port

    def requestheaders(self, flow: http.HTTPFlow) -> Awaitable[None] | None:
        """By the request, since the connection may be to a further proxy on this machine."""
        return _refuse_if_local(flow) if flow.request.port == self._admin_port else None

    http_connect = requestheaders

    async def server_connected(self, data: ServerConnectionHookData) -> None:
        """A name may resolve differently the second time. Nothing is sent until this returns."""
        peer = data.server.peername
        if peer and peer[1] == self._admin_port and _is_local(peer[0]):
            await asyncio.Event().wait()


async def _refuse_if_local(flow: http.HTTPFlow) -> None:
    with suppress(OSError, UnicodeError):
        found = await asyncio.get_running_loop().getaddrinfo(flow.request.host, flow.request.port)
        if any(_is_local(str(address[0])) for *_, address in found):
            flow.response = flow.response or http.Response.make(403, _REFUSAL)


def _is_local(host: str) -> bool:
    """Whether a packet to it would come from itself. Connecting over UDP sends none."""
    host = host.removeprefix("::ffff:")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as trial:
        trial.connect((host, 9))
        return trial.getsockname()[0] in (host, "127.0.0.1", "::1")
    return False
