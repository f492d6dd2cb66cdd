"""Reasoning that stops at exactly one length again and again, as if it were cut off there."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.core.findings import Finding, Onset, Recovery, Signal, Strength
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.words import Kind
from servedby.stats.alarms import Pace
from servedby.stats.recovery import Episode
from servedby.stats.tails import log_binomial_tail

_DETECTOR = "reasoning_spike"
_MIN_TOKENS = 64
_RECENT_SIZE = 100
_BASELINE_SIZE = 200
_MIN_BASELINE_SIZE = 50
_MAX_EFFORTS = 6
_MIN_HITS = 6
_MIN_SHARE = 0.15
_MIN_LEAD = 3
# How much likelier than its neighbours a value may be without any fault.
_UNEVENNESS = 2


@dataclass(slots=True)
class _Baselines:
    by_effort: dict[str, list[int]] = field(default_factory=dict)


@dataclass(slots=True)
class _Watch:
    by_effort: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    """Recent lengths, each with a hash of its prompt."""
    first_seen: dict[str, float] = field(default_factory=dict)
    """When each of the recent lengths came first."""
    pace: Pace = field(default_factory=Pace)
    spike: int | None = None
    spike_effort: str = ""
    episode: Episode = field(default_factory=Episode)


def check_reasoning_spike(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    tokens = seen.exchange.usage.reasoning_tokens
    if not tokens or not seen.is_own_answer or seen.reading.reply.is_cut_off:
        return
    effort = str(seen.exchange.requested_effort)
    watch = memory.own(seen.target, _DETECTOR, _Watch)
    if watch.spike is not None:
        if effort == watch.spike_effort and _has_ended(watch, watch.spike, tokens):
            watch.spike = None
            yield Recovery(_DETECTOR)
        return

    baselines = memory.shared(seen.target, _DETECTOR, _Baselines).by_effort
    baseline = remember(baselines, effort, baselines.get(effort, []), _MAX_EFFORTS)
    if len(baseline) < _BASELINE_SIZE and memory.is_left_out(seen.target):
        return
    recent = remember(watch.by_effort, effort, watch.by_effort.get(effort, []), _MAX_EFFORTS)
    key, now = f"{effort} {tokens}", seen.exchange.time
    is_known = any(length == tokens for length, _ in recent)
    began = watch.first_seen.get(key, now) if is_known else now
    remember(watch.first_seen, key, began, 2 * _RECENT_SIZE)
    recent.append((tokens, seen.lineage.prompt_id))
    is_usable = len(baseline) >= _MIN_BASELINE_SIZE
    if len(recent) > (_RECENT_SIZE if is_usable else 0):
        oldest, _ = recent.pop(0)
        baseline += [oldest] if len(baseline) < _BASELINE_SIZE else []

    threshold = watch.pace.log_threshold(_DETECTOR, now)
    if tokens < _MIN_TOKENS or [length for length, _ in recent].count(tokens) < _MIN_HITS:
        return
    lengths = _without_repeats(recent)
    hits, reaching = lengths.count(tokens), sum(length >= tokens for length in lengths)
    if (
        hits >= max(_MIN_HITS, _MIN_SHARE * reaching)
        and _log_p(tokens, lengths, baseline) <= -threshold
    ):
        watch.spike, watch.spike_effort = tokens, effort
        watch.episode = Episode(faults=hits, clean_between=reaching - hits)
        recent.clear()
        yield _finding(tokens, lengths, baseline, began)


def _has_ended(watch: _Watch, spike: int, tokens: int) -> bool:
    if tokens == spike:
        watch.episode.fault()
    return tokens > spike and watch.episode.clean()


def _without_repeats(recent: list[tuple[int, str]]) -> list[int]:
    """A prompt that always takes the same length, as a health check may, counts once."""
    by_prompt: dict[str, list[int]] = {}
    for length, prompt in recent:
        by_prompt.setdefault(prompt, []).append(length)
    return [n for each in by_prompt.values() for n in (each if len(set(each)) > 1 else each[:1])]


def _log_p(value: int, lengths: list[int], baseline: list[int]) -> float:
    """Test the value's share among its neighbours, which a change of topic leaves alone."""
    # Some providers count in steps, such as 64, and then few values are possible at all.
    step = math.gcd(*(length - value for length in (*baseline, *lengths))) or 1
    reach = max(value // 4, 3 * step)
    near = Counter(length for length in lengths if abs(length - value) <= reach)
    hits = near.pop(value)
    # A value between the usual steps need not outdo those on them, which stand for many each.
    usual_step = math.gcd(*(length - baseline[0] for length in baseline)) or 1
    rivals = [
        n for length, n in near.items() if usual_step == step or (length - baseline[0]) % usual_step
    ]
    if hits < _MIN_LEAD * max(rivals, default=1):
        return 0.0
    chance = _UNEVENNESS / (2 * (reach // step) + 1)
    if (known := baseline.count(value)) > 1:
        chance = max(chance, _UNEVENNESS * known / sum(abs(n - value) <= reach for n in baseline))
    # Every new length is a test, of whichever value it has.
    return log_binomial_tail(hits - 1, hits - 1 + near.total(), chance)


def _finding(value: int, lengths: list[int], baseline: list[int], began: float) -> Finding:
    # From its first appearance on: what came before would water the share down.
    since = lengths[lengths.index(value) :]
    share, usual = (
        each.count(value) / max(sum(length >= value for length in each), 1)
        for each in (since, baseline)
    )
    return Finding(
        detector=_DETECTOR,
        kind=Kind.REASONING_SPIKE,
        what=phrase(
            "reasoning.spike", tokens=value, share=round(share, 3), baseline_share=round(usual, 3)
        ),
        onset=Onset(began, is_estimate=True, bad=since.count(value), of=len(since)),
        strength=Strength.MEASURED,
    )
