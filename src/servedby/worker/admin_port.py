"""Serves the connections that the proxy accepts at the admin port and hands over."""

import asyncio
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

from servedby.core.limits import FROZEN_AFTER_S
from servedby.processes.handover import Handle, adopted, taken

_POLL_S = 0.5
_STAND_IN_POLL_S = 0.02


async def serve_admin_port(
    protocol: Callable[[], asyncio.BaseProtocol],
    handles: tuple[Handle, ...],
    proxy_silent_s: Callable[[], float],
) -> None:
    if not handles:
        return
    loop, (listener, channel) = asyncio.get_running_loop(), map(adopted, handles)
    listener.setblocking(False)

    async def serve(connection: socket.socket) -> None:
        with suppress(OSError):
            await loop.connect_accepted_socket(protocol, connection)

    def take() -> None:
        with suppress(OSError):
            for connection in taken(channel):
                asyncio.run_coroutine_threadsafe(serve(connection), loop)

    threading.Thread(target=take, daemon=True).start()
    while True:
        # Asked twice, since the silence may have been a pause of our own.
        was_silent = proxy_silent_s() > FROZEN_AFTER_S
        await asyncio.sleep(max(FROZEN_AFTER_S - proxy_silent_s(), _POLL_S))
        # The proxy's whole process stands still, so we accept in its place, to be able to say so.
        while was_silent and proxy_silent_s() > FROZEN_AFTER_S:
            try:
                await serve(listener.accept()[0])
            except OSError:
                await asyncio.sleep(_STAND_IN_POLL_S)
