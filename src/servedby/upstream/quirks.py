"""Learns how a model must be asked, from what it rejects and from answers lost to reasoning."""

from dataclasses import replace

from servedby.core.words import Outcome
from servedby.dialects.base import Quirks
from servedby.dialects.reading import Reading
from servedby.text.answers import without_thinking

_EFFORTS = ("none", "minimal", "low")
_REASONING_ALLOWANCES = (0, 512, 2048)


def adapted(quirks: Quirks, reading: Reading) -> Quirks:
    """What to try after this reading; the same quirks if there is nothing to learn."""
    if reading.exchange.status in (400, 422):
        return _after_rejection(quirks, reading.reply.error_message.lower())
    if reading.exchange.outcome is not Outcome.OK or not is_lost_to_reasoning(reading):
        return quirks
    if quirks.effort is None and not quirks.reasoning_allowance:
        return replace(quirks, effort=_EFFORTS[0])
    larger = [size for size in _REASONING_ALLOWANCES if size > quirks.reasoning_allowance]
    return replace(quirks, reasoning_allowance=larger[0]) if larger else quirks


def is_lost_to_reasoning(reading: Reading) -> bool:
    return reading.reply.is_cut_off and not without_thinking(reading.reply.text)


def _after_rejection(quirks: Quirks, message: str) -> Quirks:
    if quirks.takes_max_tokens and "max_completion_tokens" in message:
        return replace(quirks, takes_max_tokens=False)
    if quirks.takes_temperature and "temperature" in message:
        return replace(quirks, takes_temperature=False)
    if "output limit was reached" in message and not quirks.reasoning_allowance:
        return replace(quirks, effort=_EFFORTS[0], reasoning_allowance=_REASONING_ALLOWANCES[1])
    if quirks.effort:
        # Errors about the effort are worded in too many ways to match.
        higher = _EFFORTS[_EFFORTS.index(quirks.effort) + 1 :]
        if higher:
            return replace(quirks, effort=higher[0])
        allowance = max(quirks.reasoning_allowance, _REASONING_ALLOWANCES[1])
        return replace(quirks, effort=None, reasoning_allowance=allowance)
    return quirks
