"""What the proxy and its worker say to each other.

Messages are pickled onto the worker's standard input and output. Only we hold those pipes, and
they are the one place outside memory where keys and prompts travel.
"""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from servedby.config import Config
from servedby.core.datadir import DataDir
from servedby.core.steering import Directive
from servedby.proxy.logs import LogSettings
from servedby.upstream.routes import Route

HEARTBEAT_S = 2.0


@dataclass(frozen=True, slots=True, repr=False)
class Start:
    """The first message to a worker. Captures and gaps follow, and another of these on a reload."""

    config: Config
    data_dir: DataDir
    trusted_roots: Path
    logs: LogSettings
    admin_fd: int | None
    # Secrets as they were when the config was accepted: their files may have changed since.
    routes: tuple[Route, ...] = ()
    admin_token: str | None = None
    via: str | None = None
    restarts: int = 0
    lenders: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Draining:
    """The proxy has stopped accepting connections."""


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


@dataclass(frozen=True, slots=True)
class Steer:
    """All the halts and reroutes that are now in force."""

    directives: list[Directive]


def send(pipe: IO[bytes], *messages: object) -> None:
    for message in messages:
        pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Every message, until the other process closes the pipe or dies in mid-message."""
    try:
        while True:
            yield pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return
