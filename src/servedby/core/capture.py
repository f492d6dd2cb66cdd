"""Raw traffic, as it is handed over for analysis. It holds secrets and is never stored."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from itertools import pairwise
from operator import attrgetter

from servedby.core.phrases import Phrase, phrase
from servedby.core.words import GapReason, Outcome

CHUNK_OVERHEAD_BYTES = 120

type Headers = dict[str, str]
"""Names are in lower case."""

type Chunk = tuple[float, bytes]
"""Seconds since the request was complete, and the bytes that arrived then."""


class Arrivals:
    """Chunks under way, packed. As small objects, they would keep a peak's memory for good."""

    def __init__(self) -> None:
        self._data, self._times, self._ends = bytearray(), array("d"), array("Q")

    def __len__(self) -> int:
        return len(self._times)

    @property
    def size_bytes(self) -> int:
        """Once they are unpacked."""
        return len(self._data) + CHUNK_OVERHEAD_BYTES * len(self)

    def add(self, time: float, data: bytes) -> None:
        self._data += data
        self._times.append(time)
        self._ends.append(len(self._data))

    def chunks(self) -> list[Chunk]:
        data, bounds = memoryview(self._data), pairwise([0, *self._ends])
        return [(t, bytes(data[a:b])) for t, (a, b) in zip(self._times, bounds, strict=True)]


def plain_headers(pairs: Iterable[tuple[bytes, bytes]]) -> Headers:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in pairs}


@dataclass(slots=True, repr=False)
class Capture:
    """One request and whatever came back, still compressed and unparsed."""

    uid: str
    time: float
    url: str
    request_headers: Headers
    request_body: bytes
    method: str = "POST"
    status: int | None = None
    response_headers: Headers = field(default_factory=dict)
    chunks: list[Chunk] = field(default_factory=list)
    has_arrival_times: bool = True
    """Recordings keep a body whole, without the times of its chunks."""
    latency_s: float | None = None
    cut_short: Outcome | None = None
    failure: str | None = None
    """A short code for why it was cut short; never free text."""
    rerouted_from: str | None = None
    """The model that the app asked for, if we sent its request to a fallback."""
    app_names: tuple[str, ...] = ()
    """What it called itself to the proxy, unchecked, the weightiest first."""
    request_blocks: list[bytes] = field(default_factory=list)
    """In place of `request_body`, until it is read. Other captures may share them."""
    arrivals: Arrivals | None = None
    """In place of `chunks`, until the worker has it. To unpack many would stall other streams."""

    @property
    def size_bytes(self) -> int:
        """In memory, where a tiny chunk takes many times its length."""
        request_bytes = len(self.request_body) + sum(map(len, self.request_blocks))
        answer_bytes = sum([CHUNK_OVERHEAD_BYTES + len(c[1]) for c in self.chunks])
        return request_bytes + answer_bytes + (self.arrivals.size_bytes if self.arrivals else 0)

    def stand_in(self, outline: bytes) -> None:
        """In place of a request that is not kept, or never arrived whole."""
        self.request_body, self.request_blocks = outline, []
        self.request_headers.pop("content-encoding", None)

    def take_request(self) -> bytes:
        """Its body. One in blocks is given only once, so that it is not held twice."""
        blocks, self.request_blocks = self.request_blocks, []
        return self.request_body or b"".join(blocks)

    def give_up(self) -> None:
        """It is past a limit."""
        self.chunks.clear()
        self.cut_short, self.failure = Outcome.UNREADABLE, "too_large"

    def __reduce__(self) -> tuple[Callable[..., "Capture"], tuple[object, ...]]:
        # Several times quicker than the default, and the proxy pickles one for every request.
        return Capture, _CAPTURE_FIELDS(self)


_CAPTURE_FIELDS = attrgetter(*(each.name for each in fields(Capture)))


@dataclass(frozen=True, slots=True)
class Gap:
    """Traffic that passed without being observed."""

    reason: GapReason
    host: str
    count: int
    time: float

    @property
    def explanation(self) -> Phrase:
        """With its remedy."""
        return phrase(f"gap.{self.reason}", host=self.host)
