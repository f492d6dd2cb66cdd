"""Owns up when the proxy runs out of something, so that no provider is blamed for it."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

from mitmproxy import connection, http, tls
from mitmproxy.proxy.server_hooks import ServerConnectionHookData

from servedby.addons.sink import ALL_HOSTS, Sink
from servedby.addons.valves import Valve, Valves
from servedby.core.shortages import SHORTAGE, Shortage, shortage_in, shortage_now
from servedby.core.urls import Address
from servedby.core.words import GapReason

log = logging.getLogger(__name__)

# For the worker's pipes, DNS, certificates, and the clients that are being turned away.
_SPARE_FILES = 48
_MAX_LINGERING = 8
_LINGER_S = 1.0
_LOOK_EVERY_S = 1.0
_LOG_EVERY_S = 60.0
# What the upstream itself did, which a shortage at the same moment does not excuse.
_UPSTREAMS_OWN = ("Connect call failed", "refused", "timed out", "unreachable", "cancelled")


class Shortages:
    """It comes after the valves, and before the observer."""

    def __init__(self, sink: Sink, valves: Valves, max_files: Callable[[], int]) -> None:
        self._sink, self._valves, self._max_files = sink, valves, max_files
        self._clients: set[str] = set()
        self._lingering = 0
        self._short_at_start: WeakKeyDictionary[object, Shortage] = WeakKeyDictionary()
        self._failed: WeakKeyDictionary[connection.Client, Shortage] = WeakKeyDictionary()
        self._logged_at: dict[Shortage, float] = {}

    def client_connected(self, client: connection.Client) -> Awaitable[None] | None:
        """Each needs a second descriptor for its upstream. To let all in would fail them all."""
        if client.error or 2 * len(self._clients) + _SPARE_FILES < self._max_files():
            self._clients.add(client.id)
            return None
        self._note(Shortage.FILES, ALL_HOSTS)
        client.error = Shortage.FILES.explanation
        valve = self._valves.of(client)
        return self._turn_away(valve) if valve else None

    def client_disconnected(self, client: connection.Client) -> None:
        self._clients.discard(client.id)

    async def _turn_away(self, valve: Valve) -> None:
        valve.writer.write(_refusal(Shortage.FILES))
        if self._lingering >= _MAX_LINGERING:
            return
        # To close with its request unread resets the connection, which may lose the answer.
        self._lingering += 1
        try:
            with suppress(OSError):
                async with asyncio.timeout(_LINGER_S):
                    while await valve.read(2**16):
                        pass
        finally:
            self._lingering -= 1

    def server_connect(self, data: ServerConnectionHookData) -> None:
        """mitmproxy puts this error on its page for the client."""
        if not data.server.error and (shortage := shortage_now()):
            data.server.error = shortage.explanation

    def server_connect_error(self, data: ServerConnectionHookData) -> None:
        """At once, since a descriptor may be free again by the time that the flow fails."""
        message = data.server.error or ""
        shortage = shortage_in(message)
        if not shortage and not any(each in message for each in _UPSTREAMS_OWN):
            shortage = shortage_now()
        if shortage:
            self._fail(data.client, data.server, shortage)

    def tls_start_server(self, data: tls.TlsData) -> None:
        """The first connection to load the trusted roots needs one more descriptor."""
        if shortage := shortage_now():
            self._short_at_start[data.conn] = shortage

    def tls_failed_server(self, data: tls.TlsData) -> None:
        shortage = self._short_at_start.get(data.conn)
        if shortage and not (data.conn.error or "").startswith("Certificate verify failed"):
            self._fail(data.context.client, data.context.server, shortage)

    def error(self, flow: http.HTTPFlow) -> None:
        if shortage := self._failed.pop(flow.client_conn, None):
            flow.metadata[SHORTAGE] = shortage

    def _fail(self, client: connection.Client, to: connection.Server, shortage: Shortage) -> None:
        self._failed[client] = shortage
        self._note(shortage, Address(*to.address[:2]).label if to.address else ALL_HOSTS)

    async def watch(self) -> None:
        """With no descriptor left, the event loop drops or delays clients, and tells nobody."""
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            if shortage := shortage_now():
                self._note(shortage, ALL_HOSTS)

    def _note(self, shortage: Shortage, host: str) -> None:
        self._sink.note_gap(GapReason.OUT_OF_RESOURCES, host)
        now = time.monotonic()
        if now - self._logged_at.get(shortage, -_LOG_EVERY_S) >= _LOG_EVERY_S:
            self._logged_at[shortage] = now
            log.error("%s", shortage.explanation)


def _refusal(shortage: Shortage) -> bytes:
    """Of the answer to a CONNECT, most clients show only the first line."""
    error = {"message": shortage.explanation, "type": "server_error"}
    body = json.dumps({"error": error | {"code": f"servedby_out_of_{shortage}"}})
    return (
        f"HTTP/1.1 503 {shortage.explanation.partition('.')[0]}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n"
        f"retry-after: 1\r\nconnection: close\r\n\r\n{body}"
    ).encode()
