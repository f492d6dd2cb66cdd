"""Each target's verdict. It is derived from what stands in the store, and never stored itself."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from servedby.core.findings import Finding
from servedby.core.times import utc_day
from servedby.core.words import Cause, Evidence, Identity, Kind, ProbeOutcome, Severity, Verdict
from servedby.store import Connection, baselines, incidents, rounds, spend, targets
from servedby.store.rounds import Round
from servedby.store.spend import Spend
from servedby.store.targets import TargetRecord

_FROM_PROBES = (Kind.FINGERPRINT_CHANGED, Kind.CANARY_REGRESSION)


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
    is_superseded: bool
    """Another account has taken over this host and model since this one was last seen."""


def statuses(db: Connection, now: float) -> list[Status]:
    standing: dict[int, list[Finding]] = defaultdict(list)
    for each in incidents.standing(db):
        standing[each.target_id].append(each.finding)
    valid, last = (_by_target(rounds.latest_of_each(db, valid_only=v)) for v in (True, False))
    pinned = {
        (key.host, key.model, key.version)
        for key, baseline in baselines.listed(db).items()
        if baseline.pinned_at is not None
    }
    spent, records = spend.by_target(db, utc_day(now)), targets.listed(db)
    newest_since = {
        (each.target.host, each.target.model): each.first_seen_at
        for each in sorted(records, key=lambda each: each.first_seen_at)
    }

    def status(record: TargetRecord) -> Status:
        target = record.target
        matched = any(
            each.outcome is ProbeOutcome.MATCH
            and (target.host, target.model, each.version) in pinned
            for each in valid[record.id]
        )
        ruling = rule(standing[record.id], record.identity, probes_match=matched)
        return Status(
            record,
            ruling,
            valid[record.id],
            last[record.id],
            spent.get(record.id, Spend()),
            is_superseded=record.last_seen_at < newest_since[target.host, target.model],
        )

    return [status(record) for record in records]


def rule(findings: Sequence[Finding], identity: Identity | None, *, probes_match: bool) -> Ruling:
    faults = [f for f in findings if f.cause is Cause.UPSTREAM and f.severity is not Severity.INFO]
    for finding in faults:
        if finding.kind is Kind.MODEL_MISMATCH:
            return Ruling(Verdict(finding.evidence["identity"]), Evidence.NAMES, finding.summary)
    if probed := [finding for finding in faults if finding.kind in _FROM_PROBES]:
        confirmed = len(probed) > 1 or probed[0].severity is Severity.CRITICAL
        verdict = Verdict.CHANGED if confirmed else Verdict.SUSPICIOUS
        return Ruling(verdict, Evidence.PROBES, probed[0].summary)
    if faults:
        return Ruling(Verdict.SUSPICIOUS, Evidence.TRAFFIC, faults[0].summary)
    if probes_match:
        return Ruling(Verdict.MATCH, Evidence.PROBES, "unchanged, identity unverified")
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
