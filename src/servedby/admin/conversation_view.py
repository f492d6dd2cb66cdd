"""Recent conversations, each with its latest verdict."""

from collections.abc import Sequence
from typing import Any

from servedby.admin.context import not_found
from servedby.admin.overview_view import RECENT_S
from servedby.core.exchange import Exchange
from servedby.core.times import iso
from servedby.core.words import Evidence, ProbeOutcome, Verdict
from servedby.reports.records import exchange_record, round_record
from servedby.store import Connection, exchanges, incidents, rounds, summaries, targets
from servedby.store.rounds import Round
from servedby.verdicts.records import incident_record
from servedby.verdicts.status import Status, by_names, statuses

_PAGE = 30
_MAX_COUNTED = 1000
_EXCHANGES_SHOWN = 30
_MAX_INCIDENTS = 20
_MAX_ROUNDS = 15
_WITHOUT_A_VERDICT = (ProbeOutcome.INVALID, ProbeOutcome.LEARNING, ProbeOutcome.UNLISTED)


def conversations(db: Connection, before: float | None, now: float) -> dict[str, Any]:
    names, reached = summaries.recent_conversations(db, now - RECENT_S, before or now + 1e6, _PAGE)
    latest = [each for name in names for each in exchanges.of_conversation(db, name, 1)]
    ids = [targets.ensure(db, target, now) for target in {each.target for each in latest}]
    by_target = {each.record.target: each for each in statuses(db, now, ids)}
    return {
        "conversations": [
            _record(db, each, by_target[each.target])
            for each in latest
            if before is None or each.time < before  # Or an earlier page has listed it.
        ],
        "before": reached,
    }


def conversation_page(db: Connection, name: str, now: float) -> dict[str, Any]:
    own = exchanges.of_conversation(db, name, _EXCHANGES_SHOWN)
    if not own or not (record := targets.get(db, own[-1].target)):
        raise not_found("conversation")
    [status] = statuses(db, now, [record.id])
    related = [
        incident_record(each, incidents.findings_of(db, each.id))
        for each in reversed(incidents.of_target(db, record.id)[-_MAX_INCIDENTS:])
        if (each.resolved_at or now) >= own[0].time
    ]
    probed = [
        each for each in rounds.of_target(db, record.id, _MAX_ROUNDS) if each.conversation is None
    ] + rounds.forks(db, record.id, name, _MAX_ROUNDS)
    return _record(db, own[-1], status) | {
        "incidents": related,
        "rounds": [round_record(each) for each in sorted(probed, key=lambda r: -r.time)],
        "latest_exchanges": list(map(exchange_record, reversed(own))),
    }


def _record(db: Connection, latest: Exchange, status: Status) -> dict[str, Any]:
    name = latest.conversation or ""
    has_forks = any(each.probe == "fork" for each in status.last_rounds)
    forks = rounds.forks(db, status.record.id, name, _MAX_ROUNDS) if has_forks else []
    verdict, evidence = _ruling(latest, status, forks)
    return {
        "id": name,
        "target_id": status.record.id,
        "host": latest.target.host,
        "model": latest.target.model or None,
        "account": latest.target.account,
        "served_model": latest.served_model or status.record.served_model,
        "client": latest.client,
        "last_at": iso(latest.time),
        "exchanges": summaries.conversation_size(db, name, _MAX_COUNTED),
        "verdict": verdict,
        "evidence": evidence,
        "steering": sorted({s.kind for s in status.steering if s.conversation in (None, name)}),
        "steering_covers_target": any(s.conversation is None for s in status.steering),
    }


def _ruling(latest: Exchange, status: Status, forks: Sequence[Round]) -> tuple[str, Evidence]:
    """What is known of this conversation itself comes before what is known of its target."""
    if latest.identity.is_mismatch:
        return latest.identity, Evidence.NAMES
    for fork in reversed(forks):
        if fork.outcome not in _WITHOUT_A_VERDICT:
            return fork.outcome, fork.evidence or Evidence.PROBES
    ruling = status.ruling
    # Another conversation's misnamed answers say nothing of this one's.
    if (
        latest.served_model
        and ruling.evidence is Evidence.NAMES
        and ruling.verdict != Verdict.MATCH
    ):
        ruling = by_names(latest.identity)
    return ruling.verdict, ruling.evidence
