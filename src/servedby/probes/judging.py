"""Decides what a battery's latest rounds say. Pure: no clock, store or network."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from servedby.core.findings import Finding, Recovery, Signal
from servedby.core.words import ProbeOutcome, Severity
from servedby.probes.battery import Battery, Change
from servedby.stats.splits import WINDOWS, Answers, Comparison, Counts, compare_latest

# A confirmation is tested only after an alarm, and on rounds that had no part in it.
_LOG_E_TO_CONFIRM = math.log(100)
_ROUNDS_TO_RECOVER = 4


@dataclass(frozen=True, slots=True)
class Judgement:
    outcome: ProbeOutcome
    change_score: float
    signal: Signal | None = None


def judge(
    battery: Battery,
    baseline: Mapping[str, Counts],
    rounds: Sequence[Answers],
    standing: ProbeOutcome,
    log_threshold: float,
) -> Judgement:
    """`rounds` are those since the outcome last became `standing`, oldest first."""
    comparison, change = _compare(battery, baseline, rounds)
    score = max(comparison.log_e / log_threshold, 0.0)
    if standing is ProbeOutcome.MATCH:
        if score >= 1 and change.size >= battery.min_change:
            finding = _finding(battery, Severity.WARNING, comparison, change)
            return Judgement(ProbeOutcome.SUSPICIOUS, score, finding)
        return Judgement(standing, score)
    if _has_recovered(battery, baseline, rounds):
        return Judgement(ProbeOutcome.MATCH, 0.0, Recovery(battery.name))
    if (
        standing is ProbeOutcome.SUSPICIOUS
        and comparison.log_e >= _LOG_E_TO_CONFIRM
        and change.size >= battery.min_critical_change
    ):
        finding = _finding(battery, Severity.CRITICAL, comparison, change)
        return Judgement(ProbeOutcome.CHANGED, score, finding)
    return Judgement(standing, score)


def _compare(
    battery: Battery,
    baseline: Mapping[str, Counts],
    rounds: Sequence[Answers],
    windows: Sequence[int] = WINDOWS,
) -> tuple[Comparison, Change]:
    comparison = compare_latest(baseline, rounds, windows)
    return comparison, battery.measure(baseline, rounds[-comparison.rounds :], comparison)


def _has_recovered(
    battery: Battery, baseline: Mapping[str, Counts], rounds: Sequence[Answers]
) -> bool:
    if len(rounds) < _ROUNDS_TO_RECOVER:
        return False
    _, change = _compare(battery, baseline, rounds, [_ROUNDS_TO_RECOVER])
    # Half the size that raises an alarm, so that a change near that size does not flap.
    return change.size < battery.min_change / 2


def _finding(
    battery: Battery, severity: Severity, comparison: Comparison, change: Change
) -> Finding:
    certainty = ", and later rounds confirm it" if severity is Severity.CRITICAL else ""
    return Finding(
        detector=battery.name,
        kind=battery.kind,
        severity=severity,
        summary=f"{change.description}{certainty}.",
        evidence={
            "log10_e_value": round(comparison.log_e / math.log(10), 1),
            "change": round(change.size, 3),
            "rounds": comparison.rounds,
        },
    )
