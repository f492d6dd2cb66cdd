"""Reduces a turn of an agent to the choices that the model made, each in its situation."""

import math
import re
from collections.abc import Iterator
from enum import Enum, auto

from servedby.checks.drift.words import hashed
from servedby.checks.threads import Step
from servedby.core.hashing import Hasher
from servedby.dialects.reading import Reading
from servedby.dialects.reply import ToolCall
from servedby.stats.choices import Steadiness
from servedby.text.answers import without_thinking
from servedby.text.style import prose_of
from servedby.text.words import words_of

YES, NO = "yes", "no"


class Moved(Enum):
    """How far something other than the model can move a habit."""

    HARDLY = auto()
    BY_REQUEST = auto()
    BY_AN_ODD_TASK = auto()
    BY_SUBJECT = auto()
    BY_ANY_TASK = auto()


HABITS = {
    "thinking": (Moved.HARDLY, Steadiness(0.02, 150, values=2)),
    "trailing space": (Moved.HARDLY, Steadiness(0.05, 100, values=2)),
    "text beside a call": (Moved.BY_REQUEST, Steadiness(0.1, 60, values=2)),
    "contractions": (Moved.BY_REQUEST, Steadiness(0.15, 30, values=2)),
    "several calls a turn": (Moved.BY_AN_ODD_TASK, Steadiness(0.1, 60, values=2)),
    "argument shape": (Moved.BY_AN_ODD_TASK, Steadiness(0.1, 50, values=8)),
    "opening words": (Moved.BY_SUBJECT, Steadiness(0.1, 40)),
    "closing words": (Moved.BY_SUBJECT, Steadiness(0.1, 40)),
    "last character": (Moved.BY_SUBJECT, Steadiness(0.1, 40, values=8)),
    "bold text": (Moved.BY_SUBJECT, Steadiness(0.2, 25, values=2)),
    "bullets": (Moved.BY_SUBJECT, Steadiness(0.2, 25, values=4)),
    "length": (Moved.BY_SUBJECT, Steadiness(0.2, 15, values=6)),
    "tool choice": (Moved.BY_ANY_TASK, Steadiness(0.08, 15, values=10)),
    "same tool again": (Moved.BY_ANY_TASK, Steadiness(0.1, 15, values=2)),
    "after a tool error": (Moved.BY_ANY_TASK, Steadiness(0.2, 15, values=3)),
    "finishing": (Moved.BY_ANY_TASK, Steadiness(0.1, 15, values=2)),
}

_MAX_CALLS = 4
_MAX_DEPTH_CLASS = 4
_TOOL_ERROR = re.compile(
    r"(?i)error|exception|traceback|failed|not found|no such|denied|exit(?:ed with)? code:? [1-9]"
)
_ERROR_WITHIN_CHARS = 200
_BULLET = re.compile(r"^ *([-*•]) ", re.MULTILINE)
_CONTRACTIBLE = re.compile(r"\bI(?:(['’])(?:ve|ll|m)| have| will| am)\b")
_SENTENCE_END = re.compile(r"[.!?]\s+|[\n。！？]")

type Choice = tuple[str, str, str]
"""A habit, the situation, and what was chosen. Only the names of tools are not hashed."""


def choices_of(reading: Reading, before: Step, after: Step, hasher: Hasher) -> list[Choice]:
    reply, stage = reading.reply, "later" if before.tool else "first"
    text = without_thinking(reply.text)
    has_thought = bool(reply.reasoned or reading.exchange.usage.reasoning_tokens)
    choices = [
        ("thinking", stage, _flag(has_thought or len(text) < len(reply.text.strip()))),
        ("finishing", str(min(before.depth.bit_length(), _MAX_DEPTH_CLASS)), _flag(not after.tool)),
    ]
    if calls := list(reply.tool_calls.values()):
        by_tool = {call.name: call for call in calls[:_MAX_CALLS]}
        choices += [
            ("text beside a call", stage, _flag(bool(text))),
            ("several calls a turn", "", _flag(len(calls) > 1)),
            *(("argument shape", name, _shape(call, hasher)) for name, call in by_tool.items()),
        ]
    if before.tool and _has_failed(reading):
        reaction = "stops" if not calls else "retries" if after.tool == before.tool else "turns"
        choices.append(("after a tool error", "", reaction))
    elif calls:
        choices.append(("tool choice", before.tool, after.tool))
        choices += [("same tool again", "", _flag(after.tool == before.tool))] * bool(before.tool)
    if text and (calls or before.tool):  # Plain chat follows the prompt, and has its own test.
        choices.append(("trailing space", "call" if calls else "", _flag(reply.text[-1].isspace())))
        situation = f"{f'{stage} call' if calls else 'answer'} {after.script}"
        choices += [(habit, situation, value) for habit, value in _manner(text, hasher)]
    return choices


def _manner(text: str, hasher: Hasher) -> Iterator[tuple[str, str]]:
    prose = prose_of(text).strip()
    sentences = list(filter(None, map(words_of, _SENTENCE_END.split(prose))))
    yield "length", str(3 ** int(math.log(len(text), 3)))
    yield "last character", "a" if text[-1].isalnum() else hashed(hasher, text[-1])
    if sentences:
        yield "opening words", hashed(hasher, sentences[0][0])
    if sentences[1:]:
        yield "closing words", hashed(hasher, sentences[-1][0])
    if "\n" in prose:
        yield "bold text", _flag("**" in prose)
    if short := _CONTRACTIBLE.search(prose):
        yield "contractions", _flag(bool(short[1]))
    if bullet := _BULLET.search(prose):
        yield "bullets", bullet[1]


def _shape(call: ToolCall, hasher: Hasher) -> str:
    return hasher(" ".join(call.argument_names), digits=4)


def _has_failed(reading: Reading) -> bool:
    turns = reading.request.turns
    return bool(turns and _TOOL_ERROR.search(turns[-1].text[:_ERROR_WITHIN_CHARS]))


def _flag(is_so: bool) -> str:
    return YES if is_so else NO
