"""What detectors report, and the incidents that their reports add up to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from servedby.core.exchange import Target
from servedby.core.words import Cause, Kind, Severity


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A detector's observation. It stands until the same detector reports a recovery."""

    detector: str
    kind: Kind
    severity: Severity
    summary: str
    cause: Cause = Cause.UPSTREAM
    evidence: Mapping[str, Any] = field(default_factory=dict)
    is_event: bool = False
    """It happened at one moment, and has nothing to recover from."""

    @property
    def source(self) -> str:
        """Detectors of one source see the same answers, and so cannot confirm each other."""
        return self.detector.partition(":")[0]


@dataclass(frozen=True, slots=True)
class Recovery:
    """What the detector had found is over."""

    detector: str
    target: Target | None = None
    """Given only if it is not the target of the exchange that shows the recovery."""


type Signal = Finding | Recovery


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    id: int
    target: Target
    kind: Kind
    cause: Cause
    severity: Severity
    summary: str
    opened_at: float
    resolved_at: float | None
    is_acknowledged: bool = False
    """The user has said that it was their own doing."""

    @property
    def state(self) -> str:
        return "open" if self.resolved_at is None else "resolved"
