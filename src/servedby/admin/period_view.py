"""One model in two periods: what differs by more than chance, and whether the requests do too."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from servedby.admin.context import not_found
from servedby.admin.period_measures import CANARY, MEASURES, PROMPT_SIZE, Measure, Sample, Scale
from servedby.core.times import iso
from servedby.stats.periods import LEVEL, Units, holm, p_of_difference
from servedby.store import Connection, periods, targets
from servedby.store.periods import Period
from servedby.store.targets import TargetRecord

_MAX_MODELS = 100
_MAX_DOTS = 40
_MIXES = ("client", "prompt_hash", "requested_effort", "served_model")
_COMMONEST = 3
_MIN_SHARE_GAP, _MOST = 0.2, 0.75


@dataclass(frozen=True, slots=True)
class _Pair:
    scale: Scale
    before: Units
    after: Units

    @classmethod
    def of(cls, measure: Measure, old: Sample, new: Sample) -> "_Pair":
        return cls(measure.scale, measure.units(old), measure.units(new))


def compared(
    db: Connection, target_id: int | None, before: Period, after: Period
) -> dict[str, Any]:
    """A model's accounts are taken together, so that a new key does not end its history."""
    models = _models(targets.listed(db), after)
    asked = (own for own in models if target_id in (None, *(each.id for each in own)))
    if not (chosen := next(asked, [])) and target_id is not None:
        raise not_found("target")
    ids, spans = {each.id for each in chosen}, (before.without(after), after)
    old, new = map(Sample, periods.traffic(db, ids, *spans))

    canaries = _canaries(*(periods.canary_scores(db, ids, span) for span in spans))
    listed = models[:_MAX_MODELS] + [chosen] * (chosen in models[_MAX_MODELS:])
    return {
        "models": list(map(_model_record, listed)),
        "model": _model_record(chosen) if chosen else None,
        "before": _period_record(spans[0], old),
        "after": _period_record(spans[1], new),
        **differences(old, new, canary=canaries),
    }


def differences(old: Sample, new: Sample, **more: _Pair) -> dict[str, Any]:
    measures = _judged(more | {name: _Pair.of(each, old, new) for name, each in MEASURES.items()})
    return {"result": _overall(measures), "measures": measures, **_circumstances(old, new)}


def _models(records: Sequence[TargetRecord], period: Period) -> list[list[TargetRecord]]:
    """The targets of each. Those still in use come first, and the busiest of them."""
    grouped: dict[tuple[str, str], list[TargetRecord]] = {}
    for each in records:
        if each.target.model or each.exchanges:
            grouped.setdefault((each.target.host, each.target.model), []).append(each)

    def rank(own: list[TargetRecord]) -> tuple[bool, int]:
        is_idle = all(each.last_seen_at < period.since for each in own)
        return is_idle, -sum(each.exchanges for each in own)

    return sorted(grouped.values(), key=rank)


def _model_record(own: Sequence[TargetRecord]) -> dict[str, Any]:
    first = min(own, key=lambda each: each.id)
    return {"target_id": first.id, "host": first.target.host, "model": first.target.model or None}


def _period_record(period: Period, sample: Sample) -> dict[str, Any]:
    return {
        "since": iso(period.since),
        "until": iso(period.until),
        "exchanges": sample.exchanges,
        "conversations": sample.conversations,
        "sampled_share": sample.share,
    }


def _canaries(old: list[tuple[str, float]], new: list[tuple[str, float]]) -> _Pair:
    """Each round is a unit. Only rounds of the latest suite can be compared."""
    latest = next((version for version, _ in reversed(old + new)), None)
    scores = ([score for version, score in own if version == latest] for own in (old, new))
    return _Pair(CANARY, *(Units(np.array(own), np.ones(len(own))) for own in scores))


def _judged(pairs: dict[str, _Pair]) -> list[dict[str, Any]]:
    # One that was never anything but zero, such as reasoning in most models, is not worth a test.
    telling = {
        name: pair
        for name, pair in pairs.items()
        if pair.before.totals.any() or pair.after.totals.any() or name == "errors"
    }
    p_values = holm({name: p_of_difference(p.before, p.after) for name, p in telling.items()})
    return [_measure_record(name, pair, p_values.get(name)) for name, pair in telling.items()]


def _measure_record(name: str, pair: _Pair, p_value: float | None) -> dict[str, Any]:
    scale = pair.scale

    def side(units: Units) -> dict[str, Any]:
        own = np.sort(units.totals / units.weights)
        kept = own[np.linspace(0, len(own) - 1, min(len(own), _MAX_DOTS)).round().astype(int)]
        value = scale.shown(units.mean) if len(units) else None
        return {
            "value": value,
            "units": len(units),
            "spread": list(map(scale.shown, kept.tolist())),
        }

    gap = pair.after.mean - pair.before.mean if p_value is not None else 0.0
    if p_value is None or p_value > LEVEL:
        result = "too_few" if p_value is None else "chance"
    elif abs(gap) < scale.min_gap:
        result = "slight"
    else:
        result = "higher" if gap > 0 else "lower"
    is_rated = result in ("higher", "lower") and scale.better
    return {
        "name": name,
        "before": side(pair.before),
        "after": side(pair.after),
        "result": result,
        "is_worse": gap * scale.better < 0 if is_rated else None,
        "p_value": p_value,
    }


def _overall(measures: Sequence[dict[str, Any]]) -> str:
    results = {each["result"] for each in measures}
    if results & {"higher", "lower"}:
        return "differs"
    return "alike" if results - {"too_few"} else "too_few"


def _circumstances(old: Sample, new: Sample) -> dict[str, Any]:
    """What could explain a difference. These tests share a level of their own."""
    prompt_size = _Pair.of(PROMPT_SIZE, old, new)
    shares = {
        (name, value): (old.uses(name, value), new.uses(name, value))
        for name in _MIXES
        for value in dict.fromkeys([*_commonest(old, name), *_commonest(new, name)])
    }
    shares = {key: sides for key, sides in shares.items() if all(map(len, sides))}
    tested = {("input_tokens", None): (prompt_size.before, prompt_size.after), **shares}
    p_values = holm({key: p_of_difference(*sides) for key, sides in tested.items()})

    def has_moved(key: tuple[str, str | None]) -> bool:
        less, more = sorted(each.mean for each in shares[key])
        is_replaced = less == 0 and more >= _MOST  # That needs no test, however few there are.
        return is_replaced or (more - less >= _MIN_SHARE_GAP and p_values.get(key, 1) <= LEVEL)

    def mix(name: str) -> dict[str, Any]:
        keys = [key for key in shares if key[0] == name]
        values = [
            {"value": key[1], "before": shares[key][0].mean, "after": shares[key][1].mean}
            for key in keys
        ]
        return {"name": name, "differs": any(map(has_moved, keys)), "values": values}

    size = _measure_record("input_tokens", prompt_size, p_values.get(("input_tokens", None)))
    return {"prompt_size": size, "mixes": list(map(mix, _MIXES))}


def _commonest(sample: Sample, name: str) -> list[str | None]:
    return [value for value, _ in Counter(sample.columns[name]).most_common(_COMMONEST)]
