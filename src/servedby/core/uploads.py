"""What the addons that bound uploads share with the patches that let them."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Protocol

HOLD = "servedby hold"
"""The key of a `Hold` in a flow's metadata."""
STREAMS = "servedby_streams"
"""The attribute of a client's connection that has its `Streams`."""


class Onward(Enum):
    STREAM = auto()
    DISCARD = auto()
    """The flow has its answer, which is sent once the client has finished."""


@dataclass(frozen=True, slots=True)
class Hold:
    max_bytes: int
    on_overflow: Callable[[bytes], Onward]
    """It is given all that has arrived."""


class Streams(Protocol):
    """One client's asyncio streams."""

    reader: Any
    writer: Any

    def read_through(self, stand_in: Any) -> None:
        """mitmproxy then calls its `read` in place of the reader's."""

    def all_writers(self) -> list[Any]:
        """The client's, and those of its upstreams."""
