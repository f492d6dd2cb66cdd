"""What one way of looking for drift makes of an exchange."""

from dataclasses import dataclass, field

from servedby.core.findings import Finding, Onset, Strength
from servedby.core.phrases import Phrase
from servedby.core.words import Fault, Kind
from servedby.store.drift import Standing


@dataclass(frozen=True, slots=True)
class Report:
    name: str
    standing: Standing
    findings: dict[Kind, Finding] = field(default_factory=dict)
    """What to say if this exchange has raised an alarm."""


def output_finding(
    what: Phrase, began_at: float, answers: int, fault: Fault | None = None
) -> Finding:
    return Finding(
        detector=Kind.OUTPUT_DRIFT,
        kind=Kind.OUTPUT_DRIFT,
        what=what,
        onset=Onset(began_at, is_estimate=True, of=answers),
        strength=Strength.MEASURED,
        fault=fault,
    )
