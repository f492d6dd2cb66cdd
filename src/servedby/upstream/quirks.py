"""Learns how a model must be asked, from what it rejects and from answers lost to reasoning."""

import re
from dataclasses import replace

from servedby.core.words import Outcome
from servedby.dialects.probing import Feature, Question, Quirks
from servedby.dialects.reading import Reading
from servedby.text.answers import without_thinking

_EFFORTS = ("none", "minimal", "low")
_REASONING_ALLOWANCES = (0, 512, 2048)
_NO_LIMIT = re.compile(
    r"(unsupported|unknown|unrecognized) \w+:? \W?max_(output|completion)_tokens"
)
_MUST_STREAM = re.compile(
    r"stream\W* must be|must be stream|only support\w* stream|streaming is req"
)


def adapted(quirks: Quirks, question: Question, reading: Reading) -> Quirks:
    """What to try after this reading; the same quirks if there is nothing to learn."""
    if reading.exchange.status in (400, 403, 422):
        return _after_rejection(quirks, question, reading.reply.error_message.lower())
    if reading.exchange.outcome is not Outcome.OK or not question.wants_answer:
        return quirks
    if not is_lost_to_reasoning(reading) or question.feature is Feature.THINKING:
        return quirks
    if quirks.effort is None and not quirks.reasoning_allowance:
        return replace(quirks, effort=_EFFORTS[0])
    larger = [size for size in _REASONING_ALLOWANCES if size > quirks.reasoning_allowance]
    return replace(quirks, reasoning_allowance=larger[0]) if larger else quirks


def without_rejections(quirks: Quirks) -> Quirks:
    """That a model reasons is kept: asked at its usual effort, it would answer differently."""
    reasons = quirks.effort or quirks.reasoning_allowance
    effort = _EFFORTS[0] if reasons else None
    return Quirks(effort=effort, reasoning_allowance=quirks.reasoning_allowance)


def is_lost_to_reasoning(reading: Reading) -> bool:
    reply = reading.reply
    return reply.is_cut_off and not (without_thinking(reply.text) or reply.top_logprobs)


def _after_rejection(quirks: Quirks, question: Question, message: str) -> Quirks:
    room_to_reason = max(quirks.reasoning_allowance, _REASONING_ALLOWANCES[1])
    if _NO_LIMIT.search(message):
        return replace(quirks, takes_a_limit=False)
    if quirks.takes_max_tokens and "max_completion_tokens" in message:
        return replace(quirks, takes_max_tokens=False)
    if quirks.takes_temperature and "temperature" in message:
        return replace(quirks, takes_temperature=False)
    if quirks.wants_logprobs(question):
        return replace(quirks, takes_logprobs=False)
    if _MUST_STREAM.search(message):
        return replace(quirks, must_stream=True)
    if "output limit was reached" in message and not quirks.reasoning_allowance:
        return replace(quirks, effort=_EFFORTS[0], reasoning_allowance=room_to_reason)
    # Errors about the effort are worded in too many ways to match.
    if quirks.effort and question.wants_answer:
        higher = _EFFORTS[_EFFORTS.index(quirks.effort) + 1 :]
        if higher:
            return replace(quirks, effort=higher[0])
        return replace(quirks, effort=None, reasoning_allowance=room_to_reason)
    return quirks
