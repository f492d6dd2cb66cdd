"""Acknowledges, closes and expires incidents. Each touches one incident, and no baseline."""

from dataclasses import asdict

from servedby.checks.memory import Memory
from servedby.checks.rearming import rearm
from servedby.core.errors import SetupError
from servedby.core.findings import Incident, Note
from servedby.store import Connection, actions, exchanges, incidents, targets
from servedby.verdicts.ledger import News

_MAX_NOTE_CHARS = 2000
_MAX_NAME_CHARS = 100
_MAX_NOTES = 100


def acknowledge(db: Connection, incident: Incident, note: Note) -> None:
    """It stays open, and its halts stay in force."""
    if len(incident.notes) >= _MAX_NOTES:
        raise SetupError(f"Incident {incident.id} has {_MAX_NOTES} notes, and takes no more.")
    incidents.add_note(db, incident, _checked(note))
    incidents.acknowledge(db, incident.id, note.time)


def close(db: Connection, incident: Incident, note: Note) -> list[News]:
    """If its fault is still there, its detectors find it again, and open a new one."""
    if incident.resolved_at is not None:
        return []
    incidents.add_note(db, incident, _checked(note))
    memory, findings = Memory(db), incidents.findings_of(db, incident.id)
    # All at once: one by one, the last of them could move to another incident.
    for each in findings:
        if each.cleared_at is None:
            incidents.clear_finding(db, incident.id, each.finding.detector, note.time)
            rearm(memory, incident.target, each.finding)
    memory.save()
    incidents.resolve(db, incident.id, note.time)
    actions.add_event(db, findings[0].target_id, incident.id, "resolved", note.time)
    return [News("resolved", incidents.one(db, incident.id))]


def expire(db: Connection, quiet_for_s: float, now: float) -> list[News]:
    """A halt or reroute is itself what silences a target, so its incident stays."""
    steered = {each.incident_id for each in actions.in_state(db, actions.State.ACTIVE)}
    return [
        news
        for each in incidents.listed(db, only_open=True)
        if each.id not in steered and _is_quiet(db, each, now - quiet_for_s)
        for news in close(db, each, Note("expired", now))
    ]


def _is_quiet(db: Connection, incident: Incident, since: float) -> bool:
    standing = [each for each in incidents.findings_of(db, incident.id) if each.cleared_at is None]
    if any(each.last_at >= since for each in standing):
        return False
    apps = {each.finding.app for each in standing}
    # A target is also seen by its probes, which say nothing of any one app.
    target = targets.get(db, incident.target)
    if None in apps and target and target.last_seen_at >= since:
        return False
    # By when they were stored, so that an old recording's incident lasts until it has been read.
    stored_at = (exchanges.last_stored_at(db, app=app, **asdict(incident.target)) for app in apps)
    return all(each < since for each in stored_at)


def _checked(note: Note) -> Note:
    for what, text, most in (
        ("note", note.text, _MAX_NOTE_CHARS),
        ("name", note.by, _MAX_NAME_CHARS),
    ):
        if text and len(text) > most:
            raise SetupError(f"The {what} has {len(text):,} characters. Keep it to {most:,}.")
    return note
