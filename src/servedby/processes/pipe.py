"""What the proxy and its worker say to each other.

Messages are pickled onto the worker's standard input and output. Only we hold those pipes, and
they are the one place outside memory where keys and prompts travel.
"""

import pickle
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from servedby.config import Config
from servedby.core.capture import Capture, Gap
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


class Packed(NamedTuple):
    """A capture in a backlog. As small objects, many would keep a peak's memory for good."""

    pickled: bytes

    @classmethod
    def of(cls, capture: Capture) -> "Packed":
        return cls(pickle.dumps(capture, pickle.HIGHEST_PROTOCOL))

    def __repr__(self) -> str:
        return "Packed()"  # It holds secrets.


type Item = Capture | Packed | Gap


def unpacked(item: Item) -> Capture | Gap:
    whole: Capture | Gap = pickle.loads(item.pickled) if isinstance(item, Packed) else item
    if isinstance(whole, Capture) and whole.arrivals:
        whole.chunks, whole.arrivals = whole.arrivals.chunks(), None
    return whole


def widen(pipe: IO[bytes]) -> None:
    """Through the usual 64 kB, each megabyte wakes both processes sixteen times."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # The system may allow less.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


class _Batch(NamedTuple):
    items: list[Any]
    bodies: dict[int, list[int]]
    """For the index of a capture, the ids of its request's blocks."""
    new_sizes: dict[int, int]
    """For each id that the worker lacks. These blocks follow."""
    spent: list[int]
    """The ids to forget afterwards."""


class Batches:
    """Sends captures and gaps to one worker, and each block of a request only once."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._sent: dict[int, bytes] = {}
        """By `id`, which nothing else can take while a block is held here."""

    def send(self, items: Sequence[Item], kept: Iterable[bytes]) -> None:
        """The worker keeps a block for as long as it is among the `kept`."""
        bare, bodies, new = list(items), {}, dict[int, bytes]()
        for index, item in enumerate(items):
            if isinstance(item, Capture) and (blocks := item.request_blocks):
                bare[index], bodies[index] = replace(item, request_blocks=[]), [*map(id, blocks)]
                new |= {id(block): block for block in blocks if id(block) not in self._sent}
        self._sent |= new
        spent = list(self._sent.keys() - map(id, kept))
        if not (items or spent):
            return
        pickler = pickle.Pickler(self._pipe, pickle.HIGHEST_PROTOCOL)
        pickler.fast = True  # Nothing in a batch is shared, so a memo would only cost time.
        pickler.dump(_Batch(bare, bodies, {key: len(new[key]) for key in new}, spent))
        self._pipe.writelines(new.values())
        self._pipe.flush()
        for key in spent:
            del self._sent[key]


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """Every message, until the other process closes the pipe or dies in mid-message."""
    blocks: dict[int, bytes] = {}
    try:
        while True:
            if not isinstance(message := pickle.load(pipe), _Batch):
                yield message
            elif items := _with_blocks(message, blocks, pipe):
                yield items
    except (EOFError, pickle.UnpicklingError):
        return


def _with_blocks(batch: _Batch, blocks: dict[int, bytes], pipe: IO[bytes]) -> list[Any]:
    for key, size_bytes in batch.new_sizes.items():
        blocks[key] = pipe.read(size_bytes)
        if len(blocks[key]) < size_bytes:
            raise EOFError
    for index, keys in batch.bodies.items():
        batch.items[index].request_blocks = [blocks[key] for key in keys]
    for key in batch.spent:
        del blocks[key]
    return batch.items
