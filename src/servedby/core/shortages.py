"""Tells a resource of ours that has run out from a fault of the upstream's."""

import errno
import os
import re
import socket
from enum import StrEnum

SHORTAGE = "servedby shortage"
"""The key of a `Shortage` in a flow's metadata."""

_ERROR_NUMBER = re.compile(r"\[(?:Errno|WinError) (-?\d+)\]")


class Shortage(StrEnum):
    FILES = "files"
    MEMORY = "memory"
    THREADS = "threads"
    PORTS = "ports"
    DISK = "disk"

    @property
    def explanation(self) -> str:
        """Not a phrase, since the catalogue is in files that we may be unable to open."""
        what, remedy = _WORDS[self]
        return f"servedby has run out of {what}. This is no fault of the provider. {remedy}"


_WORDS = {
    Shortage.FILES: (
        "file descriptors",
        "Raise its hard limit (ulimit -Hn, or LimitNOFILE under systemd), and restart it.",
    ),
    Shortage.MEMORY: ("memory", "Give it more, or lower max_in_flight_mb and max_queue_mb."),
    Shortage.THREADS: (
        "threads or processes",
        "Raise its limit (ulimit -u, or TasksMax under systemd), and restart it.",
    ),
    Shortage.PORTS: (
        "local ports",
        "Have apps reuse their connections, or widen the range of ports on its machine.",
    ),
    Shortage.DISK: ("disk space", "Free some on the disk of its data folder."),
}
_BY_NUMBER = {
    errno.EMFILE: Shortage.FILES,
    errno.ENFILE: Shortage.FILES,
    errno.ENOMEM: Shortage.MEMORY,
    errno.ENOBUFS: Shortage.MEMORY,
    socket.EAI_MEMORY: Shortage.MEMORY,
    errno.EAGAIN: Shortage.THREADS,
    errno.EADDRNOTAVAIL: Shortage.PORTS,
    errno.EADDRINUSE: Shortage.PORTS,
    errno.ENOSPC: Shortage.DISK,
    errno.EDQUOT: Shortage.DISK,
}


def shortage_behind(error: BaseException) -> Shortage | None:
    if isinstance(error, MemoryError):
        return Shortage.MEMORY
    if isinstance(error, RuntimeError) and "start new thread" in str(error):
        return Shortage.THREADS
    return _BY_NUMBER.get(error.errno or 0) if isinstance(error, OSError) else None


def shortage_in(message: str) -> Shortage | None:
    """Of a failed connection, for which mitmproxy keeps only the text.

    It has an error for each address tried. If one of them got as far as the network, the fault is
    not ours: a machine without IPv6 says of such an address what it says when it has no port.
    """
    if said := next((each for each in Shortage if each.explanation in message), None):
        return said
    found = [_BY_NUMBER.get(int(number)) for number in _ERROR_NUMBER.findall(message)]
    return found[-1] if found and all(found) else None


def shortage_now() -> Shortage | None:
    """A resolver or TLS library that cannot open a file gives some other reason, so try one."""
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return shortage_behind(error)
    return None
