"""The familiar thresholds. They have no false-alarm rate, so they alarm only if told to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from servedby.config.probes import Rule, Rules
from servedby.core.findings import Finding
from servedby.core.times import DAY_S
from servedby.core.words import Kind, Severity
from servedby.store.rounds import Round

WEEK_S = 7 * DAY_S


@dataclass(frozen=True, slots=True)
class Past:
    baseline: Sequence[Round]
    week: Sequence[Round]
    """The usable rounds of the last seven days, oldest first."""


def _paired(round_: Round, earlier: Sequence[Round], figure: str) -> tuple[float, float] | None:
    """Its mean then and now, on the questions that both sides answered: an error moves neither."""

    def values(each: Round) -> dict[str, float]:
        scores = {cell: float(category) for cell, category in each.answers.items()}
        return scores if figure == "scores" else each.figures.get(figure, {})

    now = values(round_)
    pairs = [
        (old, now[cell]) for each in earlier for cell, old in values(each).items() if cell in now
    ]
    return (fmean(old for old, _ in pairs), fmean(new for _, new in pairs)) if pairs else None


def _weekly_drop(round_: Round, past: Past) -> float | None:
    means = _paired(round_, past.week, "scores")
    return 1 - means[1] / means[0] if means and means[0] else None


def _accuracy_drop(round_: Round, past: Past) -> float | None:
    means = _paired(round_, past.baseline, "scores")
    return means[0] - means[1] if means else None


def _length_change(round_: Round, past: Past) -> float | None:
    means = _paired(round_, past.baseline, "lengths")
    return abs(means[1] / means[0] - 1) if means and means[0] else None


def _refusal_rise(round_: Round, past: Past) -> float | None:
    means = _paired(round_, past.baseline, "refusals")
    return means[1] - means[0] if means else None


def _cosine(round_: Round, _: Past) -> float | None:
    value: float | None = round_.figures.get("centroid_cosine")
    return value


_RULES: dict[str, tuple[Callable[[Round, Past], float | None], Kind, str]] = {
    "accuracy_critical": (_accuracy_drop, Kind.CANARY_REGRESSION, "accuracy is {:.0%} down"),
    "accuracy_warning": (_accuracy_drop, Kind.CANARY_REGRESSION, "accuracy is {:.0%} down"),
    "weekly_drop": (_weekly_drop, Kind.CANARY_REGRESSION, "the score is {:.0%} under the week's"),
    "refusals": (_refusal_rise, Kind.CANARY_REGRESSION, "refusals are {:.0%} up"),
    "length": (_length_change, Kind.OUTPUT_DRIFT, "length is off by {:.0%}"),
    "cosine": (_cosine, Kind.OUTPUT_DRIFT, "the cosine to the baseline is {:.2f}"),
}


def apply_rules(rules: Rules, round_: Round, past: Past) -> dict[str, dict[str, Any]]:
    """Each rule that can be judged: its value, rounds running over its limit, and if it fires."""
    last = past.week[-1].figures.get("rules", {}) if past.week else {}
    results = {}
    for name, (measure, _, _) in _RULES.items():
        rule: Rule = getattr(rules, name)
        if (value := measure(round_, past)) is not None:
            value = round(value, 6)
            is_over = value < rule.threshold if name == "cosine" else value >= rule.threshold
            running = last.get(name, {}).get("running", 0) + 1 if is_over else 0
            results[name] = {"value": value, "running": running, "fires": running >= rule.rounds}
    return results


def rules_finding(
    detector: str, rules: Rules, results: dict[str, dict[str, Any]]
) -> Finding | None:
    alarms = [
        name for name, each in results.items() if each["fires"] and getattr(rules, name).alarm
    ]
    if not alarms:
        return None
    reasons = dict.fromkeys(_RULES[name][2].format(results[name]["value"]) for name in alarms)
    return Finding(
        detector=detector,
        kind=_RULES[alarms[0]][1],
        severity=Severity.CRITICAL if "accuracy_critical" in alarms else Severity.WARNING,
        summary=f"On the canaries, {' and '.join(reasons)}.",
        evidence={"rules": alarms, "rests_on": "probes"},
    )
