"""The limit on open files. Each request in flight takes two, and macOS starts a shell with 256."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

if sys.platform != "win32":
    import resource

# macOS calls its hard limit unlimited, yet refuses more than kern.maxfilesperproc, or OPEN_MAX.
_TRIED = (2**20, 2**16, 24_576, 10_240, 4096)
_users_own: list[int] = []


def limit() -> int:
    if sys.platform == "win32":
        return sys.maxsize
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return sys.maxsize if soft == resource.RLIM_INFINITY else soft


def raise_limit() -> None:
    if sys.platform == "win32":
        return
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _TRIED:
        if (wanted := wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)) <= limit():
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
            _users_own.append(soft)
            return


@contextmanager
def users_own_limit() -> Iterator[None]:
    """For starting their program: one that uses `select` breaks on a descriptor above 1,023."""
    if sys.platform == "win32" or not _users_own:
        yield
        return
    ours = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (_users_own[0], ours[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, ours)
