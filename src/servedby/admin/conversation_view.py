"""Conversations, each with its latest verdict."""

from typing import Any

from servedby.admin.context import not_found
from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Incident
from servedby.core.phrases import Language
from servedby.core.times import iso
from servedby.core.words import Cause, Evidence, Verdict
from servedby.reports.records import exchange_record, round_record
from servedby.store import Connection, conversations, exchanges, incidents, rounds
from servedby.store.conversations import Search
from servedby.verdicts.conversations import (
    LATEST_EXCHANGES,
    Strand,
    is_long_after,
    judged_conversations,
)
from servedby.verdicts.records import incident_record

_MAX_COUNTED = 1000
_MAX_INCIDENTS = 20
_MAX_ROUNDS = 15
_BY_ANOTHER = (Verdict.DOWNGRADED, Verdict.REROUTED, Verdict.UPGRADED)


def listing(
    db: Connection, search: Search, before: float | None, limit: int, now: float
) -> dict[str, Any]:
    names, reached = conversations.found(db, search, before, limit)
    strands = judged_conversations(db, names, now)
    return {"conversations": [_record(db, each) for each in strands], "before": reached}


def conversation_page(db: Connection, name: str, now: float, language: Language) -> dict[str, Any]:
    if not (own := exchanges.of_conversation(db, name, LATEST_EXCHANGES)):
        raise not_found("conversation")
    [strand] = judged_conversations(db, [name], now)
    target_id = strand.status.record.id
    probed = [r for r in rounds.of_target(db, target_id, _MAX_ROUNDS) if r.conversation is None]
    probed += rounds.forks(db, target_id, name, _MAX_ROUNDS)
    return _record(db, strand) | {
        "incidents": _incident_records(db, name, strand, own[0], language),
        "rounds": [round_record(each, language) for each in sorted(probed, key=lambda r: -r.time)],
        "latest_exchanges": list(map(exchange_record, reversed(own))),
    }


def _incident_records(
    db: Connection, name: str, strand: Strand, earliest: Exchange, language: Language
) -> list[dict[str, Any]]:
    """Its client's changes, and those of its target's incidents that concern it. Newest first."""

    def is_of_its_time(incident: Incident) -> bool:
        last = strand.exchanges[-1]
        if incident.resolved_at is not None and incident.resolved_at < earliest.time:
            return False
        if incident.cause is Cause.CLIENT:  # What a client does is seen at once.
            return incident.onset.time <= last.time
        return not is_long_after(incident.onset, last)

    def is_anothers(finding: Finding) -> bool:
        is_note = finding.is_event and finding.cause is Cause.CLIENT
        return not finding.concerns(name) or (is_note and finding.conversation not in (None, name))

    of_target = list(filter(is_of_its_time, incidents.of_target(db, strand.status.record.id)))
    # Notes on other conversations must not crowd out what is open.
    of_target.sort(key=lambda each: each.resolved_at is None)
    latest = [*of_target[-_MAX_INCIDENTS:], *strand.changes[-_MAX_INCIDENTS:]]
    listed = {each.id: each for each in latest}.values()
    records = []
    for each in sorted(listed, key=lambda each: (-each.opened_at, -each.id)):
        findings = incidents.findings_of(db, each.id)
        if not all(is_anothers(record.finding) for record in findings):
            records.append(incident_record(each, findings, language))
    return records


def _record(db: Connection, strand: Strand) -> dict[str, Any]:
    latest, record = strand.exchanges[-1], strand.status.record
    name = latest.conversation or ""
    started_at, last_at, size = conversations.extent(db, name, _MAX_COUNTED)
    served = (each.served_model for each in reversed(strand.exchanges) if each.served_model)
    misnamed = (each for each in strand.exchanges if each.identity.is_mismatch)
    is_misnamed = strand.evidence is Evidence.NAMES and strand.verdict in _BY_ANOTHER
    return {
        "id": name,
        "target_id": record.id,
        "host": record.target.host,
        "model": record.target.model or None,
        "account": record.target.account,
        "served_model": next(served, None),
        "substitutes": sorted({each.served_model or "" for each in misnamed if is_misnamed}),
        "client": latest.client,
        "started_at": iso(started_at),
        "last_at": iso(last_at),
        "exchanges": size,
        "verdict": strand.verdict,
        "evidence": strand.evidence,
        "awaits_owning_up": strand.awaits_owning_up,
        "steering": sorted({each.kind for each in strand.steering}),
        "steering_covers_target": any(each.conversation is None for each in strand.steering),
    }
