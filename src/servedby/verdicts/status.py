"""Each target's verdict. It is derived from what stands in the store, and never stored itself."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from servedby.core.findings import Finding
from servedby.core.times import DAY_S, utc_day
from servedby.core.words import Cause, Evidence, Identity, Kind, ProbeOutcome, Severity, Verdict
from servedby.store import (
    Connection,
    actions,
    baselines,
    drift,
    gaps,
    incidents,
    rounds,
    spend,
    targets,
)
from servedby.store.actions import ActionRecord
from servedby.store.drift import Standing
from servedby.store.rounds import Round
from servedby.store.spend import Spend
from servedby.store.targets import TargetRecord

_OF_ANOTHER_MODEL = (Kind.FINGERPRINT_CHANGED, Kind.CANARY_REGRESSION)
_WORST_FIRST = (Verdict.DOWNGRADED, Verdict.REROUTED, Verdict.UPGRADED)


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    evidence: Evidence
    detail: str


@dataclass(frozen=True, slots=True)
class Status:
    record: TargetRecord
    ruling: Ruling
    valid_rounds: Sequence[Round]
    """The last usable round of each probe."""
    last_rounds: Sequence[Round]
    spent_today: Spend
    drift: Standing | None
    steering: Sequence[ActionRecord]
    """The halts and reroutes in force."""
    is_superseded: bool
    """Another account has taken over this host and model since this one was last seen."""
    is_covered: bool
    """No traffic to its host is known to have gone unobserved in the last day."""


def statuses(db: Connection, now: float, ids: Collection[int] | None = None) -> list[Status]:
    """Of these targets, or of all."""
    standing: dict[int, list[Finding]] = defaultdict(list)
    for each in incidents.standing(db):
        standing[each.target_id].append(each.finding)
    valid, last = (
        _by_target(rounds.latest_of_each(db, valid_only=v, target_ids=ids)) for v in (True, False)
    )
    pinned = baselines.pinned_versions(db)
    spent, records = spend.by_target(db, utc_day(now)), targets.listed(db, ids)
    drifts, steering = (
        drift.standings(db, None if ids is None else [r.target for r in records]),
        actions.in_state(db, actions.State.ACTIVE),
    )
    with_gaps = {gap.host for gap in gaps.listed(db, since=now - DAY_S)}
    newest_since = targets.newest_accounts_since(db)

    def status(record: TargetRecord) -> Status:
        target = record.target
        # A match against a baseline that has since been dropped no longer counts.
        current = [
            each
            for each in valid[record.id]
            if each.evidence is Evidence.REFERENCE
            or (target.host, target.model, each.version) in pinned
        ]
        ruling = rule(standing[record.id], record.identity, current)
        return Status(
            record,
            ruling,
            valid[record.id],
            last[record.id],
            spent.get(record.id, Spend()),
            drifts.get(target),
            [each for each in steering if each.target_id == record.id],
            is_superseded=record.last_seen_at < newest_since[target.host, target.model],
            is_covered=target.host not in with_gaps,
        )

    return [status(record) for record in records]


def rule(findings: Sequence[Finding], identity: Identity | None, latest: Sequence[Round]) -> Ruling:
    """The upstream's own word can worsen a verdict, and never clear one."""
    faults = [f for f in findings if f.cause is Cause.UPSTREAM and f.severity is not Severity.INFO]
    return _by_faults(faults) or _by_probes(latest) or by_names(identity)


def _by_faults(faults: Sequence[Finding]) -> Ruling | None:
    def ruling(verdict: Verdict, finding: Finding) -> Ruling:
        return Ruling(
            verdict, Evidence(finding.evidence.get("rests_on", "traffic")), finding.summary
        )

    for verdict in _WORST_FIRST:
        if named := [each for each in faults if each.evidence.get("verdict") == verdict]:
            return ruling(verdict, named[0])
    if probed := [each for each in faults if each.kind in _OF_ANOTHER_MODEL]:
        signs = [*probed, *(each for each in faults if each.kind is Kind.OUTPUT_DRIFT)]
        is_critical = any(each.severity is Severity.CRITICAL for each in probed)
        confirmed = is_critical or len({each.source for each in signs}) > 1
        return ruling(Verdict.CHANGED if confirmed else Verdict.SUSPICIOUS, probed[0])
    return ruling(Verdict.SUSPICIOUS, faults[0]) if faults else None


def _by_probes(latest: Sequence[Round]) -> Ruling | None:
    for each in latest:
        if each.probe == "bank" and each.outcome is ProbeOutcome.SUSPICIOUS:
            return Ruling(Verdict.SUSPICIOUS, Evidence.REFERENCE, f"{each.detail}.")
    matched = {each.evidence for each in latest if each.outcome is ProbeOutcome.MATCH}
    if Evidence.REFERENCE in matched:
        return Ruling(Verdict.MATCH, Evidence.REFERENCE, "verified")
    if Evidence.PROBES in matched:
        return Ruling(Verdict.MATCH, Evidence.PROBES, "unchanged, identity unverified")
    return None


def by_names(identity: Identity | None) -> Ruling:
    if identity is Identity.SAME:
        return Ruling(Verdict.MATCH, Evidence.NAMES, "as claimed")
    if identity is Identity.ALLOWED:
        return Ruling(Verdict.MATCH, Evidence.NAMES, "as claimed, by a model that was allowed")
    if identity is Identity.OPAQUE:
        return Ruling(Verdict.LEARNING, Evidence.NAMES, "the names cannot be compared")
    return Ruling(Verdict.LEARNING, Evidence.NAMES, "no answer has named the requested model")


def _by_target(latest: list[Round]) -> dict[int, list[Round]]:
    grouped: dict[int, list[Round]] = defaultdict(list)
    for each in latest:
        grouped[each.target_id].append(each)
    return grouped
