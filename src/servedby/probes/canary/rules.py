"""The familiar thresholds. They have no false-alarm rate, so they alarm only if told to."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from servedby.config.probes import Rule, Rules
from servedby.core.comparisons import Different, Same
from servedby.core.phrases import phrase
from servedby.core.rounds import Round
from servedby.core.words import Kind
from servedby.probes.kinds.base import Past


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


_RULES: dict[str, tuple[Callable[[Round, Past], float | None], Kind]] = {
    "accuracy_critical": (_accuracy_drop, Kind.CANARY_REGRESSION),
    "accuracy_warning": (_accuracy_drop, Kind.CANARY_REGRESSION),
    "weekly_drop": (_weekly_drop, Kind.CANARY_REGRESSION),
    "refusals": (_refusal_rise, Kind.CANARY_REGRESSION),
    "length": (_length_change, Kind.OUTPUT_DRIFT),
    "cosine": (_cosine, Kind.OUTPUT_DRIFT),
}


def apply_rules(rules: Rules, round_: Round, past: Past) -> dict[str, dict[str, Any]]:
    """Each rule that can be judged: its value, rounds running over its limit, and if it fires."""
    last = past.week[-1].figures.get("rules", {}) if past.week else {}
    results = {}
    for name, (measure, _) in _RULES.items():
        rule: Rule = getattr(rules, name)
        if (value := measure(round_, past)) is not None:
            value = round(value, 6)
            is_over = value < rule.threshold if name == "cosine" else value >= rule.threshold
            running = last.get(name, {}).get("running", 0) + 1 if is_over else 0
            results[name] = {"value": value, "running": running, "fires": running >= rule.rounds}
    return results


def broken_rules(rules: Rules, results: dict[str, dict[str, Any]]) -> Same | Different:
    """Only those that are set to alarm."""
    values = {n: r["value"] for n, r in results.items() if r["fires"] and getattr(rules, n).alarm}
    what = phrase("canary.rules", rules=list(values), measured=values)
    if not values:
        return Same(what)
    kind = _RULES[next(iter(values))][1]
    return Different(what, kind, is_decisive="accuracy_critical" in values)
