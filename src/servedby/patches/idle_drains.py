"""After each read, mitmproxy takes a lock and drains every writer. Nearly always, all are empty."""

from types import SimpleNamespace
from typing import Any

from mitmproxy.proxy.server import ConnectionHandler, ConnectionIO

from servedby.patches.patch import Applied


def apply(patch: Applied) -> None:
    drain_writers = ConnectionHandler.drain_writers

    async def if_any_is_behind(handler: ConnectionHandler) -> None:
        for each in handler.transports.values():
            if each.writer and not _is_idle(getattr(each.writer, "transport", None)):
                return await drain_writers(handler)  # type: ignore[no-untyped-call, no-any-return]
        return None

    patch.replace(ConnectionHandler, "drain_writers", if_any_is_behind)


def _is_idle(transport: Any) -> bool:
    """Draining is also how mitmproxy learns that a connection is lost."""
    return bool(transport and not transport.is_closing() and not transport.get_write_buffer_size())


async def check() -> None:
    idle = SimpleNamespace(is_closing=bool, get_write_buffer_size=int)
    writer: Any = SimpleNamespace(transport=idle)
    # mitmproxy's own way would miss the lock.
    handler: Any = SimpleNamespace(transports={None: ConnectionIO(writer=writer)})
    await ConnectionHandler.drain_writers(handler)
