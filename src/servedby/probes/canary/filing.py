"""Files a canary round: the exact test's judgement, with its figures and the rules' results."""

from dataclasses import replace

from servedby.core.exchange import Exchange
from servedby.core.findings import Recovery
from servedby.core.words import ProbeOutcome, Severity
from servedby.probes.canary.changes import smallest_visible_drop
from servedby.probes.canary.rules import WEEK_S, Past, apply_rules, rules_finding
from servedby.probes.history import Filed, Subject, comparator, judge_round
from servedby.probes.kinds.canary import Canary
from servedby.store import Connection, baselines, rounds
from servedby.store.rounds import Round

_MAX_ROUNDS_A_WEEK = 200


def baseline_rounds(db: Connection, subject: Subject, canary: Canary) -> list[Round]:
    """Those that formed the target's own baseline."""
    key = subject.key(canary)
    return rounds.forming(db, key, baselines.get(db, key).rounds)


def file_canary(
    db: Connection, subject: Subject, canary: Canary, round_: Round, misnamed: Exchange | None
) -> Filed:
    """`misnamed` is an answer that named another model. Its round joins no baseline."""
    if misnamed is None:
        return _judged(db, subject, canary, round_)
    is_pinned = comparator(db, subject, canary)[0].pinned_at is not None
    filed = _judged(db, subject, canary, round_) if is_pinned else Filed(round_)
    detail = ". ".join(filter(None, (f"{misnamed.served_model} answered", filed.round.detail)))
    outcome = ProbeOutcome(misnamed.identity)
    return replace(filed, round=replace(filed.round, outcome=outcome, detail=detail))


def _judged(db: Connection, subject: Subject, canary: Canary, round_: Round) -> Filed:
    filed = judge_round(db, subject, canary, round_)
    if filed.assessment is None:
        return filed
    recent = rounds.latest_usable(db, round_, _MAX_ROUNDS_A_WEEK)
    formed = baseline_rounds(db, subject, canary)
    # What came before the baseline was accepted is no longer the normal.
    since = max([round_.time - WEEK_S, *(each.time for each in formed[:1])])
    past = Past(formed, [each for each in recent if each.time >= since])
    results = apply_rules(canary.rules, round_, past)
    counts = comparator(db, subject, canary)[0].counts
    figures = {
        **round_.figures,
        **filed.assessment.evidence,
        "smallest_visible_drop": smallest_visible_drop(counts, filed.log_threshold),
        "rules": results,
    }
    detector = f"{canary.detector}:rules"
    finding, judged = rules_finding(detector, canary.rules, results), filed.round
    if finding and judged.outcome is ProbeOutcome.MATCH:
        is_critical = finding.severity is Severity.CRITICAL
        outcome = ProbeOutcome.CHANGED if is_critical else ProbeOutcome.SUSPICIOUS
        judged = replace(judged, outcome=outcome, detail=finding.summary.rstrip("."))
    return replace(
        filed,
        round=replace(judged, figures=figures),
        signals=[*filed.signals, finding or Recovery(detector)],
    )
