"""An incident as JSON, the same for commands, webhooks and rollbacks."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from servedby.core.findings import Incident, Onset
from servedby.core.phrases import Language
from servedby.core.times import iso
from servedby.messages import say

if TYPE_CHECKING:  # `--help` must not wait for the store to load.
    from servedby.store.incidents import FindingRecord


def incident_record(
    incident: Incident,
    findings: "list[FindingRecord]",
    language: Language = "en",
    trace_url: str | None = None,
) -> dict[str, Any]:
    """A `summary` is always English, and its `text` is in the reader's language."""
    return {
        "id": incident.id,
        "host": incident.target.host,
        "model": incident.target.model or None,
        "account": incident.target.account,
        "apps": list(incident.apps),
        "traces": [
            {"trace_id": each.trace_id, "app": each.app, "url": each.url(trace_url)}
            for each in incident.traces
        ],
        "kind": incident.kind,
        "cause": incident.cause,
        "severity": incident.severity,
        "state": incident.state,
        "acknowledged": incident.is_acknowledged,
        "resolution": incident.resolution,
        "notes": [asdict(each) | {"time": iso(each.time)} for each in incident.notes],
        "summary": incident.summary,
        "text": say(incident.what, language),
        **onset_record(incident.onset),
        "opened_at": iso(incident.opened_at),
        "resolved_at": None if incident.resolved_at is None else iso(incident.resolved_at),
        "findings": [
            {
                "kind": each.finding.kind,
                "summary": each.summary,
                "text": say(each.finding.sentence, language),
                "strength": each.finding.strength,
                "first_at": iso(each.first_at),
                "last_at": iso(each.last_at),
                "evidence": each.finding.evidence,
            }
            for each in findings
        ],
    }


def onset_record(onset: Onset | None) -> dict[str, Any]:
    count = onset and onset.of and {"bad": onset.bad, "of": onset.of, "unit": onset.unit}
    return {
        "since": onset and iso(onset.time),
        "since_estimated": onset and onset.is_estimate,
        "affected": count or None,
    }
