"""A prompt cache that has stopped working, for requests that it used to work for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from servedby.checks.base import ParsedExchange, onset_of_fall
from servedby.checks.memory import Memory
from servedby.core.apps import of_app
from servedby.core.exchange import Usage
from servedby.core.findings import Finding, Recovery, Signal, Strength
from servedby.core.lacks import Lack
from servedby.core.phrases import phrase
from servedby.core.words import Cause, Kind
from servedby.stats.alarms import Pace
from servedby.stats.series import Normal, Sample, Series, mean

_DETECTOR = "cache"
# Providers cache nothing shorter.
_MIN_INPUT_TOKENS = 1024
_HIGHEST_MINIMUM_TOKENS = 4096
_MIN_DROP = 0.25
_ALARM_RATIO = 0.6
_RECOVERY_RATIO = 0.8
_PAUSES_S = (300, 3600)
_CACHE_MARKS = re.compile(rb'"cache(?:_control|Point|dContent)"')


@dataclass(slots=True)
class _Baselines:
    by_class: dict[str, Normal] = field(default_factory=dict)
    is_reported: bool = False
    marked_classes: list[str] = field(default_factory=list)
    """Those whose baseline was learnt on requests that the client marked for caching."""


@dataclass(slots=True)
class _Watch:
    by_class: dict[str, Series] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)


def check_cache(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    usage = seen.exchange.usage
    is_judged = seen.is_own_answer and seen.reading.request.is_comparable
    if not is_judged or not usage.input_tokens or usage.input_tokens < _MIN_INPUT_TOKENS:
        return
    detector = of_app(_DETECTOR, seen.exchange.app)
    baselines = memory.shared(seen.target, detector, _Baselines)
    # Some upstreams leave the count out when it is zero, and others always do.
    baselines.is_reported |= usage.cached_tokens is not None and not seen.reading.span
    if usage.cached_tokens is None and not baselines.is_reported:
        return
    watch, name = memory.own(seen.target, detector, _Watch), _class_of(seen)
    normal = baselines.by_class.get(name) or baselines.by_class.setdefault(name, Normal())
    series = watch.by_class.get(name) or watch.by_class.setdefault(name, Series())
    if not normal.is_full and memory.is_left_out(seen.target):
        return
    if not normal.is_usable and name not in baselines.marked_classes and _is_marked(seen):
        baselines.marked_classes.append(name)
    share = min((usage.cached_tokens or 0) / usage.input_tokens, 1.0)
    # Unlike reasoning, a hit on a known prefix does not depend on what a conversation is about.
    uid, time = seen.exchange.uid[-16:], seen.exchange.time
    series.add(Sample(uid, round(share, 3), usage.input_tokens, time=time), normal)
    # The pace is the target's, so that its apps share one false-alarm budget.
    threshold = memory.own(seen.target, _DETECTOR, _Watch).pace.log_threshold(_DETECTOR, time)

    def is_large(window: list[Sample]) -> bool:
        if mean(window) > min(_ALARM_RATIO * normal.mean, normal.mean - _MIN_DROP):
            return False
        # Longer questions lower the share of a cache that works, and so does a prompt that has
        # dropped below the model's minimum.
        has_fallen = _mean_cached(window) <= _ALARM_RATIO * _mean_cached(normal.samples)
        least_input = min(0.7 * _mean_input(normal.samples), _HIGHEST_MINIMUM_TOKENS)
        return has_fallen and _mean_input(window) >= least_input

    if not series.is_alarmed and (window := series.fall(normal, threshold, is_large)):
        series.turn(alarmed=True)
        is_unmarked = name in baselines.marked_classes and not _is_marked(seen)
        cause = Cause.CLIENT if is_unmarked else Cause.UPSTREAM
        # Without the whole request, we cannot see what the client may have done to its cache.
        is_unseen = Lack.BODIES in seen.reading.lacks
        yield _finding(seen, window, normal, Cause.UNKNOWN if is_unseen else cause)
    elif series.is_alarmed and _has_recovered(series, normal):
        # The cache works again, though rarer classes of request may not have shown it yet.
        for each in watch.by_class.values():
            each.turn(alarmed=False)
        yield Recovery(detector)


def _is_marked(seen: ParsedExchange) -> bool:
    return seen.reading.first_in_request(_CACHE_MARKS) is not None


def _has_recovered(series: Series, normal: Normal) -> bool:
    latest = series.latest()
    return bool(latest) and mean(latest) >= _RECOVERY_RATIO * normal.mean


def _class_of(seen: ParsedExchange) -> str:
    """New conversations and long pauses miss a healthy cache."""
    lineage = seen.lineage
    pause = sum(lineage.prefix_age_s > limit for limit in _PAUSES_S)
    return f"{lineage.known_prefix} {pause} {seen.reading.view}".rstrip()


def _mean_cached(samples: list[Sample]) -> float:
    return fmean(sample.value * sample.context for sample in samples)


def _mean_input(samples: list[Sample]) -> float:
    return fmean(sample.context for sample in samples)


def _finding(seen: ParsedExchange, window: list[Sample], normal: Normal, cause: Cause) -> Finding:
    before = normal.mean
    # The newest third: the window may reach back to before the collapse.
    after = mean(window[-max(len(window) // 3, 10) :])
    tokens, exchange = round(_mean_input(window)), seen.exchange
    then, now = (
        seen.setting.prices.cost_usd(
            seen.target.host,
            [exchange.served_model, seen.target.model],
            Usage(tokens, 0, round(tokens * share)),
            exchange.time,
        )
        for share in (before, after)
    )
    extra_usd = None if then is None or now is None else round(1000 * (now - then), 2)
    return Finding(
        detector=of_app(_DETECTOR, exchange.app),
        app=exchange.app,
        kind=Kind.CACHE_COLLAPSE,
        what=phrase(
            "cache.collapse",
            before=round(before, 3),
            after=round(after, 3),
            extra_tokens=round(tokens * (before - after)),
            extra_usd_per_1000_requests=extra_usd,
            is_unmarked=cause is Cause.CLIENT,
        ),
        onset=onset_of_fall(window, normal, exchange.time),
        cause=cause,
        strength=Strength.MEASURED,
    )
