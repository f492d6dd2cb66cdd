"""Gauges of the user's own scores."""

from collections.abc import Iterable
from dataclasses import astuple
from itertools import islice

from prometheus_client.core import GaugeMetricFamily

from servedby.metrics.labels import TARGET, gauge
from servedby.verdicts.status import Status

_MAX_SERIES = 1000


def score_gauges(shown: Iterable[Status]) -> list[GaugeMetricFamily]:
    labels = (*TARGET, "app", "name")
    means = gauge("score_mean", "Of your scores, in the baseline or of late.", *labels, "period")
    progress = gauge("score_baseline_ratio", "How much of a score's baseline is learnt.", *labels)
    standings = ((status.record.target, each) for status in shown for each in status.scores)
    for target, each in islice(standings, _MAX_SERIES):
        own = (*astuple(target), each.app or "", each.name)
        progress.add_metric(own, each.learnt / each.needed)
        for period, mean in (("baseline", each.baseline_mean), ("recent", each.recent_mean)):
            if mean is not None:
                means.add_metric((*own, period), mean)
    return [means, progress]
