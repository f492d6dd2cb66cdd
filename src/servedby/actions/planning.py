"""Turns news into notifications and rollbacks: one on opening, on escalating and on resolving.

A channel is also told when an open incident reaches another of its apps.
"""

from collections.abc import Iterator
from dataclasses import asdict

from servedby.actions.triggers import covers, is_set_off, own_apps
from servedby.config import Config
from servedby.config.actions import Action, Channel
from servedby.core.findings import Incident
from servedby.core.times import DAY_S, utc_day
from servedby.core.words import Kind
from servedby.store import Connection, actions, incidents
from servedby.store.actions import PendingEvent, State
from servedby.verdicts.records import incident_record

_BATCH = 200
# News that no process was there to see is history, once it is this old.
_STALE_S = DAY_S


def has_news(db: Connection) -> bool:
    return bool(actions.waiting_events(db, 1))


def plan(db: Connection, config: Config, now: float) -> None:
    events = actions.waiting_events(db, _BATCH)
    for event in events:
        incident = incidents.get(db, event.incident_id) if event.incident_id else None
        findings = incidents.findings_of(db, incident.id) if incident else []
        for trigger, key, what in _due(db, config, event, incident, now):
            language = (isinstance(trigger, Channel) and trigger.language) or config.language
            record = incident and incident_record(incident, findings, language, config.trace_url)
            actions.add(
                db,
                key,
                now,
                target_id=event.target_id,
                incident_id=event.incident_id,
                kind="notify" if isinstance(trigger, Channel) else trigger.do,
                name=trigger.name,
                state=State.DRY_RUN if trigger.dry_run else State.PENDING,
                payload={"event": what, "target": asdict(event.target), "incident": record},
            )
    actions.drop_events(db, events)


def _due(
    db: Connection, config: Config, event: PendingEvent, incident: Incident | None, now: float
) -> Iterator[tuple[Channel | Action, str, str]]:
    """Each with the key that makes it happen once, and the event as it is to be told."""
    is_fresh = now - event.time < _STALE_S
    # To those who have not heard of it, an incident that reaches their app has just opened.
    what = "opened" if event.what == "spread" else event.what
    for channel in config.all_channels:
        opening = f"notify {channel.name} {event.incident_id}"
        if event.what == "ok":
            if config.notify_on_ok and is_fresh and covers(channel, event.target):
                yield channel, f"ok {channel.name} {event.target_id} {utc_day(event.time)}", what
        elif event.what == "resolved":
            if actions.has(db, opening):
                yield channel, f"{opening} resolved", what
        elif incident and is_fresh and is_set_off(channel, incident):
            yield from _news(db, channel, incident, opening, what)
    if incident and is_fresh and event.what != "resolved":
        for action in config.actions:
            if action.do == "rollback" and is_set_off(action, incident):
                yield action, f"rollback {action.name} {incident.id}", what


def _news(
    db: Connection, channel: Channel, incident: Incident, opening: str, what: str
) -> Iterator[tuple[Channel, str, str]]:
    """Nothing, if the last message was worded so late that it told of this event too."""
    count = len(own_apps(channel, incident.apps))
    if not (told := actions.last_told(db, channel.name, incident.id)):
        yield channel, opening, "opened" if channel.apps else what
    elif told["severity"] != incident.severity:
        yield channel, f"{opening} {incident.severity}", "escalated"
    elif told["kind"] == Kind.SCORE_DROP != incident.kind:
        yield channel, f"{opening} explained", "escalated"
    elif count > len(own_apps(channel, told.get("apps", ()))):
        yield channel, f"{opening} apps {count}", "spread"
