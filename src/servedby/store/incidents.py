"""Incidents and the findings that they are made of."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, case, select

from servedby.core.findings import Finding, Headline, Incident, Note, Onset
from servedby.core.phrases import Phrase
from servedby.core.traces import TraceRef
from servedby.core.words import Cause, Kind, Severity
from servedby.messages import say
from servedby.store.schema import findings, incidents, targets
from servedby.store.targets import NAME_COLUMNS, target_of
from servedby.store.upserts import matching

_FINDING = TypeAdapter(Finding)


@dataclass(frozen=True, slots=True)
class FindingRecord:
    incident_id: int
    target_id: int
    finding: Finding
    summary: str
    """In English, as it was worded when it was stored."""
    first_at: float
    last_at: float
    cleared_at: float | None


def listed(db: Connection, *, only_open: bool = False) -> list[Incident]:
    return _incidents(db, *([incidents.c.resolved_at.is_(None)] if only_open else []))


def current(db: Connection, since: float) -> list[Incident]:
    """Those that are open, or have opened since then."""
    return _incidents(db, incidents.c.resolved_at.is_(None) | (incidents.c.opened_at >= since))


def of_target(db: Connection, target_id: int) -> list[Incident]:
    return _incidents(db, incidents.c.target_id == target_id)


def client_changes(db: Connection, conversations: Collection[str]) -> dict[str, list[Incident]]:
    """The notes of what the client changed in each of these, oldest first."""
    name = findings.c.evidence["conversation"].as_string()
    query = select(findings.c.incident_id, name).where(
        findings.c.kind == Kind.REQUEST_CHANGED, name.in_(conversations)
    )
    names: dict[int, str] = dict(db.execute(query).all())
    notes: dict[str, list[Incident]] = {each: [] for each in conversations}
    for each in _incidents(db, incidents.c.id.in_(names)):
        notes[names[each.id]].append(each)
    return notes


def get(db: Connection, incident_id: int) -> Incident | None:
    return next(iter(_incidents(db, incidents.c.id == incident_id)), None)


def one(db: Connection, incident_id: int) -> Incident:
    """One that is known to exist."""
    [incident] = _incidents(db, incidents.c.id == incident_id)
    return incident


def is_any_open(db: Connection, incident_ids: Collection[int]) -> bool:
    return bool(_incidents(db, incidents.c.id.in_(incident_ids), incidents.c.resolved_at.is_(None)))


def standing(
    db: Connection,
    target_id: int | None = None,
    *,
    only_live: bool = False,
    kind: Kind | None = None,
) -> list[FindingRecord]:
    """Findings that have not cleared, of one target or of all."""
    of_target = [] if target_id is None else [incidents.c.target_id == target_id]
    is_open = incidents.c.resolved_at.is_(None) & findings.c.cleared_at.is_(None)
    of_kind = [] if kind is None else [incidents.c.kind == kind]
    return _findings(db, is_open, *of_target, *of_kind, *[incidents.c.is_live] * only_live)


def findings_of(db: Connection, incident_id: int) -> list[FindingRecord]:
    return _findings(db, incidents.c.id == incident_id)


def open_new(
    db: Connection, target_id: int, headline: Headline, time: float, *, is_live: bool
) -> int:
    row = {"target_id": target_id, "opened_at": time, "is_live": is_live} | _columns(headline)
    return int(db.execute(incidents.insert().returning(incidents.c.id), row).scalar_one())


def make_live(db: Connection, incident_id: int) -> bool:
    """Return whether only a recording had shown it so far."""
    recorded = (incidents.c.id == incident_id) & ~incidents.c.is_live
    return bool(db.execute(incidents.update().where(recorded).values(is_live=True)).rowcount)


def set_headline(db: Connection, incident_id: int, headline: Headline) -> None:
    # Whoever took on a warning has not yet seen that it is critical, or that it is a swap.
    is_as_grave = incidents.c.severity == headline.severity
    if headline.kind is not Kind.SCORE_DROP:
        is_as_grave &= incidents.c.kind != Kind.SCORE_DROP
    values = _columns(headline) | {
        "acknowledged_at": case((is_as_grave, incidents.c.acknowledged_at))
    }
    db.execute(incidents.update().where(incidents.c.id == incident_id).values(values))


def resolve(db: Connection, incident_id: int, time: float) -> None:
    db.execute(incidents.update().where(incidents.c.id == incident_id).values(resolved_at=time))


def acknowledge(db: Connection, incident_id: int, time: float) -> None:
    db.execute(incidents.update().where(incidents.c.id == incident_id).values(acknowledged_at=time))


def add_note(db: Connection, incident: Incident, note: Note) -> None:
    notes = [*incident.notes, note]
    db.execute(incidents.update().where(incidents.c.id == incident.id).values(notes=notes))


def put_finding(
    db: Connection, incident_id: int, finding: Finding, severity: Severity, time: float
) -> None:
    key = {"incident_id": incident_id, "detector": finding.detector}
    values = {
        "kind": finding.kind,
        "cause": finding.cause,
        "severity": severity,
        "summary": say(finding.sentence),
        "evidence": finding.evidence,
        "content": finding,
        "last_at": time,
        "cleared_at": None,
    }
    if not db.execute(findings.update().where(matching(findings, key)).values(values)).rowcount:
        db.execute(findings.insert(), key | values | {"first_at": time})


def clear_finding(db: Connection, incident_id: int, detector: str, time: float) -> None:
    key = {"incident_id": incident_id, "detector": detector}
    db.execute(findings.update().where(matching(findings, key)).values(cleared_at=time))


def _columns(headline: Headline) -> dict[str, Any]:
    return {
        "kind": headline.kind,
        "cause": headline.cause,
        "severity": headline.severity,
        "summary": say(headline.what),
        "content": {"what": headline.what, "onset": headline.onset},
    }


def _incidents(db: Connection, *conditions: ColumnElement[bool]) -> list[Incident]:
    query = select(incidents, *NAME_COLUMNS).join(targets).where(*conditions)
    return [
        Incident(
            id=row.id,
            target=target_of(row),
            opened_at=row.opened_at,
            resolved_at=row.resolved_at,
            is_acknowledged=row.acknowledged_at is not None,
            notes=tuple(Note(**each) for each in row.notes or ()),
            kind=Kind(row.kind),
            cause=Cause(row.cause),
            severity=Severity(row.severity),
            summary=row.summary,
            what=Phrase(**row.content["what"]),
            onset=Onset(**row.content["onset"]),
            apps=tuple(row.apps or ()),
            traces=tuple(TraceRef(**each) for each in row.traces or ()),
        )
        for row in db.execute(query.order_by(incidents.c.opened_at, incidents.c.id))
    ]


def _findings(db: Connection, *conditions: ColumnElement[bool]) -> list[FindingRecord]:
    query = select(findings, incidents.c.target_id).join(incidents).where(*conditions)
    return [
        FindingRecord(
            row.incident_id,
            row.target_id,
            _FINDING.validate_python(row.content),
            row.summary,
            row.first_at,
            row.last_at,
            row.cleared_at,
        )
        for row in db.execute(query.order_by(findings.c.id))
    ]
