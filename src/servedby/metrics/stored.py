"""Gauges read from the store at each scrape, so that they outlive any restart."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import astuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from servedby.core.findings import Incident
from servedby.core.times import DAY_S
from servedby.store import Store, StoreUnavailableError, incidents
from servedby.verdicts.status import Status, statuses

_TARGET = ("host", "model", "account")
_MAX_TARGETS = 1000
# Nothing can resolve the incident of a retired key or model, and it should not alert for ever.
_IDLE_LIMIT_S = 7 * DAY_S


class StoredState(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = time.time()
        readable = _gauge("store_up", "1 if the database can be read.")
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


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"servedby_{name}", meaning, labels=labels)


def _incidents(open_incidents: Iterable[Incident]) -> GaugeMetricFamily:
    gauge = _gauge("incidents_open", "Open incidents.", *_TARGET, "kind", "cause", "severity")
    counts = Counter((*astuple(i.target), i.kind, i.cause, i.severity) for i in open_incidents)
    for labels, count in counts.items():
        gauge.add_metric(labels, count)
    return gauge


def _targets(shown: list[Status]) -> list[GaugeMetricFamily]:
    verdict = _gauge(
        "target_verdict", "1 for the current verdict.", *_TARGET, "verdict", "evidence"
    )
    change = _gauge(
        "probe_change_score", "Evidence of change; the alarm is at 1.", *_TARGET, "probe"
    )
    score = _gauge("canary_score_ratio", "Score of the last canary round.", *_TARGET)
    success = _gauge(
        "probe_last_success_timestamp_seconds", "Time of the last usable round.", *_TARGET, "probe"
    )
    for status in shown:
        target = astuple(status.record.target)
        verdict.add_metric((*target, status.ruling.verdict, status.ruling.evidence), 1)
        for round_ in status.valid_rounds:
            success.add_metric((*target, round_.probe), round_.time)
            if round_.change_score is not None:
                change.add_metric((*target, round_.probe), round_.change_score)
            if round_.score is not None:
                score.add_metric(target, round_.score)
    return [verdict, change, score, success]
