"""The user accepts a change: what is there now becomes the normal."""

from dataclasses import replace

from servedby.core.exchange import Target
from servedby.core.findings import Finding, Recovery, Strength
from servedby.core.words import Evidence, Kind
from servedby.store import (
    Connection,
    acceptances,
    audits,
    baselines,
    drift,
    incidents,
    observations,
    scores,
    states,
    targets,
)
from servedby.store.acceptances import Acceptance
from servedby.store.incidents import FindingRecord
from servedby.verdicts.judge import SIGNS_OF_A_SWAP
from servedby.verdicts.ledger import News, record

_MIN_ROUNDS_TO_PIN = 2
# These states of an account are of no use without the baselines that they were made against.
_TIED_TO_BASELINES = ("drift:", "schedule:")


def pin(db: Connection, host: str, model: str, time: float) -> list[str]:
    """End the forming of the model's baselines, and return their probes."""
    forming = {
        key: baseline
        for key, baseline in baselines.listed(db).items()
        if (key.host, key.model, baseline.pinned_at) == (host, model, None)
        if baseline.rounds >= _MIN_ROUNDS_TO_PIN
    }
    for key, baseline in forming.items():
        baselines.put(db, key, replace(baseline, pinned_at=time))
    return [key.probe for key in forming]


def accept(
    db: Connection, host: str, model: str, time: float, account: str | None = None
) -> list[News]:
    """Let the model's baselines form anew, and resolve what was a change from them.

    With several accounts and none given, one that is accused of a model of its own is left alone.
    """
    standing = {
        each.target.account: incidents.standing(db, each.id)
        for each in sorted(targets.listed(db), key=lambda each: (-each.exchanges, each.id))
        if each.target.is_among(host, model)
    }
    account = next(iter(standing)) if len(standing) == 1 and account is None else account

    accusations = {
        owner: frozenset(r.finding.named_model for r in own if _outlasts_baselines(r.finding))
        for owner, own in standing.items()
    }
    # One substitute on every account is one change, and accepting it hides no other.
    different = set(accusations.values())
    is_one_change = len(different) == 1 and None not in different.pop()

    def is_accepted(owner: str) -> bool:
        return owner == account if account else is_one_change or not accusations[owner]

    changes = {
        owner: [each for each in own if _is_a_change(each.finding)]
        for owner, own in standing.items()
    }
    if account in changes and not changes[account]:
        changes[account] = standing[account]  # Then its faults are what the user means.
    left_out = {
        owner: sorted({each.incident_id for each in own})
        for owner, own in changes.items()
        if own and not is_accepted(owner)
    }

    accepted = [owner for owner, own in changes.items() if own and owner not in left_out]

    def is_kept(owner: str, name: str) -> bool:
        if owner in left_out:
            return not name.startswith(_TIED_TO_BASELINES)
        if name == audits.STATE:
            return owner != account
        faults = (each for each in standing.get(owner, ()) if each not in changes[owner])
        return name.startswith(tuple(each.finding.detector for each in faults))

    baselines.retire(db, host, model, time)
    observations.forget(db, Target(host, model, ""))
    states.forget(db, host, model, unless=is_kept)
    acceptances.put(db, host, model, Acceptance(time, left_out, accepted[1:]))
    news = [
        news
        for owner in accepted
        for each in _joiners_first(changes[owner])
        for news in record(db, each.target_id, Recovery(each.finding.detector), time)
    ]
    return [each for each in news if each.event == "resolved"]


def accept_app(db: Connection, host: str, model: str, app: str, time: float) -> list[News]:
    """The same for one app, on all accounts. What concerns the whole target stays as it is."""
    drift.forget_app(db, host, model, app)
    scores.forget_app(db, host, model, app, time)
    news = [
        news
        for target in targets.listed(db)
        if target.target.is_among(host, model)
        for each in _joiners_first(incidents.standing(db, target.id))
        if each.finding.app == app
        for news in record(db, target.id, Recovery(each.finding.detector), time)
    ]
    return [each for each in news if each.event == "resolved"]


def _joiners_first(records: list[FindingRecord]) -> list[FindingRecord]:
    """Scores, and an app's findings, would open incidents if they outlasted what they joined."""

    def rank(each: FindingRecord) -> tuple[bool, bool, bool]:
        kind, app = each.finding.kind, each.finding.app
        return kind is not Kind.SCORE_DROP, app is None, bool(app) and kind is not Kind.OUTPUT_DRIFT

    return sorted(records, key=rank)


def _is_a_change(finding: Finding) -> bool:
    """And not a fault that is wrong in itself, such as a broken stream."""
    if finding.rests_on is not Evidence.TRAFFIC:
        return finding.kind is not Kind.TRUNCATION
    return finding.strength is Strength.MEASURED or finding.kind is Kind.CONTEXT_SHRANK


def _outlasts_baselines(finding: Finding) -> bool:
    rests_elsewhere = finding.rests_on in (Evidence.NAMES, Evidence.REFERENCE)
    return rests_elsewhere and finding.kind in SIGNS_OF_A_SWAP
