"""Where addons hand over what they saw."""

from typing import Protocol

from servedby.core.capture import Capture
from servedby.core.words import GapReason

ALL_HOSTS = "any host"
"""Where a gap is, when no one host is known."""


class Sink(Protocol):
    """Neither method blocks or raises."""

    def submit(self, capture: Capture) -> None: ...

    def note_gap(self, reason: GapReason, host: str) -> None: ...
