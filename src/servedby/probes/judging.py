"""Decides what a battery's latest rounds say. Pure: no clock, store or network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.words import ProbeOutcome, Severity
from servedby.probes.kinds.base import Assessment, Battery, Tallies
from servedby.stats.splits import Answers

# A confirmation is tested only after an alarm, and on rounds that had no part in it.
_LOG_E_TO_CONFIRM = math.log(100)
_ROUNDS_TO_CONFIRM = 2


@dataclass(frozen=True, slots=True)
class Judgement:
    assessment: Assessment
    outcome: ProbeOutcome
    detail: str = ""
    change_score: float | None = None
    signal: Signal | None = None


def judge(
    battery: Battery,
    baseline: Tallies,
    rounds: Sequence[Answers],
    standing: ProbeOutcome,
    log_threshold: float,
) -> Judgement:
    """`rounds` are those since the outcome last became `standing`, oldest first."""
    assessment = battery.assess(baseline, rounds)
    detail, score = assessment.summary, change_score(battery, assessment, log_threshold)
    if standing is ProbeOutcome.MATCH:
        if is_alarming(battery, assessment, log_threshold):
            finding = finding_of(battery.detector, assessment, Severity.WARNING)
            return Judgement(assessment, ProbeOutcome.SUSPICIOUS, detail, score, finding)
        return Judgement(assessment, standing, detail, score)
    if _has_recovered(battery, baseline, rounds):
        return Judgement(
            assessment, ProbeOutcome.MATCH, "It is back to normal", 0.0, Recovery(battery.detector)
        )
    if standing is ProbeOutcome.SUSPICIOUS and (
        sure := _confirmation(battery, baseline, rounds, assessment)
    ):
        finding = finding_of(battery.detector, sure, Severity.CRITICAL)
        return Judgement(assessment, ProbeOutcome.CHANGED, detail, score, finding)
    return Judgement(assessment, standing, detail, score)


def change_score(battery: Battery, assessment: Assessment, log_threshold: float) -> float:
    if assessment.log_e is None:
        return assessment.size / battery.min_change
    return max(assessment.log_e / log_threshold, 0.0)


def is_alarming(battery: Battery, assessment: Assessment, log_threshold: float) -> bool:
    is_sure = change_score(battery, assessment, log_threshold) >= 1
    return is_sure and assessment.size >= battery.min_change


def finding_of(detector: str, assessment: Assessment, severity: Severity) -> Finding:
    evidence = {"change": round(assessment.size, 3), **assessment.evidence}
    if assessment.log_e is not None:
        evidence["log10_e_value"] = round(assessment.log_e / math.log(10), 1)
    certainty = ", and a later round confirms it" if severity is Severity.CRITICAL else ""
    return Finding(
        detector=detector,
        kind=assessment.kind,
        severity=severity,
        summary=f"{assessment.summary}{certainty}.",
        evidence=evidence | {"rests_on": "probes"},
    )


def _confirmation(
    battery: Battery, baseline: Tallies, rounds: Sequence[Answers], latest: Assessment
) -> Assessment | None:
    # The size is taken over several rounds: the clearest single one would overstate a wobble.
    assessment = battery.assess_together(baseline, rounds[-battery.rounds_to_recover :])
    if assessment.log_e is None:
        assessment = latest
    elif len(rounds) < _ROUNDS_TO_CONFIRM:
        return None
    is_sure = is_alarming(battery, assessment, _LOG_E_TO_CONFIRM)
    return assessment if is_sure and assessment.size >= battery.min_critical_change else None


def _has_recovered(battery: Battery, baseline: Tallies, rounds: Sequence[Answers]) -> bool:
    if len(rounds) < battery.rounds_to_recover:
        return False
    latest = battery.assess_together(baseline, rounds[-battery.rounds_to_recover :])
    # Half the size that raises an alarm, so that a change near that size does not flap.
    return latest.size < battery.min_change / 2
