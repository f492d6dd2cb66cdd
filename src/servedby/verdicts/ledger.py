"""Folds findings into incidents, so that one episode on one target is one incident."""

from dataclasses import dataclass, replace
from typing import Literal

from servedby.core.findings import Finding, Incident, Recovery, Signal
from servedby.core.words import Kind, Severity
from servedby.store import Connection, actions, incidents
from servedby.store.incidents import FindingRecord

# The kinds in a family are signs of one thing. Drift in answers can be a sign of several.
_SIGNS_OF_A_SWAP = (
    Kind.MODEL_MISMATCH,
    Kind.FINGERPRINT_CHANGED,
    Kind.CANARY_REGRESSION,
    Kind.OUTPUT_DRIFT,
)
_FAMILIES = (
    _SIGNS_OF_A_SWAP,
    (Kind.REASONING_SPIKE, Kind.EFFORT_LOWERED, Kind.OUTPUT_DRIFT),
    (Kind.HIDDEN_PROMPT, Kind.USAGE_INFLATED),
    (Kind.CONTEXT_SHRANK,),
)
_MOST_TELLING_FIRST = (
    *_SIGNS_OF_A_SWAP[:-1],
    *(kind for kind in Kind if kind not in _SIGNS_OF_A_SWAP and kind is not Kind.EFFORT_LOWERED),
    Kind.EFFORT_LOWERED,
    Kind.OUTPUT_DRIFT,
)

type _Event = Literal["opened", "escalated", "resolved", "noted"]


@dataclass(frozen=True, slots=True)
class News:
    event: _Event
    incident: Incident

    def __str__(self) -> str:
        incident = self.incident
        return (
            f"Incident {incident.id} {self.event} ({incident.kind}, {incident.severity}) "
            f"for {incident.target}: {incident.summary}"
        )


def record(
    db: Connection, target_id: int, signal: Signal, time: float, *, is_live: bool = True
) -> News | None:
    """Live news is left for actions in the same transaction, so that no crash can lose it."""
    news = _fold(db, target_id, signal, time, is_live)
    if news and (is_live or news.event == "resolved"):
        actions.add_event(db, target_id, news.incident.id, news.event, time)
    return news


def _fold(
    db: Connection, target_id: int, signal: Signal, time: float, is_live: bool
) -> News | None:
    standing = incidents.standing(db, target_id)
    if isinstance(signal, Recovery):
        return _clear(db, standing, signal.detector, time)
    related = [each for each in standing if _same_episode(each.finding, signal)]
    if signal.is_event or not related:
        incident_id = incidents.open_new(db, target_id, signal, time, is_live=is_live)
        incidents.put_finding(db, incident_id, signal, time)
        if signal.is_event:
            incidents.resolve(db, incident_id, time)
        return _news(db, "noted" if signal.is_event else "opened", incident_id)

    own_first = sorted(related, key=lambda each: each.finding.detector != signal.detector)
    incident_id = own_first[0].incident_id
    before = incidents.get(db, incident_id)
    assert before is not None
    incidents.put_finding(db, incident_id, signal, time)
    others = [
        each.finding
        for each in standing
        if each.incident_id == incident_id and each.finding.detector != signal.detector
    ]
    headline = _headline([signal, *others])
    # An incident never gets milder while it is open: that would resolve and refire its alert.
    severity = max(headline.severity, before.severity, key=lambda each: each.rank)
    incidents.set_headline(db, incident_id, replace(headline, severity=severity))
    if is_live and incidents.make_live(db, incident_id):
        return _news(db, "opened", incident_id)
    return _news(db, "escalated", incident_id) if severity is not before.severity else None


def _same_episode(one: Finding, other: Finding) -> bool:
    if one.detector == other.detector:
        return True
    if any(one.kind in family and other.kind in family for family in _FAMILIES):
        return True
    # The same protocol fault, in streamed and in unstreamed answers.
    return "fault" in one.evidence and one.evidence["fault"] == other.evidence.get("fault")


def _headline(findings: list[Finding]) -> Finding:
    clearest, *others = sorted(findings, key=lambda each: _MOST_TELLING_FIRST.index(each.kind))
    if not others or clearest.kind is Kind.MODEL_MISMATCH:
        return clearest
    is_confirmed = len({each.source for each in findings if each.kind in _SIGNS_OF_A_SWAP}) > 1
    worst = max((each.severity for each in findings), key=lambda severity: severity.rank)
    return replace(
        clearest,
        severity=Severity.CRITICAL if is_confirmed else worst,
        summary=" ".join(finding.summary for finding in (clearest, *others)),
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


def _news(db: Connection, event: _Event, incident_id: int) -> News:
    incident = incidents.get(db, incident_id)
    assert incident is not None
    return News(event, incident)
