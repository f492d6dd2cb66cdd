"""Keeps a target's stored incidents in step with what the judge makes of its findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Headline, Incident, Note, Recount, Signal
from servedby.core.words import Kind
from servedby.store import Connection, actions, incidents
from servedby.store.incidents import FindingRecord
from servedby.verdicts import affected
from servedby.verdicts.judge import MOST_TELLING_FIRST, Group, judge

type _Event = Literal["opened", "escalated", "spread", "resolved", "noted"]


@dataclass(frozen=True, slots=True)
class News:
    event: _Event
    incident: Incident

    def __str__(self) -> str:
        incident = self.incident
        apps = f" in {', '.join(incident.apps)}" if incident.apps else ""
        event = incident.resolution if self.event == "resolved" else self.event
        return (
            f"Incident {incident.id} {event} ({incident.kind}, {incident.severity}) "
            f"for {incident.target}{apps}: {incident.summary}"
        )


def record(
    db: Connection,
    target_id: int,
    signal: Signal,
    time: float,
    *,
    is_live: bool = True,
    shown_by: Exchange | None = None,
) -> list[News]:
    """Live news is left for actions in the same transaction, so that no crash can lose it."""
    events = _Entry(db, target_id, signal, time, is_live, shown_by).file()
    return _tell(db, target_id, events, time, is_live)


def record_spread(
    db: Connection, target_id: int, batch: Sequence[Exchange], *, is_live: bool
) -> list[News]:
    """What stands may hit another app, with no new finding to say so."""
    reached = affected.spread(db, target_id, batch, is_live=is_live)
    return _tell(db, target_id, [("spread", each) for each in reached], batch[-1].time, is_live)


def _tell(
    db: Connection, target_id: int, events: list[tuple[_Event, int]], time: float, is_live: bool
) -> list[News]:
    for event, incident_id in events:
        if is_live or event == "resolved":
            actions.add_event(db, target_id, incident_id, event, time)
    return [News(event, incidents.one(db, incident_id)) for event, incident_id in events]


@dataclass(frozen=True, slots=True)
class _Entry:
    db: Connection
    target_id: int
    signal: Signal
    time: float
    is_live: bool
    shown_by: Exchange | None

    def file(self) -> list[tuple[_Event, int]]:
        db, signal = self.db, self.signal
        if isinstance(signal, Finding) and signal.is_event:
            incident_id = self._open(Group((signal,)), {})
            self._note_apps(Group((signal,)), incident_id)
            incidents.resolve(db, incident_id, self.time)
            return [("noted", incident_id)]

        before = {each.finding.detector: each for each in incidents.standing(db, self.target_id)}
        if signal.detector not in before and not isinstance(signal, Finding):
            return []
        groups = judge(_after(before, signal)).groups
        events: list[tuple[_Event, int]] = []
        homes: dict[str, int] = {}
        for group, kept_id in zip(groups, _kept_ids(groups, before), strict=True):
            incident_id = kept_id or self._open(group, before)
            homes |= {each.detector: incident_id for each in group.findings}
            event = self._update(group, kept_id, before) if kept_id else "opened"
            events += [(event, incident_id)] if event else []
            if self._note_apps(group, incident_id) and event != "opened":
                events.append(("spread", incident_id))

        for detector, old in before.items():
            if homes.get(detector) != old.incident_id:
                incidents.clear_finding(db, old.incident_id, detector, self.time)
        for incident_id in sorted({old.incident_id for old in before.values()} - {*homes.values()}):
            moved_to = [homes.get(d) for d, old in before.items() if old.incident_id == incident_id]
            if all(moved_to):
                note = Note("merged", self.time, into=moved_to[0])
                incidents.add_note(db, incidents.one(db, incident_id), note)
            incidents.resolve(db, incident_id, self.time)
            events.append(("resolved", incident_id))
        return events

    def _note_apps(self, group: Group, incident_id: int) -> bool:
        """Return whether it has reached another app."""
        signal, apps, hit = self.signal, [each.app for each in group.findings], []
        if isinstance(signal, Finding) and any(
            signal.detector == f.detector for f in group.findings
        ):
            apps += affected.apps_before(self.db, self.target_id, signal, self.time)
            hit = [self.shown_by] if self.shown_by else []
        return affected.note(self.db, incident_id, apps, hit)

    def _open(self, group: Group, before: Mapping[str, FindingRecord]) -> int:
        incident_id = incidents.open_new(
            self.db, self.target_id, group.headline, self.time, is_live=self.is_live
        )
        self._put_findings(group, incident_id, before)
        return incident_id

    def _update(
        self, group: Group, incident_id: int, before: Mapping[str, FindingRecord]
    ) -> _Event | None:
        if not self._put_findings(group, incident_id, before):
            return None
        old = incidents.one(self.db, incident_id)
        headline = _no_milder(group.headline, old)
        incidents.set_headline(self.db, incident_id, headline)
        if (
            self.is_live
            and isinstance(self.signal, Finding)
            and incidents.make_live(self.db, incident_id)
        ):
            return "opened"
        has_a_cause_now = old.kind is Kind.SCORE_DROP and headline.kind is not old.kind
        return "escalated" if headline.severity is not old.severity or has_a_cause_now else None

    def _put_findings(
        self, group: Group, incident_id: int, before: Mapping[str, FindingRecord]
    ) -> bool:
        """Those that are new to the incident or have changed. Return whether there were any."""
        changed = False
        for each in group.findings:
            old = before.get(each.detector)
            is_fresh = isinstance(self.signal, Finding) and self.signal.detector == each.detector
            if is_fresh or not old or (old.incident_id, old.finding) != (incident_id, each):
                seen_at = old.last_at if old and not is_fresh else self.time
                incidents.put_finding(self.db, incident_id, each, Group((each,)).severity, seen_at)
                changed = True
        return changed


def _after(before: Mapping[str, FindingRecord], signal: Signal) -> list[Finding]:
    findings = {detector: each.finding for detector, each in before.items()}
    old = findings.pop(signal.detector, None)
    match signal:
        case Recount(_, bad, of) if old:
            findings[old.detector] = replace(old, onset=replace(old.onset, bad=bad, of=of))
        case Finding(onset=onset):
            began = min(onset.time, old.onset.time) if old else onset.time
            findings[signal.detector] = replace(signal, onset=replace(onset, time=began))
    return list(findings.values())


def _kept_ids(groups: Sequence[Group], before: Mapping[str, FindingRecord]) -> list[int | None]:
    """The incident that each group goes on in. Drift may change groups, so it has the last say."""
    members = [(index, each) for index, group in enumerate(groups) for each in group.findings]
    kept: dict[int, int] = {}
    last = {Kind.OUTPUT_DRIFT: 1, Kind.SCORE_DROP: 2}
    for index, each in sorted(members, key=lambda member: last.get(member[1].kind, 0)):
        if _has_left_a_swap(each, groups[index], before):
            continue
        if (old := before.get(each.detector)) and old.incident_id not in kept.values():
            kept.setdefault(index, old.incident_id)
    return [kept.get(index) for index in range(len(groups))]


def _has_left_a_swap(finding: Finding, group: Group, before: Mapping[str, FindingRecord]) -> bool:
    """Worse scores must not hold a swap's incident, and so its halt, open."""
    old = before.get(finding.detector)
    if not old or group.findings[0].kind is not Kind.SCORE_DROP:
        return False
    together = (each.finding for each in before.values() if each.incident_id == old.incident_id)
    return any(each.kind is not Kind.SCORE_DROP for each in together)


def _no_milder(new: Headline, old: Headline) -> Headline:
    """An open incident that got milder or vaguer would resolve its alert, and fire another."""
    is_vaguer = MOST_TELLING_FIRST.index(new.kind) > MOST_TELLING_FIRST.index(old.kind)
    severity = max(new.severity, old.severity, key=lambda each: each.rank)
    return replace(old if is_vaguer else new, severity=severity)
