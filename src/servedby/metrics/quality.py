"""Gauges of how well targets answer: their last canary round, and drift in their traffic."""

from collections.abc import Iterable
from dataclasses import astuple

from prometheus_client.core import GaugeMetricFamily

from servedby.metrics.labels import TARGET, gauge
from servedby.verdicts.status import Status

_MAX_DIMENSIONS = 12
_FIGURES = {
    "errors": ("errors", "Questions that got no usable answer."),
    "latency_s": ("latency_seconds", "Median latency."),
    "length_mean": ("length_mean_characters", "Mean length of the answers."),
    "length_sd": ("length_deviation_characters", "Standard deviation of that length."),
    "refusal_rate": ("refusal_ratio", "Share of refusals."),
    "similarity": ("similarity_ratio", "Mean cosine to the baseline's answers."),
    "smallest_visible_drop": ("visible_drop_ratio", "The smallest drop that the suite can see."),
}


def canary_gauges(shown: Iterable[Status]) -> list[GaugeMetricFamily]:
    def family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return gauge(f"canary_{name}", f"Last canary round: {meaning}", *TARGET, "suite", *labels)

    score, bounds = family("score_ratio", "Score."), family("bound_ratio", "95% interval.", "bound")
    dimensions = family("dimension_ratio", "Score in one dimension.", "dimension")
    values = family("rule_value", "What a familiar rule measures.", "rule")
    firing = family("rule_firing", "1 if a familiar rule fires.", "rule")
    plain = {figure: family(*named) for figure, named in _FIGURES.items()}
    for status in shown:
        for round_ in (each for each in status.valid_rounds if each.score is not None):
            figures = round_.figures
            labels = (*astuple(status.record.target), figures["suite"])
            score.add_metric(labels, round_.score or 0)
            for name, bound in zip(("low", "high"), figures["interval"], strict=True):
                bounds.add_metric((*labels, name), bound)
            for name, value in list(figures["dimensions"].items())[:_MAX_DIMENSIONS]:
                dimensions.add_metric((*labels, name), value)
            for name, rule in figures.get("rules", {}).items():
                values.add_metric((*labels, name), rule["value"])
                firing.add_metric((*labels, name), rule["fires"])
            for name in (name for name in plain if figures.get(name) is not None):
                plain[name].add_metric(labels, figures[name])
    return [score, bounds, dimensions, values, firing, *plain.values()]


def drift_gauges(shown: Iterable[Status]) -> list[GaugeMetricFamily]:
    progress = gauge("drift_baseline_ratio", "How much of a traffic baseline is learnt.", *TARGET)
    score = gauge("drift_score", "Evidence of drift; the alarm is at 1.", *TARGET, "side")
    moved = gauge(
        "drift_feature_shift",
        "The features that moved most, in standard deviations.",
        *(*TARGET, "side", "feature"),
    )
    for status in shown:
        if (drift := status.drift) is None:
            continue
        target = astuple(status.record.target)
        progress.add_metric(target, drift.answers / drift.needed)
        sides = {"output": drift.output, "input": drift.input}
        for side, level in sides.items() if drift.is_learnt or drift.output.is_alarmed else ():
            score.add_metric((*target, side), level.score)
            for feature, shift in level.moved.items():
                moved.add_metric((*target, side, feature), shift)
    return [progress, score, moved]
