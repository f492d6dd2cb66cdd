"""Recent conversations, each with its latest verdict."""

from typing import Any

from servedby.admin.context import not_found
from servedby.admin.overview_view import RECENT_S
from servedby.core.exchange import Exchange
from servedby.core.phrases import Language
from servedby.core.times import iso
from servedby.reports.records import exchange_record, round_record
from servedby.store import Connection, exchanges, incidents, rounds, summaries
from servedby.verdicts.conversations import LATEST_EXCHANGES, Strand, judged_conversations
from servedby.verdicts.records import incident_record

_PAGE = 30
_MAX_COUNTED = 1000
_MAX_INCIDENTS = 20
_MAX_ROUNDS = 15


def conversations(db: Connection, before: float | None, now: float) -> dict[str, Any]:
    names, reached = summaries.recent_conversations(db, now - RECENT_S, before or now + 1e6, _PAGE)
    latest = {name: each for name in names for each in exchanges.of_conversation(db, name, 1)}
    # One that was active later has been listed on an earlier page.
    shown = [name for name, each in latest.items() if before is None or each.time < before]
    strands = zip(shown, judged_conversations(db, shown, now), strict=True)
    return {
        "conversations": [_record(db, strand, latest[name]) for name, strand in strands],
        "before": reached,
    }


def conversation_page(db: Connection, name: str, now: float, language: Language) -> dict[str, Any]:
    if not (own := exchanges.of_conversation(db, name, LATEST_EXCHANGES)):
        raise not_found("conversation")
    [strand] = judged_conversations(db, [name], now)
    target_id = strand.status.record.id
    related = [
        incident_record(each, incidents.findings_of(db, each.id), language)
        for each in reversed(incidents.of_target(db, target_id)[-_MAX_INCIDENTS:])
        if (each.resolved_at or now) >= own[0].time
    ]
    probed = [r for r in rounds.of_target(db, target_id, _MAX_ROUNDS) if r.conversation is None]
    probed += rounds.forks(db, target_id, name, _MAX_ROUNDS)
    return _record(db, strand, own[-1]) | {
        "incidents": related,
        "rounds": [round_record(each, language) for each in sorted(probed, key=lambda r: -r.time)],
        "latest_exchanges": list(map(exchange_record, reversed(own))),
    }


def _record(db: Connection, strand: Strand, latest: Exchange) -> dict[str, Any]:
    name, record = latest.conversation or "", strand.status.record
    served = (each.served_model for each in reversed(strand.exchanges) if each.served_model)
    return {
        "id": name,
        "target_id": record.id,
        "host": record.target.host,
        "model": record.target.model or None,
        "account": record.target.account,
        "served_model": next(served, None),
        "client": latest.client,
        "last_at": iso(latest.time),
        "exchanges": summaries.conversation_size(db, name, _MAX_COUNTED),
        "verdict": strand.verdict,
        "evidence": strand.evidence,
        "steering": sorted({each.kind for each in strand.steering}),
        "steering_covers_target": any(each.conversation is None for each in strand.steering),
    }
