"""Has a detector start afresh, against the same baseline, when its incident is closed.

Most detectors speak only as their alarm begins. One that went on thinking it had spoken would
leave a fault that is still there without an incident.
"""

from servedby.checks import protocol, scores
from servedby.checks.drift import check as drift
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.core.findings import Finding
from servedby.core.words import Fault, Kind


def rearm(memory: Memory, target: Target, finding: Finding) -> None:
    if finding.kind in (Kind.OUTPUT_DRIFT, Kind.INPUT_DRIFT):
        drift.rearm(memory, target, finding)
    elif finding.kind is Kind.SCORE_DROP:
        scores.rearm(memory.db, target, finding.detector)
    elif finding.fault not in (None, Fault.OUTPUT_CAPPED):
        protocol.rearm(memory, target, finding.detector)
    else:
        # The others keep an account's evidence under their own name, and a probe its run of rounds.
        memory.reset(target, finding.detector, f"standing:{finding.detector}")
