"""An incident as JSON, the same for commands, webhooks and rollbacks."""

from typing import Any

from servedby.core.findings import Incident
from servedby.core.times import iso
from servedby.store.incidents import FindingRecord


def incident_record(incident: Incident, findings: list[FindingRecord]) -> dict[str, Any]:
    return {
        "id": incident.id,
        "host": incident.target.host,
        "model": incident.target.model or None,
        "account": incident.target.account,
        "kind": incident.kind,
        "cause": incident.cause,
        "severity": incident.severity,
        "state": incident.state,
        "acknowledged": incident.is_acknowledged,
        "summary": incident.summary,
        "opened_at": iso(incident.opened_at),
        "resolved_at": None if incident.resolved_at is None else iso(incident.resolved_at),
        "findings": [
            {
                "kind": each.finding.kind,
                "summary": each.finding.summary,
                "first_at": iso(each.first_at),
                "last_at": iso(each.last_at),
                "evidence": each.finding.evidence,
            }
            for each in findings
        ],
    }
