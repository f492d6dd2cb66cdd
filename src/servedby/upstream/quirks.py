"""Learns how a model must be asked, from what it rejects and from its reasoning. Pure."""

import re
from collections.abc import Sequence
from dataclasses import replace

from servedby.core.words import Outcome
from servedby.dialects.probing import Feature, Question
from servedby.dialects.quirks import Gateway, LessThinking, Quirks, Switch
from servedby.dialects.reading import Reading
from servedby.text.answers import without_thinking
from servedby.upstream.caches import gateway_in

type Ladder = Sequence[LessThinking]

_ALLOWANCES = (512, 2048)
_MAX_LEAST_LIMIT = 2048
# Some servers count a few tokens of their own template as output.
_SLACK_TOKENS = 32
_NO_LIMIT = re.compile(
    r"(unsupported|unknown|unrecognized) \w+:? \W?max_(output|completion)_tokens"
)
_LEAST_LIMIT = re.compile(
    r"max_?\w*tokens.{0,80}?(?:>=|at least|greater than or equal to|minimum (?:of|is)) ?(\d+)"
    r"|at least (\d+) output tokens"
)
_MUST_STREAM = re.compile(
    r"stream\W* must be|must be stream|only support\w* stream|streaming is req"
)
_MUST_NOT_THINK = re.compile(r"enable_thinking.{0,40}(must be set to false|only support stream)")
_ABOUT_THINKING = re.compile(r"think|reason|effort")


def rejection_in(reading: Reading) -> str | None:
    """The provider's words, if it refused the request as it was written."""
    status = reading.exchange.status
    if status == 200:  # A gateway may have begun its answer before the provider refused.
        status = reading.reply.error_status
    return reading.reply.error_message.lower() if status in (400, 403, 422) else None


def after_rejection(quirks: Quirks, question: Question, message: str, ladder: Ladder) -> Quirks:
    """What to try next; the same quirks if there is nothing to learn."""
    if (fixed := _without_the_named_fault(quirks, question, message)) != quirks:
        return fixed
    if question.wants_logprobs(quirks):
        return replace(quirks, takes_logprobs=False)
    if "output limit was reached" in message:
        return _with_more_room(quirks, question, ladder)
    if question.feature is Feature.THINKING:
        return replace(quirks, takes_a_thinking_budget=False)
    is_about_thinking = _ABOUT_THINKING.search(message) is not None
    if question.feature is Feature.TOOL and "tool_choice" in message:
        may_help = is_about_thinking and not quirks.manner.reasons
        return _next_step(quirks, ladder) if may_help else quirks
    if question.feature is Feature.SCHEMA and re.search("format|schema", message):
        return quirks
    if question.picture and not is_about_thinking:
        return quirks
    # Errors about an effort are worded in too many ways to match.
    return _next_step(quirks, ladder) if question.applicable(quirks).effort else quirks


def _without_the_named_fault(quirks: Quirks, question: Question, message: str) -> Quirks:
    if _NO_LIMIT.search(message):
        return replace(quirks, takes_a_limit=False)
    if found := _LEAST_LIMIT.search(message):
        least = int((found[1] or found[2])[:9])
        return replace(quirks, least_limit=least) if least <= _MAX_LEAST_LIMIT else quirks
    if quirks.takes_max_tokens and "max_completion_tokens" in message:
        return replace(quirks, takes_max_tokens=False)
    if quirks.takes_temperature and "temperature" in message:
        return replace(quirks, takes_temperature=False)
    if _MUST_NOT_THINK.search(message):
        return replace(quirks, must_not_think=True, effort="none", switch=Switch.ENABLE_THINKING)
    if _MUST_STREAM.search(message):
        return replace(quirks, must_stream=True)
    if question.may_use_tools and "tools" in message and "/responses" in message:
        return replace(quirks, takes_tools_on_chat=False)
    return quirks


def after_answer(quirks: Quirks, question: Question, reading: Reading, ladder: Ladder) -> Quirks:
    """The same, so that reasoning takes neither the answer's place nor the budget."""
    if question.compose or question.feature is Feature.THINKING:
        return quirks
    is_lost = question.wants_answer and is_lost_to_reasoning(reading)
    if not (is_lost or _has_reasoned(reading)):
        return quirks
    if not question.wants_answer:
        output, limit = reading.exchange.usage.output_tokens, question.limit(quirks)
        if not (output and limit and output > limit + _SLACK_TOKENS):
            return quirks
        if not quirks.reasons_past_limit:
            quirks = replace(quirks, reasons_past_limit=True)
            return quirks if quirks.manner.reasons else _next_step(quirks, ladder)
    if quirks.effort in (None, "none") and not quirks.reasoning_allowance:
        return _next_step(quirks, ladder)
    return _with_more_room(quirks, question, ladder) if is_lost else quirks


def _next_step(quirks: Quirks, ladder: Ladder) -> Quirks:
    """Past the last one, the model reasons as it likes, and gets room for that."""
    current = (quirks.effort, quirks.switch)
    place = next((index + 1 for index, step in enumerate(ladder) if step == current), 0)
    if place < len(ladder):
        return replace(quirks, effort=ladder[place].effort, switch=ladder[place].switch)
    allowance = quirks.reasoning_allowance or _ALLOWANCES[0]
    return replace(quirks, effort=None, switch=None, reasoning_allowance=allowance)


def _with_more_room(quirks: Quirks, question: Question, ladder: Ladder) -> Quirks:
    if not question.wants_answer:  # It only has to be accepted.
        larger = [size for size in (16, *_ALLOWANCES) if size > quirks.counting_limit]
        may_help = larger and not question.compose
        return replace(quirks, counting_limit=larger[0]) if may_help else quirks
    if not quirks.manner.reasons:
        return _next_step(quirks, ladder)
    larger = [size for size in _ALLOWANCES if size > quirks.reasoning_allowance]
    return replace(quirks, reasoning_allowance=larger[0]) if larger else quirks


def noting_the_way(quirks: Quirks, question: Question, reading: Reading) -> Quirks:
    """Who stands between us and the model. This answer is no worse for it."""
    seen = gateway_in(reading.capture)
    gateway = seen if seen is Gateway.LITELLM else quirks.gateway or seen
    is_routed = reading.exchange.outcome is Outcome.OK and not question.compose
    provider = reading.exchange.provider if is_routed else quirks.provider
    return replace(quirks, gateway=gateway, provider=provider)


def following(quirks: Quirks, other: Quirks, ladder: Ladder) -> Quirks:
    """Asked as another endpoint has to be, wherever that one is the more particular."""
    if _rank(other) > _rank(quirks):
        steps = (each for each in ladder if each.effort == other.effort)
        effort, switch = next(steps, (other.effort, None))
        quirks = replace(quirks, effort=effort, switch=switch)
    is_always_lowered = other.reasons_past_limit or other.must_not_think
    return replace(
        quirks,
        takes_temperature=quirks.takes_temperature and other.takes_temperature,
        reasoning_allowance=max(quirks.reasoning_allowance, other.reasoning_allowance),
        reasons_past_limit=quirks.reasons_past_limit or is_always_lowered,
        provider=other.provider or quirks.provider,
    )


def _rank(quirks: Quirks) -> int:
    order = (None, "none", "minimal", "low")
    is_unstoppable = quirks.effort is None and quirks.reasoning_allowance
    return len(order) if is_unstoppable else order.index(quirks.effort)


def without_rejections(quirks: Quirks) -> Quirks:
    """How a model reasons is kept: asked at another effort, it would answer differently."""
    kept = Quirks(gateway=quirks.gateway, padding=quirks.padding, provider=quirks.provider)
    return replace(kept.thinking_like(quirks), must_not_think=quirks.must_not_think)


def is_lost_to_reasoning(reading: Reading) -> bool:
    reply = reading.reply
    return reply.is_cut_off and not (without_thinking(reply.text) or reply.top_logprobs)


def _has_reasoned(reading: Reading) -> bool:
    return reading.reply.reasoned or bool(reading.exchange.usage.reasoning_tokens)
