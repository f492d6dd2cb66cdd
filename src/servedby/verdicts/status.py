"""Each target's verdict. It is derived from what stands in the store, and never stored itself."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from servedby.core.findings import Finding
from servedby.core.lacks import SPANS, Lack
from servedby.core.phrases import Phrase, phrase
from servedby.core.rounds import Round
from servedby.core.scores import ScoreStanding
from servedby.core.times import DAY_S, utc_day
from servedby.core.words import Evidence, ProbeOutcome, Verdict
from servedby.store import (
    Connection,
    acceptances,
    actions,
    audits,
    baselines,
    drift,
    gaps,
    incidents,
    rounds,
    scores,
    spend,
    targets,
    unchecked,
    unprobed,
)
from servedby.store.actions import ActionRecord
from servedby.store.audits import AuditRecord
from servedby.store.drift import Standing
from servedby.store.spend import Spend
from servedby.store.targets import TargetRecord
from servedby.verdicts.judge import Ruling, judge

# An audit is one look. It stops verifying once the target has been in use for this much longer.
_AUDIT_COUNTS_FOR_S = 7 * DAY_S


@dataclass(frozen=True, slots=True)
class Status:
    record: TargetRecord
    ruling: Ruling
    findings: Sequence[Finding]
    current_rounds: Sequence[Round]
    """What the ruling was made from."""
    valid_rounds: Sequence[Round]
    """The last usable round of each probe."""
    last_rounds: Sequence[Round]
    why_unprobed: Phrase | None
    audit: AuditRecord | None
    spent_today: Spend
    drift: Standing | None
    steering: Sequence[ActionRecord]
    """The halts and reroutes in force."""
    is_superseded: bool
    """Another account has taken over this host and model since this one was last seen."""
    is_covered: bool
    """No traffic to its host is known to have gone unobserved in the last day."""
    scores: Sequence[ScoreStanding]
    unchecked: Mapping[str, Lack]
    """The checks that cannot run on its spans, each with what the spans lack."""

    @property
    def unchecked_notes(self) -> list[Phrase]:
        """One for each reason."""
        checks: dict[Lack, list[Phrase]] = defaultdict(list)
        for name, lack in self.unchecked.items():
            checks[lack].append(phrase(f"spans.check.{name}"))
        return [
            phrase("spans.unchecked", checks=own, why=phrase(f"spans.lack.{lack}"))
            for lack, own in checks.items()
        ]


def statuses(db: Connection, now: float, ids: Collection[int] | None = None) -> list[Status]:
    """Of these targets, or of all."""
    standing: dict[int, list[Finding]] = defaultdict(list)
    for each in (unresolved := incidents.standing(db)):
        standing[each.target_id].append(each.finding)
    valid, last = (
        _by_target(rounds.latest_of_each(db, valid_only=v, target_ids=ids)) for v in (True, False)
    )
    pinned, accepted_at = baselines.pinned_versions(db), acceptances.times(db)
    spent, records = spend.by_target(db, utc_day(now)), targets.listed(db, ids)
    drifts = drift.standings(db, None if ids is None else [each.target for each in records])
    # With no proxy running, nothing has yet ended the halt of a resolved incident.
    open_ids, audited = {each.incident_id for each in unresolved}, audits.of_all(db)
    steering = [a for a in actions.in_state(db, actions.State.ACTIVE) if a.incident_id in open_ids]
    with_gaps = {gap.host for gap in gaps.listed(db, since=now - DAY_S)}
    newest_since, reasons = targets.newest_accounts_since(db), unprobed.of_all(db)
    scored = scores.standings(db)

    lacking = unchecked.of_targets(db, [each.target for each in records])

    def status(record: TargetRecord) -> Status:
        target, model = record.target, (record.target.host, record.target.model)
        findings, audit = standing[record.id], audited.get(target)
        current = [
            each
            for each in valid[record.id]
            if each.time > accepted_at.get(model, 0)
            if each.evidence is Evidence.REFERENCE or (*model, each.version) in pinned
            # A doubt about one conversation is none about the target.
            if each.conversation is None or each.outcome is ProbeOutcome.MATCH
        ]
        if audit:
            stale_at = record.last_seen_at - _AUDIT_COUNTS_FOR_S
            findings += [*audit.findings, *audit.earlier]
            current += [each for each in audit.rounds if each.time > stale_at]
        ruling = judge(findings, current, record.identity)
        if audit and ruling.verdict is Verdict.LEARNING and not record.identity:
            ruling = replace(ruling, detail=audit.meaning)
        return Status(
            record,
            ruling,
            findings,
            current,
            valid[record.id],
            last[record.id],
            None if last[record.id] else reasons.get(target),
            audit,
            spent.get(record.id, Spend()),
            drifts.get(target),
            [each for each in steering if each.target_id == record.id],
            is_superseded=target.account != SPANS and record.last_seen_at < newest_since[model],
            is_covered=target.host not in with_gaps,
            scores=scored.get(target, ()),
            unchecked=lacking.get(target, {}),
        )

    return [status(record) for record in records]


def _by_target(latest: list[Round]) -> dict[int, list[Round]]:
    grouped: dict[int, list[Round]] = defaultdict(list)
    for each in latest:
        grouped[each.target_id].append(each)
    return grouped
