"""Folds findings into incidents, so that one episode on one target is one incident."""

from dataclasses import dataclass, replace
from typing import Literal

from servedby.core.findings import Finding, Incident, Recovery, Signal
from servedby.core.words import Kind, Severity
from servedby.store import Connection, incidents
from servedby.store.incidents import FindingRecord

# These are all signs of one thing, another model answering. The most telling comes first.
_SIGNS_OF_A_SWAP = (Kind.MODEL_MISMATCH, Kind.FINGERPRINT_CHANGED, Kind.CANARY_REGRESSION)


@dataclass(frozen=True, slots=True)
class News:
    event: Literal["opened", "escalated", "resolved"]
    incident: Incident

    def __str__(self) -> str:
        incident = self.incident
        return (
            f"Incident {incident.id} {self.event} ({incident.kind}, {incident.severity}) "
            f"for {incident.target}: {incident.summary}"
        )


def record(db: Connection, target_id: int, signal: Signal, time: float) -> News | None:
    standing = incidents.standing(db, target_id)
    if isinstance(signal, Recovery):
        return _clear(db, standing, signal.detector, time)
    related = [each for each in standing if _same_episode(each.finding, signal)]
    if not related:
        incident_id = incidents.open_new(db, target_id, signal, time)
        incidents.put_finding(db, incident_id, signal, time)
        return _news(db, "opened", incident_id)

    incident_id = related[0].incident_id
    before = incidents.get(db, incident_id)
    assert before is not None
    incidents.put_finding(db, incident_id, signal, time)
    others = [each.finding for each in related if each.finding.detector != signal.detector]
    headline = _headline([signal, *others])
    # An incident never gets milder while it is open: that would resolve and refire its alert.
    severity = max(headline.severity, before.severity, key=lambda each: each.rank)
    incidents.set_headline(db, incident_id, replace(headline, severity=severity))
    return _news(db, "escalated", incident_id) if severity is not before.severity else None


def _same_episode(one: Finding, other: Finding) -> bool:
    return one.detector == other.detector or {one.kind, other.kind} <= set(_SIGNS_OF_A_SWAP)


def _headline(findings: list[Finding]) -> Finding:
    if len(findings) == 1:
        return findings[0]
    clearest = min(findings, key=lambda finding: _SIGNS_OF_A_SWAP.index(finding.kind))
    if clearest.kind is Kind.MODEL_MISMATCH:
        return clearest
    return replace(
        clearest,
        severity=Severity.CRITICAL,
        summary=" ".join(finding.summary for finding in findings),
    )


def _clear(
    db: Connection, standing: list[FindingRecord], detector: str, time: float
) -> News | None:
    cleared = next((each for each in standing if each.finding.detector == detector), None)
    if cleared is None:
        return None
    incidents.clear_finding(db, cleared.incident_id, detector, time)
    if any(each.incident_id == cleared.incident_id and each is not cleared for each in standing):
        return None
    incidents.resolve(db, cleared.incident_id, time)
    return _news(db, "resolved", cleared.incident_id)


def _news(
    db: Connection, event: Literal["opened", "escalated", "resolved"], incident_id: int
) -> News:
    incident = incidents.get(db, incident_id)
    assert incident is not None
    return News(event, incident)
