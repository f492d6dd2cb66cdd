"""Gauges read from the store at each scrape, so that they outlive any restart."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servedby.core.exchange import Target
from servedby.core.findings import Incident
from servedby.core.times import DAY_S
from servedby.core.words import Kind
from servedby.metrics.labels import TARGET, gauge
from servedby.metrics.quality import canary_gauges, drift_gauges
from servedby.metrics.scores import score_gauges
from servedby.store import Store, StoreUnavailableError, actions, incidents, leases
from servedby.store.actions import State
from servedby.verdicts.status import Status, statuses

_MAX_TARGETS = 1000
_MAX_AFFECTED = 2000
# A retired key or model drops out of the metrics.
_IDLE_LIMIT_S = 7 * DAY_S


class StoredState(Collector):
    def __init__(self, store: Store, is_known: Callable[[Target], bool]) -> None:
        self._store, self._is_known = store, is_known

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        readable = gauge("store_up", "1 if the database can be read.")
        try:
            with self._store.read() as db:
                everything, open_incidents = statuses(db, now), incidents.listed(db, only_open=True)
                probed, unsent = leases.probed(db, now), actions.in_state(db, State.PENDING)
        except StoreUnavailableError:
            readable.add_metric((), 0)
            yield readable
            return
        readable.add_metric((), 1)
        yield readable

        troubled = {incident.target for incident in open_incidents}
        active = [
            s for s in everything if s.record.last_seen_at > now - _IDLE_LIMIT_S or s.steering
        ]
        favoured = troubled | probed
        active.sort(
            key=lambda s: (
                s.record.target in favoured,
                self._is_known(s.record.target),
                s.record.exchanges,
            ),
            reverse=True,
        )
        shown = active[:_MAX_TARGETS]
        shown_targets = {each.record.target for each in shown}
        yield from _incidents(
            [
                each
                for each in open_incidents
                if each.target in shown_targets or each.kind is Kind.BLIND
            ]
        )
        yield from _operations(shown, probed)
        waiting = gauge(
            "outbox_oldest_seconds", "Age of the oldest unsent notification or rollback."
        )
        waiting.add_metric((), now - unsent[0].created_at if unsent else 0)
        yield waiting
        yield from _targets(shown)
        yield from canary_gauges(shown)
        yield from drift_gauges(shown)
        yield from score_gauges(shown)


def _incidents(open_incidents: list[Incident]) -> list[GaugeMetricFamily]:
    family = gauge("incidents_open", "Open incidents.", *TARGET, "kind", "cause", "severity")
    counts = Counter((*astuple(i.target), i.kind, i.cause, i.severity) for i in open_incidents)
    for labels, count in counts.items():
        family.add_metric(labels, count)
    since = gauge("incident_opened_timestamp_seconds", "Of its oldest open incident.", *TARGET)
    oldest = {
        each.target: each.opened_at for each in reversed(open_incidents) if each.severity.rank
    }
    for target, opened_at in oldest.items():
        since.add_metric(astuple(target), opened_at)
    taken = gauge("incidents_acknowledged", "Open incidents that someone is on.", *TARGET, "kind")
    acknowledged = ((*astuple(i.target), i.kind) for i in open_incidents if i.is_acknowledged)
    for labels, count in Counter(acknowledged).items():
        taken.add_metric(labels, count)
    return [family, since, taken, _affected_apps(open_incidents)]


def _affected_apps(open_incidents: list[Incident]) -> GaugeMetricFamily:
    """A gauge apart: with this label on `incidents_open`, an incident would count once an app."""
    labels = (*TARGET, "kind", "cause", "severity", "app")
    family = gauge("app_incidents_open", "Open incidents that have hit the app.", *labels)
    gravest_first = sorted(open_incidents, key=lambda each: -each.severity.rank)
    counts = Counter(
        (*astuple(i.target), i.kind, i.cause, i.severity, app)
        for i in gravest_first
        for app in i.apps
    )
    for values, count in list(counts.items())[:_MAX_AFFECTED]:
        family.add_metric(values, count)
    return family


def _operations(shown: list[Status], probed: set[Target]) -> list[GaugeMetricFamily]:
    steered = gauge("actions_active", "Halts and reroutes in force.", *TARGET, "action")
    leased = gauge("target_probed", "1 while some replica probes it.", *TARGET)
    usd = gauge("probe_spend_today_usd", "Of the day's budget, by all replicas.", *TARGET)
    tokens = gauge("probe_spend_today_tokens", "The same in tokens.", *TARGET)
    for status in shown:
        target = astuple(status.record.target)
        for kind, count in Counter(each.kind for each in status.steering).items():
            steered.add_metric((*target, kind), count)
        if status.record.target in probed:
            leased.add_metric(target, 1)
        if status.spent_today.tokens:
            usd.add_metric(target, status.spent_today.usd)
            tokens.add_metric(target, status.spent_today.tokens)
    return [steered, leased, usd, tokens]


def _targets(shown: list[Status]) -> list[GaugeMetricFamily]:
    verdict = gauge("target_verdict", "1 for the current verdict.", *TARGET, "verdict", "evidence")
    change = gauge("probe_change_score", "Evidence of change; the alarm is at 1.", *TARGET, "probe")
    success = gauge(
        "probe_last_success_timestamp_seconds", "Time of the last usable round.", *TARGET, "probe"
    )
    for status in shown:
        target = astuple(status.record.target)
        verdict.add_metric((*target, status.ruling.verdict, status.ruling.evidence), 1)
        for round_ in status.valid_rounds:
            success.add_metric((*target, round_.probe), round_.time)
            if round_.change_score is not None:
                change.add_metric((*target, round_.probe), round_.change_score)
    return [verdict, change, success]
