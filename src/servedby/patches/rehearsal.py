"""One client and its upstream, played in memory through mitmproxy's real handler and layers.

It uses no socket and no clock, so a busy machine cannot make a check fail.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any

from mitmproxy.addonmanager import AddonManager, Loader
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.connection import ConnectionState
from mitmproxy.options import Options
from mitmproxy.proxy import events, layers, server
from mitmproxy.proxy.layers.http import HTTPMode
from mitmproxy.proxy.mode_specs import ProxyMode
from OpenSSL import SSL

from servedby.patches.patch import require
from servedby.patches.throwaway_tls import decrypted, tls_end, to_send

REQUEST = b"POST / HTTP/1.1\r\nHost: upstream\r\nContent-Length: 2\r\n\r\n{}"
ANSWER = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
CHUNKED_HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
_UPGRADE = b"Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\r\n"
_ADDRESS = ("127.0.0.1", 9)  # Nothing connects to it.
# Turns of the loop. A request with its handshake takes about eight.
_TURNS = 24


async def settle() -> None:
    for _ in range(_TURNS):
        await asyncio.sleep(0)


class Peer:
    """The far end of a connection. To mitmproxy, it is the stream's writer."""

    def __init__(self, tls: SSL.Connection | None) -> None:
        self.reader, self._tls = asyncio.StreamReader(), tls
        self.is_closed, self._received = False, b""
        self._decrypt()

    async def send(self, data: bytes) -> None:
        self.send_at_once(data)
        await settle()

    def send_at_once(self, data: bytes) -> None:
        if self._tls:
            self._tls.sendall(data)
            self._decrypt()
        else:
            self.reader.feed_data(data)

    async def hang_up(self) -> None:
        self.reader.feed_eof()
        await settle()

    def take(self) -> bytes:
        """What has arrived since the last time."""
        received, self._received = self._received, b""
        return received

    def write(self, data: bytes) -> None:
        if not self._tls:
            self._received += data
        elif data:
            self._tls.bio_write(data)
            self._decrypt()

    def _decrypt(self) -> None:
        if self._tls:
            self._received += decrypted(self._tls)
            if reply := to_send(self._tls):
                self.reader.feed_data(reply)

    def close(self) -> None:
        self.is_closed = True

    def is_closing(self) -> bool:
        return self.is_closed

    async def drain(self) -> None:
        pass

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return _ADDRESS if name in ("peername", "sockname") else default


class Rehearsal(server.LiveConnectionHandler):
    def __init__(self, has_tls: bool, hooks: dict[str, Callable[[Any], object]]) -> None:
        app: Any = Peer(tls_end(is_server=False) if has_tls else None)
        self.app = app
        self.upstream: Any = None
        """The latest."""
        self.has_crashed, self._has_tls, self._hooks = False, has_tls, hooks
        super().__init__(app.reader, app, options(), ProxyMode.parse("regular"))
        context = self.layer.context
        context.server.address = _ADDRESS
        if has_tls:
            self.layer = outer = layers.ServerTLSLayer(context)
            outer.child_layer = inner = layers.ClientTLSLayer(context)
            inner.child_layer = self.http = layers.HttpLayer(context, HTTPMode.transparent)
        else:
            self.layer = self.http = layers.HttpLayer(context, HTTPMode.transparent)

    async def handle_hook(self, hook: Any) -> None:
        if hook.name in ("tls_start_client", "tls_start_server"):
            hook.args()[0].ssl_conn = tls_end(is_server=hook.name == "tls_start_client")
        elif hook.name in self._hooks:
            self._hooks[hook.name](*hook.args())

    async def open_connection(self, command: Any) -> None:
        self.upstream = peer = Peer(tls_end(is_server=True) if self._has_tls else None)
        command.connection.state = ConnectionState.OPEN
        self.transports[command.connection] = server.ConnectionIO(
            asyncio.current_task(), peer.reader, self.upstream
        )
        await self.server_event(events.OpenConnectionCompleted(command, None))
        await self.handle_connection(command.connection)

    def log(self, message: str, level: int = logging.INFO, exc_info: Any = None) -> None:
        self.has_crashed |= level >= logging.ERROR

    async def exchange(self, request: bytes = REQUEST, answer: bytes = ANSWER) -> bytes:
        """What the client receives."""
        await self.app.send(request)
        require(self.upstream and self.upstream.take(), "a request did not pass")
        await self.upstream.send(answer)
        return bytes(self.app.take())

    async def open_websocket(self) -> None:
        await self.exchange(
            b"GET / HTTP/1.1\r\nHost: upstream\r\n" + _UPGRADE, b"HTTP/1.1 101 OK\r\n" + _UPGRADE
        )


@asynccontextmanager
async def rehearsal(
    *, has_tls: bool = False, **hooks: Callable[[Any], object]
) -> AsyncIterator[Rehearsal]:
    """`hooks` are mitmproxy's, by name."""
    played = Rehearsal(has_tls, hooks)
    serving = asyncio.create_task(played.handle_client())
    await settle()
    try:
        yield played
    finally:
        await played.app.hang_up()
        serving.cancel()
    require(not played.has_crashed, "mitmproxy crashed with it")


@cache
def options() -> Options:
    made = Options(http2=False)
    Proxyserver().load(Loader(SimpleNamespace(options=made)))
    made.update(connection_strategy="lazy")
    return made


def manager_of(addon: object) -> Any:
    commands = SimpleNamespace(collect_commands=lambda _: None)
    manager: Any = AddonManager(SimpleNamespace(options=Options(), commands=commands))
    manager.add(addon)
    return manager
