"""Reasoning that has become shorter, for requests like the earlier ones.

Short conversations count as one sample each. Long ones are left to `reasoning_turns`, once that
has its baseline. The two draw on one share of the false-alarm budget.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean, median

from servedby.checks.base import ParsedExchange, onset_of_fall
from servedby.checks.memory import Memory
from servedby.checks.reasoning_turns import (
    ALARM_RATIO,
    COUNTED,
    ESTIMATED,
    PRESENT,
    RECOVERY_RATIO,
    Turn,
    Turns,
)
from servedby.core.apps import of_app
from servedby.core.findings import Finding, Onset, Recovery, Signal, Strength
from servedby.core.lacks import Lack
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.words import Cause, Kind
from servedby.dialects.reading import Reading
from servedby.stats.alarms import Pace
from servedby.stats.conversations import Usual
from servedby.stats.series import Normal, Sample, Series, mean

_DETECTOR = "reasoning_length"
_MAX_PROMPT_RATIO = 1.3
_CONVERSATIONS_TO_SETTLE = 3
_MAX_PROMPTS = 64
_MAX_CLASSES = 8
_AGENT_TURNS = 8
_BYTES_PER_TOKEN = 4
_THINKING_TYPE = re.compile(rb'"thinking"\s*:\s*\{[^{}]{0,200}?"type"\s*:\s*"(\w{1,20})"')


@dataclass(slots=True)
class _Baselines:
    by_class: dict[str, Normal] = field(default_factory=dict)
    conversations_by_prompt: dict[str, list[str]] = field(default_factory=dict)
    turns_by_class: dict[str, dict[str, Usual]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # An earlier release began a baseline with 50 turns, even of a single conversation.
        for normal in self.by_class.values():
            if len({each.conversation for each in normal.samples}) < len(normal.samples):
                samples, normal.samples = normal.samples, []
                for sample in samples:
                    normal.learn(sample)


@dataclass(slots=True)
class _Watch:
    by_class: dict[str, Series] = field(default_factory=dict)
    pace: Pace = field(default_factory=Pace)
    turns_by_class: dict[str, Turns] = field(default_factory=dict)

    @property
    def is_alarmed(self) -> bool:
        return any(each.is_alarmed for each in self.by_class.values()) or any(
            each.is_alarmed for each in self.turns_by_class.values()
        )


def check_reasoning_length(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    turn = _turn_of(seen)
    if turn is None or not seen.is_own_answer or seen.reading.reply.is_cut_off:
        return
    detector = of_app(_DETECTOR, seen.exchange.app)
    baselines = memory.shared(seen.target, detector, _Baselines)
    watch = memory.own(seen.target, detector, _Watch)
    was_alarmed, is_left_out = watch.is_alarmed, memory.is_left_out(seen.target)
    name = _class_of(seen, baselines)
    narrow_name = f"{name} {_role_of(seen)}"
    if turn.is_estimate:
        name = f"{narrow_name} {ESTIMATED}"
    normal = _used(baselines.by_class, name, Normal)
    series = _used(watch.by_class, name, Series)
    usuals = _used(baselines.turns_by_class, narrow_name, dict)
    turns = _used(watch.turns_by_class, narrow_name, Turns)
    # The pace is the target's, so that its apps share one false-alarm budget.
    pace = memory.own(seen.target, _DETECTOR, _Watch).pace
    threshold = partial(pace.log_threshold, _DETECTOR, turn.time)

    is_judged_by_turn = PRESENT in usuals and usuals[PRESENT].is_usable
    if is_judged_by_turn or not is_left_out:
        learn = not is_left_out and not series.is_alarmed
        if fallen := turns.see(turn, usuals, threshold, learn=learn):
            measure, fall = fallen
            onset = Onset(fall.time, is_estimate=True, of=fall.turns)
            yield _finding(seen, measure, fall.before, fall.after, fall.conversations, onset)
    # A zero that is only inferred has no place among the provider's own counts.
    is_sample = turn.is_estimate or _counted_tokens(seen.reading) is not None
    is_free = series.is_alarmed or not turns.is_alarmed
    if is_sample and is_free and (normal.is_full or not is_left_out):
        yield from _see_sample(seen, turn, series, normal, threshold, is_judged_by_turn)
    if was_alarmed and not watch.is_alarmed:
        yield Recovery(detector)


def _see_sample(
    seen: ParsedExchange,
    turn: Turn,
    series: Series,
    normal: Normal,
    log_threshold: Callable[[int], float],
    is_judged_by_turn: bool,
) -> Iterator[Finding]:
    sample = Sample(turn.conversation, math.log1p(turn.tokens), math.log1p(turn.prompt_chars))
    sample.time = turn.time
    series.add(sample, normal)
    if not series.recent or series.recent[-1] is not sample:
        return  # One test for each conversation is enough.
    threshold = log_threshold(1)

    def ratio(window: list[Sample]) -> float:
        return math.exp(mean(window) - normal.mean)

    def is_large(window: list[Sample]) -> bool:
        if ratio(window) > ALARM_RATIO or not _has_like_prompts(window, normal.samples):
            return False
        # This test takes conversations to be independent, which a run of tasks is not.
        return not is_judged_by_turn or median(each.turns for each in window) < _AGENT_TURNS

    if not series.is_alarmed and (window := series.fall(normal, threshold, is_large)):
        series.turn(alarmed=True)
        before, after = (math.log(max(math.expm1(mean(s)), 1e-9)) for s in (normal.samples, window))
        onset = onset_of_fall(window, normal, turn.time)
        measure = ESTIMATED if turn.is_estimate else COUNTED
        yield _finding(seen, measure, before, after, len(window), onset)
    elif series.is_alarmed and (latest := series.latest()) and ratio(latest) >= RECOVERY_RATIO:
        series.turn(alarmed=False)


def _used[T](by_class: dict[str, T], name: str, new: Callable[[], T]) -> T:
    return remember(by_class, name, by_class.get(name) or new(), _MAX_CLASSES)


def _turn_of(seen: ParsedExchange) -> Turn | None:
    counted, request = _counted_tokens(seen.reading), seen.reading.request
    tokens = _estimated_tokens(seen.reading) if counted is None else counted
    if tokens is None:
        return None
    return Turn(
        seen.lineage.conversation,
        seen.exchange.time,
        tokens,
        is_estimate=counted is None and tokens > 0,
        calls_tools=bool(seen.exchange.tool_calls),
        earlier_turns=len(request.turns) // 2,
        prompt_chars=_prompt_chars(seen.reading),
    )


def _prompt_chars(reading: Reading) -> int:
    if turns := reading.request.turns:
        return len(turns[-1].text)
    return _BYTES_PER_TOKEN * (reading.exchange.usage.input_tokens or 0) if reading.span else 0


def _counted_tokens(reading: Reading) -> int | None:
    usage = reading.exchange.usage
    if reading.exchange.dialect == "gemini" and usage.output_tokens:
        return usage.reasoning_tokens or 0  # It leaves out a count of zero.
    return usage.reasoning_tokens


def _estimated_tokens(reading: Reading) -> int | None:
    """The output beyond what is visible. A server's own tools would add to that unseen."""
    exchange, reply = reading.exchange, reading.reply
    if not exchange.usage.output_tokens or reading.request.has_server_tools:
        return None
    if not reply.reasoned:
        # Anthropic sends a block for all thinking. Others may hide it, if the client asks.
        return 0 if exchange.dialect == "anthropic" and exchange.requested_effort else None
    arguments = (part for call in reply.tool_calls.values() for part in call.arguments)
    visible = "".join([*reply.text_parts, *arguments]).encode(errors="replace")
    # Some of it was reasoning, however few tokens the visible part took.
    output = exchange.usage.output_tokens
    return max(output - len(visible) // _BYTES_PER_TOKEN, math.ceil(output / 10))


def _role_of(seen: ParsedExchange) -> str:
    """Subagents share their parent's conversation, and Anthropic's effort is not its switch."""
    is_anthropic = seen.exchange.dialect == "anthropic"
    switch = seen.reading.first_in_request(_THINKING_TYPE) if is_anthropic else None
    role = f"{seen.reading.request.has_tools:d}{seen.lineage.is_side_task:d}"
    return f"{role} {switch[1].decode()}" if switch else role


def _class_of(seen: ParsedExchange, baselines: _Baselines) -> str:
    """Requests are alike if they ask for the same effort from the same client and prompt.

    A system prompt that differs in every conversation is left out.
    """
    exchange, known = seen.exchange, baselines.conversations_by_prompt
    prompt = exchange.prompt_hash or ""
    conversations = remember(known, prompt, known.get(prompt, []), _MAX_PROMPTS)
    is_settled = len(conversations) >= _CONVERSATIONS_TO_SETTLE
    if not is_settled and seen.lineage.conversation not in conversations:
        conversations.append(seen.lineage.conversation)
    name = f"{exchange.requested_effort} {exchange.client} {prompt if is_settled else ''}"
    name += seen.reading.view
    return f"{name} {exchange.provider}" if exchange.provider else name


def _has_like_prompts(window: list[Sample], baseline: list[Sample]) -> bool:
    shift = fmean(s.context for s in window) - fmean(s.context for s in baseline)
    return abs(shift) <= math.log(_MAX_PROMPT_RATIO)


def _finding(
    seen: ParsedExchange, measure: str, before: float, after: float, count: int, onset: Onset
) -> Finding:
    """`before` and `after` are shares of turns, or logarithms of tokens."""
    if measure == PRESENT:
        what = phrase("reasoning.rarer", before=_share(before), after=_share(after))
    else:
        what = (
            phrase("reasoning.shorter") if measure == COUNTED else phrase("reasoning.estimated")
        ).given(before_tokens=round(math.exp(before)), after_tokens=round(math.exp(after)))
    # A span may leave out that the client asked for less, or asked easier questions.
    lacks = seen.reading.lacks
    is_unseen = Lack.TEXT in lacks or (Lack.BODIES in lacks and not seen.exchange.requested_effort)
    return Finding(
        detector=of_app(_DETECTOR, seen.exchange.app),
        app=seen.exchange.app,
        kind=Kind.EFFORT_LOWERED,
        what=what.given(conversations=count, requested_effort=seen.exchange.requested_effort),
        onset=onset,
        cause=Cause.UNKNOWN if is_unseen else Cause.UPSTREAM,
        strength=Strength.MEASURED,
    )


def _share(levelled: float) -> float:
    return round(min(max(levelled, 0.0), 1.0), 2)
