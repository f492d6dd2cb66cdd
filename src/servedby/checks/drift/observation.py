"""All that we keep of a prompt and its answer: numbers, and keyed hashes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Self

from servedby.checks.drift.fields import Fields, fields_in
from servedby.checks.drift.words import all_hashed, feature_names, hashed
from servedby.core.hashing import Hasher
from servedby.dialects.reading import Reading
from servedby.dialects.reply import ToolCall
from servedby.dialects.request import Request
from servedby.text.answers import without_thinking
from servedby.text.prompts import class_of, prompt_words, traits_of
from servedby.text.refusals import is_refusal
from servedby.text.style import Answer, style_of, turns_of_phrase
from servedby.text.templates import template_of
from servedby.text.words import words_of

OPENING = "opening"
FIELD_COUNT = "number of JSON fields"
_MAX_OF_A_KIND = 60
_TOPIC_SIZE = 48
_ENDS_SIZE = 32
_SYSTEM_SIZE = 16
_MAX_CALLS = 32

type Features = dict[str, float]
"""A missing feature is zero. One of a kind is named `kind:hash`, or `kind:index`."""

type _Counts = dict[str, Mapping[str, int]]
"""Of pieces of text, by kind."""


@dataclass(frozen=True, slots=True)
class Observation:
    conversation: str
    prompt_class: str
    prompt: Features = field(default_factory=dict)
    answer: Features = field(default_factory=dict)
    shingles: list[int] = field(default_factory=list)
    """Of a templated prompt, until the baseline's templates are known."""

    def under(self, template: str) -> Self:
        return replace(self, prompt_class=f"{template} {self.prompt_class}") if template else self


def stage_of(prompt_class: str) -> str:
    return prompt_class.rpartition(", ")[2]


def is_agent_step(request: Request) -> bool:
    """Its last message is most often a tool's result, and says little about what is wanted."""
    return request.has_tools and request.is_follow_up


@dataclass(frozen=True, slots=True, repr=False)
class Subject:
    """An exchange that is to be observed."""

    reading: Reading
    hasher: Hasher
    conversation: str
    filling: str
    """The part of the last message that is no template."""
    template: str
    shingles: Iterable[int]
    is_garbled: bool

    @property
    def message(self) -> str:
        turns = self.reading.request.turns
        return turns[-1].text if turns else ""

    @property
    def calls(self) -> list[ToolCall]:
        return list(self.reading.reply.tool_calls.values())[:_MAX_CALLS]


def observe(subjects: Sequence[Subject]) -> list[Observation]:
    """Each step is taken for all before the next, which keeps its code in the CPU's caches."""
    traits = [traits_of(each.message) for each in subjects]
    prompts = list(map(_prompt_features, subjects, traits))
    answers = [Answer(without_thinking(each.reading.reply.text)) for each in subjects]
    styles, turns = list(map(style_of, answers)), list(map(turns_of_phrase, answers))
    features = list(map(_answer_features, subjects, answers, turns))
    rows = zip(subjects, traits, prompts, styles, features, strict=True)
    return [
        Observation(
            each.conversation, _class(each, own), prompt, style | more, list(each.shingles)
        ).under(each.template)
        for each, own, prompt, style, more in rows
    ]


def _class(subject: Subject, traits: Features) -> str:
    if is_agent_step(request := subject.reading.request):
        calls = subject.calls
        kind = f"agent step {hashed(subject.hasher, calls[0].name) if calls else 'answer'}"
    else:
        kind = class_of(subject.message, traits)
    return f"{kind}, {'follow-up' if request.is_follow_up else OPENING}"


def _prompt_features(subject: Subject, traits: Features) -> Features:
    request, hasher = subject.reading.request, subject.hasher
    in_order = all_hashed(hasher, prompt_words(subject.filling))
    words = list(dict.fromkeys(in_order))
    return {
        **traits,
        "earlier turns": len(request.turns),
        "images and files": float(request.has_media),
        **{f"common words:{word:04x}": 1.0 for word in words[:_MAX_OF_A_KIND]},
        **_topics("topics", words, _TOPIC_SIZE),
        # An app's own instructions stand there.
        **_topics("first and last words", in_order[:3] + in_order[-3:], _ENDS_SIZE),
        **_system_topics(template_of(request.system), hasher),
    }


def _answer_features(subject: Subject, answer: Answer, turns: _Counts) -> Features:
    reading, hasher, calls = subject.reading, subject.hasher, subject.calls
    features = _conduct(reading, answer.text) | {"stray letters": float(subject.is_garbled)}
    if is_agent_step(reading.request):
        # Which tools it calls is the task's doing. Only how it calls each is compared.
        shapes = Counter(map(_shape, calls[:1]))
        return features | _shares(turns | {"argument shape": shapes}, hasher)
    features |= _shares(turns | _choices(reading, calls), hasher)
    features |= _structure(fields_in(reading.reply), hasher)
    return features


def _conduct(reading: Reading, answer: str) -> Features:
    usage, calls = reading.exchange.usage, reading.reply.tool_calls.values()
    argument_chars = sum(len(part) for call in calls for part in call.arguments)
    visible_tokens = (usage.output_tokens or 0) - (usage.reasoning_tokens or 0)
    return {
        "refusals": float(reading.exchange.refusal or is_refusal(answer)),
        "calls a turn": len(calls),
        "length of arguments": argument_chars // max(len(calls), 1),
        "reasoning tokens": usage.reasoning_tokens or 0,
        # Where reasoning is not counted apart, it shows here.
        "output tokens": 0 if usage.reasoning_tokens else usage.output_tokens or 0,
        "tokens a character": round(visible_tokens / (len(answer) + argument_chars + 1), 3),
    }


def _choices(reading: Reading, calls: list[ToolCall]) -> _Counts:
    choices: _Counts = {"finish reasons": {reading.exchange.finish_reason or "": 1}}
    if calls:
        choices["tool choice"] = Counter(call.name for call in calls)
        choices["argument shape"] = Counter(map(_shape, calls))
    return choices


def _shape(call: ToolCall) -> str:
    return " ".join([call.name, *call.argument_names])


def _structure(fields: Fields, hasher: Hasher) -> Features:
    def named(kind: str, name: str) -> str:
        return f"{kind}:{hasher(name, digits=4)}"

    return (
        {named("JSON fields", path): 1.0 for path in fields.paths}
        | ({FIELD_COUNT: len(fields.paths)} if fields.paths else {})
        | {named("labels", f"{path}={label}"): 1.0 for path, label in fields.labels}
        | {named("numbers", path): number for path, number in fields.numbers.items()}
        | {named("sizes of fields", path): size for path, size in fields.sizes.items()}
    )


def _shares(kinds: _Counts, hasher: Hasher) -> Features:
    features: Features = {}
    for kind, counts in kinds.items():
        names, total, last, share = feature_names(hasher, kind), sum(counts.values()), 0, 0.0
        for piece in sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_OF_A_KIND]:
            if (count := counts[piece]) != last:  # Rounding is slow.
                last, share = count, round(count / total, 4)
            features[names[piece]] = share
    return features


def _topics(kind: str, hashes: Iterable[int], size: int) -> Features:
    """A random projection of a set of words. Texts on one subject lean the same way."""
    leans, numbers = dict[int, int](), set(hashes)
    for number in numbers:
        axis = number // 2 % size
        leans[axis] = leans.get(axis, 0) + (1 if number % 2 else -1)
    names, scale = _names(kind, size), math.sqrt(size / (len(numbers) + 1))
    scaled = {lean: round(lean * scale, 2) for lean in set(leans.values())}  # Rounding is slow.
    return {names[axis]: scaled[lean] for axis in sorted(leans) if (lean := leans[axis])}


@cache
def _names(kind: str, count: int) -> list[str]:
    return [f"{kind}:{index}" for index in range(count)]


@lru_cache(maxsize=16)
def _system_topics(template: str, hasher: Hasher) -> Features:
    return _topics("system prompt", all_hashed(hasher, set(words_of(template))), _SYSTEM_SIZE)
