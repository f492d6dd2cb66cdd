"""What detectors report, and the incidents that their reports add up to."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Literal

from servedby.core.exchange import Target
from servedby.core.phrases import VERBATIM, Phrase, phrase
from servedby.core.traces import TraceRef
from servedby.core.words import Cause, Evidence, Fault, Identity, Kind, Severity


class Strength(StrEnum):
    SEEN = "seen"
    """It stands on the wire."""
    MEASURED = "measured"
    """A test or a margin shows it, once."""
    REPEATED = "repeated"
    """Later rounds, which had no part in the alarm, show it again."""
    DECISIVE = "decisive"
    """A comparison that the user asked for shows it: an audit, or a limit of their own."""


@dataclass(frozen=True, slots=True)
class Onset:
    """The first bad exchange, and how many have been bad since."""

    time: float
    is_estimate: bool = False
    bad: int | None = None
    """None where only the answers as a whole have moved."""
    of: int | None = None
    unit: Literal["answers", "rounds"] = "answers"

    def told(self, time_text: str) -> Phrase:
        return phrase("since", **asdict(self) | {"time": time_text})


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """A detector's observation. It stands until the same detector reports a recovery."""

    detector: str
    kind: Kind
    what: Phrase
    onset: Onset
    cause: Cause = Cause.UPSTREAM
    rests_on: Evidence = Evidence.TRAFFIC
    strength: Strength = Strength.SEEN
    named_model: str | None = None
    direction: Identity | None = None
    """How the named model compares with the requested one."""
    conversation: str | None = None
    is_confined: bool = False
    """It says nothing of other conversations than its own."""
    app: str | None = None
    """Given only if it was measured on that app's traffic alone."""
    fault: Fault | None = None
    is_event: bool = False
    """It happened at one moment, and has nothing to recover from."""

    @property
    def source(self) -> str:
        """Detectors of one source see the same answers, and so cannot confirm each other."""
        return self.detector.partition(":")[0]

    def concerns(self, conversation: str | None) -> bool:
        return not self.is_confined or conversation == self.conversation

    @property
    def sentence(self) -> Phrase:
        if self.what.code == VERBATIM:
            return self.what
        only_in = self.conversation if self.is_confined else None
        told = phrase("finding", what=self.what, only_in=only_in, strength=self.strength)
        return phrase("apps.only", app=self.app, what=told) if self.app else told

    @property
    def evidence(self) -> dict[str, Any]:
        """For JSON output. Nothing is decided by it."""
        typed = {
            "rests_on": self.rests_on,
            "verdict": self.direction,
            "conversation": self.conversation,
            "fault": self.fault,
            "app": self.app,
        }
        figures = {name: value for name, value in self.what.params.items() if name != "text"}
        return figures | {name: value for name, value in typed.items() if value}


@dataclass(frozen=True, slots=True)
class Recount:
    """What the detector had found still stands, and it has seen more since."""

    detector: str
    bad: int
    of: int


@dataclass(frozen=True, slots=True)
class Recovery:
    """What the detector had found is over."""

    detector: str
    target: Target | None = None
    """Given only if it is not the target of the exchange that shows the recovery."""


type Signal = Finding | Recount | Recovery


@dataclass(frozen=True, slots=True, kw_only=True)
class Headline:
    """What the findings of one incident come to."""

    kind: Kind
    cause: Cause
    severity: Severity
    what: Phrase
    onset: Onset


@dataclass(frozen=True, slots=True)
class Note:
    """What was done about an incident."""

    what: Literal["acknowledged", "closed", "expired", "merged"]
    time: float
    by: str | None = None
    text: str | None = None
    into: int | None = None
    """The incident that a merged one goes on in."""

    def told(self, time_text: str) -> Phrase:
        return phrase("note", **asdict(self) | {"time": time_text})


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident(Headline):
    id: int
    target: Target
    summary: str
    """In English, as it was worded when it was stored."""
    opened_at: float
    resolved_at: float | None
    apps: tuple[str, ...] = ()
    """Those that it has hit."""
    traces: tuple[TraceRef, ...] = ()
    is_acknowledged: bool = False
    """Someone is on it, or has said that it was their own doing."""
    notes: tuple[Note, ...] = ()

    @property
    def resolution(self) -> str | None:
        """`closed` by the user, `expired`, `merged` into another, or else plainly `resolved`."""
        ends = (each.what for each in self.notes if each.what != "acknowledged")
        return None if self.resolved_at is None else next(ends, "resolved")

    @property
    def state(self) -> str:
        return "open" if self.resolved_at is None else "resolved"
