"""How `addons/uploads.py` tells `patches/uploads.py` what to do with a body that is held."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

HOLD = "servedby hold"
"""The key of a `Hold` in a flow's metadata."""


class Onward(Enum):
    STREAM = auto()
    DISCARD = auto()
    """The flow has its answer, which is sent once the client has finished."""


@dataclass(frozen=True, slots=True)
class Hold:
    max_bytes: int
    on_overflow: Callable[[bytes], Onward]
    """It is given all that has arrived."""
