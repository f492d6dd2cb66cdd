"""Which apps an incident has hit.

A finding names the app of each exchange that shows it. One that is about the model itself, as a
probe's is, names every app that uses the target meanwhile.
"""

from collections.abc import Iterable, Iterator, Sequence

from servedby.core.exchange import Exchange
from servedby.core.findings import Finding, Incident
from servedby.core.traces import TraceRef
from servedby.core.words import Evidence, Kind, Outcome
from servedby.store import Connection, actions, affected, incidents
from servedby.store.actions import State

_MAX_TRACES, _MAX_TRACES_OF_AN_APP = 12, 3
# Probes look only now and then, so a change is older than their first sight of it.
_BEFORE_A_PROBE_S = 3600


def hits_every_app(finding: Finding) -> bool:
    is_of_probes = finding.rests_on in (Evidence.PROBES, Evidence.REFERENCE)
    return (is_of_probes or finding.kind is Kind.REASONING_SPIKE) and not finding.is_confined


def apps_before(db: Connection, target_id: int, finding: Finding, time: float) -> list[str]:
    """Those that it had hit by the time that it was found."""
    if not hits_every_app(finding):
        return []
    return affected.apps_since(db, target_id, min(finding.onset.time, time - _BEFORE_A_PROBE_S))


def note(
    db: Connection, incident_id: int, apps: Iterable[str | None], hit: Sequence[Exchange]
) -> bool:
    """Return whether it has reached another app."""
    named = {app for app in (*apps, *(each.app for each in hit)) if app}
    if not named and not any(each.trace_id for each in hit):
        return False
    old = incidents.one(db, incident_id)
    new_apps, traces = named - {*old.apps}, _traces(old, hit)
    if new_apps or traces != old.traces:
        affected.put(db, incident_id, sorted({*old.apps, *named}), traces)
    return bool(new_apps)


def spread(
    db: Connection, target_id: int, batch: Sequence[Exchange], *, is_live: bool
) -> Iterator[int]:
    """Note the exchanges that standing findings have hit. Yield the incidents with a new app."""
    standing = incidents.standing(db, target_id, only_live=is_live)
    for incident_id in sorted({each.incident_id for each in standing}):
        own = [each.finding for each in standing if each.incident_id == incident_id]
        hit = [each for each in batch if any(_hits(finding, each) for finding in own)]
        halted = [each for each in batch if each.outcome is Outcome.HALTED]
        if halted and any(a.state is State.ACTIVE for a in actions.steering_of(db, [incident_id])):
            hit += halted
        if note(db, incident_id, (), hit):
            yield incident_id


def _hits(finding: Finding, exchange: Exchange) -> bool:
    if exchange.time < finding.onset.time or finding.app not in (None, exchange.app):
        return False
    if finding.kind is Kind.MODEL_MISMATCH and finding.rests_on is Evidence.NAMES:
        return exchange.identity is finding.direction
    is_answered = exchange.outcome is Outcome.OK
    return finding.fault in exchange.faults or (is_answered and hits_every_app(finding))


def _traces(incident: Incident, hit: Sequence[Exchange]) -> tuple[TraceRef, ...]:
    traces = list(incident.traces)
    for each in hit:
        has_room = sum(trace.app == each.app for trace in traces) < _MAX_TRACES_OF_AN_APP
        if (
            each.trace_id
            and has_room
            and (trace := TraceRef(each.trace_id, each.app)) not in traces
        ):
            traces.append(trace)
    return tuple(traces[:_MAX_TRACES])
