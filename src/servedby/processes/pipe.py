"""What the proxy and its worker say to each other.

Messages are pickled onto the worker's standard input and output. Only we hold those pipes, and
they are the one place outside memory where keys and prompts travel.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from servedby.config import Config
from servedby.core.capture import Capture
from servedby.core.datadir import DataDir
from servedby.core.steering import Directive
from servedby.processes.handover import Handle
from servedby.processes.logs import LogSettings

if TYPE_CHECKING:
    from servedby.upstream.routes import Route

HEARTBEAT_S = 2.0


@dataclass(frozen=True, slots=True, repr=False)
class Resolved:
    """Secrets as they were when the config was accepted: their files may change afterwards."""

    trusted_roots: Path
    routes: "tuple[Route, ...]"
    fallback_keys: dict[str, str | None]
    admin_token: str | None
    proxy_login: str | None
    via: str | None


@dataclass(frozen=True, slots=True, repr=False)
class Start:
    """The first message to a worker. Lists of captures and gaps follow, and this on a reload."""

    config: Config
    resolved: Resolved
    data_dir: DataDir
    logs: LogSettings
    config_file: Path
    yields_to_traffic: bool = True
    proxy_url: str | None = None
    """None inside a stock mitmproxy."""
    admin_sockets: tuple[Handle, ...] = ()
    """The admin port's listener, and the channel on which its connections are handed over."""
    restarts: int = 0
    lenders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Done:
    """The worker has dealt with this many more items. Zero is a heartbeat."""

    items: int


@dataclass(frozen=True, slots=True)
class Lender:
    """A hash of the first credentials seen at a host. The next worker must not pick another."""

    host: str
    account: str


@dataclass(frozen=True, slots=True)
class Vitals:
    """What only the proxy knows of itself, for the worker's metrics."""

    queue_bytes: int
    is_config_current: bool
    is_ready: bool
    misfit_patches: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Steer:
    """All the halts and reroutes that are now in force."""

    directives: list[Directive]


def widen(pipe: IO[bytes]) -> None:
    """Through the usual 64 kB, each megabyte wakes both processes sixteen times."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # The system may allow less.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def send(pipe: IO[bytes], *messages: object) -> None:
    for message in messages:
        if isinstance(message, list):
            _send_batch(pipe, message)
        else:
            pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Every message, until the other process closes the pipe or dies in mid-message."""
    try:
        while True:
            message = pickle.load(pipe)
            yield _with_bodies(message, pipe) if isinstance(message, _Batch) else message
    except (EOFError, pickle.UnpicklingError):
        return


class _Batch(NamedTuple):
    items: list[Any]
    body_sizes: dict[int, int]
    """By the index of their captures. These bodies follow, so that each is read in one piece."""


def _send_batch(pipe: IO[bytes], items: list[Any]) -> None:
    batch, pieces = _Batch(items.copy(), {}), []
    for index, item in enumerate(items):
        if isinstance(item, Capture) and item.request_pieces:
            batch.items[index] = replace(item, request_pieces=[])
            batch.body_sizes[index] = sum(map(len, item.request_pieces))
            pieces += item.request_pieces
    pickler = pickle.Pickler(pipe, pickle.HIGHEST_PROTOCOL)
    pickler.fast = True  # Nothing in a batch is shared, so a memo would only cost time.
    pickler.dump(batch)
    pipe.writelines(pieces)


def _with_bodies(batch: _Batch, pipe: IO[bytes]) -> list[Any]:
    for index, size_bytes in batch.body_sizes.items():
        batch.items[index].request_body = body = pipe.read(size_bytes)
        if len(body) < size_bytes:
            raise EOFError
    return batch.items
