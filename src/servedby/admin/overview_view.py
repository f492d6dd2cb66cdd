"""The panel's first screen, and its comparison of models."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from servedby.actions.glance import gravest_first, needs_attention
from servedby.admin.context import AdminContext
from servedby.admin.standing import gravest_group, standing_record
from servedby.core.findings import Incident
from servedby.core.phrases import Language
from servedby.core.times import DAY_S, iso
from servedby.core.words import Cause, Severity, Verdict
from servedby.messages import say
from servedby.reports.records import canary_record, status_record
from servedby.store import Connection, gaps, incidents, summaries, targets
from servedby.store.summaries import RECENT_EXCHANGES
from servedby.verdicts.records import incident_record
from servedby.verdicts.status import Status, statuses

RECENT_S = 2 * DAY_S
_MAX_LISTED = 100
_OVERALL = {
    Verdict.DOWNGRADED: "downgraded",
    Verdict.REROUTED: "downgraded",
    Verdict.CHANGED: "suspicious",
    Verdict.SUSPICIOUS: "suspicious",
    Verdict.UPGRADED: "suspicious",
    Verdict.MATCH: "fine",
    Verdict.LEARNING: "learning",
}
"""Worst first."""


def overview(
    db: Connection, context: AdminContext, now: float, language: Language
) -> dict[str, Any]:
    ranked = _ranked(statuses(db, now))
    config = context.config
    open_incidents = incidents.listed(db, only_open=True)[-_MAX_LISTED:]
    return {
        "status": _OVERALL[ranked[0].ruling.verdict] if ranked else "learning",
        "target_count": len(ranked),
        "targets": [standing_record(each, language) for each in ranked[:_MAX_LISTED]],
        "incidents": [
            incident_record(each, [], language, config.trace_url)
            for each in reversed(open_incidents)
        ],
        "concern": _concern(open_incidents, ranked),
        "unobserved": [
            asdict(gap)
            | {"time": iso(gap.time)}
            | {"explanation": say(gap.explanation), "text": say(gap.explanation, language)}
            for gap in gaps.listed(db, since=now - DAY_S)[:_MAX_LISTED]
        ],
        "probing": config.probes.enabled,
        "budget_usd": config.probes.budget.total_usd,
        "spent_usd_today": sum(each.spent_today.usd for each in ranked),
        "proxy_url": context.proxy_url,
        "upstream": config.upstream,
    }


def _concern(open_incidents: Sequence[Incident], everything: Sequence[Status]) -> int | None:
    """What needs attention though it accuses no upstream, and so is in no verdict."""
    latest = _last_seen_at(everything)
    idle = {each.record.target for each in everything if _is_idle(each, latest)}
    ids = (
        each.id
        for each in gravest_first(filter(needs_attention, open_incidents))
        if each.cause is not Cause.UPSTREAM and each.target not in idle
    )
    return next(ids, None)


def _last_seen_at(everything: Sequence[Status]) -> float:
    return max((each.record.last_seen_at for each in everything), default=0)


def _is_idle(status: Status, latest: float) -> bool:
    return status.record.last_seen_at < latest - RECENT_S and not status.steering


def _ranked(everything: Sequence[Status]) -> list[Status]:
    """Worst first. A retired key's trouble cannot clear, so it no longer speaks for the whole."""
    latest = _last_seen_at(everything)

    def rank(status: Status) -> tuple[bool, bool, int, bool, float]:
        gravest, place = gravest_group(status), list(_OVERALL).index(status.ruling.verdict)
        is_critical = gravest is not None and gravest.severity is Severity.CRITICAL
        is_calm = status.ruling.onset is None and all(
            each.severity is Severity.INFO for each in status.ruling.groups
        )
        return _is_idle(status, latest), is_calm, place, not is_critical, status.record.id

    return sorted(everything, key=rank)


def comparison(db: Connection, now: float) -> dict[str, Any]:
    paces = summaries.paces(db)
    records = sorted(targets.listed(db), key=lambda each: -each.exchanges)[:_MAX_LISTED]
    busiest = statuses(db, now, [each.id for each in records])
    busiest.sort(key=lambda each: -each.record.exchanges)

    def row(status: Status) -> dict[str, Any]:
        scored = [each for each in status.valid_rounds if each.score is not None]
        pace = paces.get(status.record.id)
        return status_record(status) | {
            "traffic": pace and asdict(pace),
            "canary": canary_record(status.record.target, scored[-1]) if scored else None,
        }

    return {"of_latest_exchanges": RECENT_EXCHANGES, "targets": list(map(row, busiest))}
