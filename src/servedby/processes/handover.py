"""Passes sockets from the proxy to its worker: as descriptors, or on Windows by `socket.share`."""

import socket
from collections.abc import Iterator
from typing import Any

type Handle = int | bytes

_PASSES_DESCRIPTORS = hasattr(socket, "send_fds")
# What Windows shares is 628 bytes long. All messages have one length, so that they need no frame.
_MESSAGE_BYTES = 1024


def inherited(sockets: list[socket.socket]) -> list[int]:
    """The `pass_fds` of a child that is to get handles of these."""
    return [each.fileno() for each in sockets] if _PASSES_DESCRIPTORS else []


def handle_of(shared: Any, pid: int) -> Handle:
    handle: Handle = shared.fileno() if _PASSES_DESCRIPTORS else shared.share(pid)
    return handle


def adopted(handle: Handle) -> socket.socket:
    if isinstance(handle, int):
        return socket.socket(fileno=handle)
    shared: socket.socket = socket.fromshare(handle)  # type: ignore[attr-defined,unused-ignore]
    return shared


class Handover:
    """The proxy's end of the channel to one worker."""

    def __init__(self, channel: socket.socket, pid: int) -> None:
        self._channel, self._pid = channel, pid
        channel.setblocking(False)

    def give(self, connection: socket.socket) -> None:
        """Never blocks. Raises OSError if the worker has not got it."""
        if _PASSES_DESCRIPTORS:
            socket.send_fds(self._channel, [b"."], [connection.fileno()])
        else:
            shared = bytes(handle_of(connection, self._pid))
            self._channel.sendall((len(shared).to_bytes(2) + shared).ljust(_MESSAGE_BYTES))


def taken(channel: socket.socket) -> Iterator[socket.socket]:
    """In the worker: each connection that it is given, until the proxy closes the channel."""
    channel.setblocking(True)
    if _PASSES_DESCRIPTORS:
        while (message := socket.recv_fds(channel, 1, 1))[0]:
            yield from map(adopted, message[1])
    else:
        with channel.makefile("rb") as messages:
            while shared := messages.read(_MESSAGE_BYTES):
                yield adopted(shared[2 : 2 + int.from_bytes(shared[:2])])
