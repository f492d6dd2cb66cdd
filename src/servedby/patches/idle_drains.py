"""After each read, mitmproxy takes a lock and drains every writer. Nearly always, all are empty."""

from types import SimpleNamespace
from typing import Any

from mitmproxy.proxy.server import ConnectionHandler

from servedby.patches.patch import Applied, require
from servedby.patches.rehearsal import rehearsal


def apply(patch: Applied) -> None:
    drain_writers: Any = ConnectionHandler.drain_writers

    async def if_any_is_behind(handler: ConnectionHandler) -> None:
        with patch:
            writers = [each.writer for each in handler.transports.values() if each.writer]
            if all(map(is_idle, writers)):
                return
        await drain_writers(handler)

    patch.replace(ConnectionHandler, "drain_writers", if_any_is_behind)


def is_idle(writer: Any) -> bool:
    """Draining is also how mitmproxy learns that a connection is lost."""
    transport = getattr(writer, "transport", None)
    return bool(transport and not transport.is_closing() and not transport.get_write_buffer_size())


async def check() -> None:
    drained: list[int] = []
    waiting_bytes = 0

    async def drain() -> None:
        drained.append(waiting_bytes)

    async with rehearsal() as played:
        played.app.drain = drain
        played.app.transport = SimpleNamespace(
            is_closing=bool, get_write_buffer_size=lambda: waiting_bytes
        )
        await played.app.send(b"G")
        waiting_bytes = 1
        await played.app.send(b"E")
        require(drained == [1], "a writer was drained in vain, or not at all")
