"""Gauges read from the store at each scrape, so that they outlive any restart."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servedby.core.findings import Incident
from servedby.core.times import DAY_S
from servedby.metrics.labels import TARGET, gauge
from servedby.metrics.quality import canary_gauges, drift_gauges
from servedby.store import Store, StoreUnavailableError, incidents
from servedby.verdicts.status import Status, statuses

_MAX_TARGETS = 1000
# Nothing can resolve the incident of a retired key or model, and it should not alert for ever.
_IDLE_LIMIT_S = 7 * DAY_S


class StoredState(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        readable = gauge("store_up", "1 if the database can be read.")
        try:
            with self._store.read() as db:
                everything, open_incidents = statuses(db, now), incidents.listed(db, only_open=True)
        except StoreUnavailableError:
            readable.add_metric((), 0)
            yield readable
            return
        readable.add_metric((), 1)
        yield readable

        troubled = {incident.target for incident in open_incidents}
        active = [each for each in everything if each.record.last_seen_at > now - _IDLE_LIMIT_S]
        active.sort(key=lambda s: (s.record.target in troubled, s.record.exchanges), reverse=True)
        shown = active[:_MAX_TARGETS]
        shown_targets = {each.record.target for each in shown}
        yield _incidents(each for each in open_incidents if each.target in shown_targets)
        yield from _targets(shown)
        yield from canary_gauges(shown)
        yield from drift_gauges(shown)


def _incidents(open_incidents: Iterable[Incident]) -> GaugeMetricFamily:
    family = gauge("incidents_open", "Open incidents.", *TARGET, "kind", "cause", "severity")
    counts = Counter((*astuple(i.target), i.kind, i.cause, i.severity) for i in open_incidents)
    for labels, count in counts.items():
        family.add_metric(labels, count)
    return family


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
