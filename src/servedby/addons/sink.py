"""Where addons hand over what they saw."""

from typing import Protocol

from servedby.core.capture import Capture
from servedby.core.words import GapReason


class Sink(Protocol):
    """Neither method blocks or raises."""

    def submit(self, capture: Capture) -> None: ...

    def note_gap(self, reason: GapReason, host: str) -> None: ...
