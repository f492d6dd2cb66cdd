"""Finds wire marks that do not fit a claim. The marks, and their rules, are `proxy/marks.yaml`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

from pydantic import Field

from servedby.config.documents import Section, read_document
from servedby.core.bundled import bundled
from servedby.core.comparisons import Comparison, Different, Same
from servedby.core.lacks import Lack
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Outcome
from servedby.dialects.envelopes import ABSENT, field_at
from servedby.dialects.fields import as_object
from servedby.dialects.reading import Reading
from servedby.identity.claims import Claim

_WEIGHT_TO_ACCUSE = 2
# One leaked token or one error can be an accident, such as a quotation or a failover that failed.
_LOOSE_PLACES, _LOOSE_TO_ACCUSE = ("text", "error"), 2
_LITELLM_PREFIX = "llm_provider-"
_MAX_SEARCHED_CHARS = 1000
_MAX_SHOWN_CHARS = 80
_MAX_TOLD = 4
_HOLDERS = ("usage", "choices", "message")
# A token leaks where the answer begins or should have ended.
_EDGE_CHARS = 100
_ABOUT_TOKENS = re.compile(
    r"(?i)</?[|｜]|tokeni[sz]|(special|stop|control|end|eos|bos)\W(of\W\w+\W)?(token|sequence)"
    r"|template|prompt format|chatml|deepseek|qwen|llama|kimi|特殊|模板|分词"
)


class Mark(Section):
    place: Literal["field", "header", "id", "tool_call_id", "signature", "error", "text"] = Field(
        alias="in"
    )
    name: str = ""
    like: re.Pattern[str] | None = None
    positive: bool = False
    weight: int = Field(_WEIGHT_TO_ACCUSE, ge=0, le=_WEIGHT_TO_ACCUSE)
    also: tuple[str, ...] = ()
    not_in: tuple[str, ...] = ()
    of_model: bool = False

    @cached_property
    def path(self) -> list[str]:
        return self.name.split(".")

    @cached_property
    def key(self) -> str:
        """A response whose `_keys` lack it cannot show this mark."""
        if self.place == "field":
            return next((each for each in self.path if each not in _HOLDERS), self.path[0])
        return self.name if self.place == "header" else self.place


class Owner(Section):
    name: str
    serves: tuple[str, ...] = ()
    owned_by: tuple[str, ...] = ()
    marks: tuple[Mark, ...]


@dataclass(frozen=True, slots=True)
class Sighting:
    place: str
    name: str
    shown: str
    """What matched the mark's pattern, and so nothing of the user's."""


@dataclass(frozen=True, slots=True)
class Foreign:
    """One response's marks of an owner that cannot serve the claimed model."""

    owner: str
    sightings: tuple[Sighting, ...]
    is_firm: bool
    """It needs no second response."""


@cache
def owners() -> list[Owner]:
    return read_document(bundled("proxy/marks.yaml"), list[Owner], if_empty=[])


def engine_called(owned_by: str) -> str | None:
    """The engine of open weights that calls itself so in a model list."""
    return next((each.name for each in owners() if owned_by.lower() in each.owned_by), None)


def can_be_judged(claim: Claim, reading: Reading) -> bool:
    """The request itself may allow another model, or name a deployment."""
    is_a_label = claim.model == reading.exchange.target.model and reading.names_a_deployment
    return claim.is_open_to_doubt and not (reading.request.fallbacks or is_a_label)


def foreign_marks(claim: Claim, reading: Reading) -> Foreign | None:
    """The weightiest, if they are enough to accuse. Ask `can_be_judged` first."""
    name, values = claim.name, _values_by_place(reading)
    keys = _known_keys() & _keys(reading, values)
    found: dict[str, dict[Sighting, int]] = {}
    for owner, mark in _foreign_to(name.vendor, name.is_closed, reading.exchange.dialect, keys):
        # Without bodies, the dialect is unknown.
        if mark.not_in and Lack.BODIES in reading.lacks:
            continue
        for value in _values(mark, reading, values):
            if (shown := _matched(mark, value)) is None or _is_echo(mark, shown, reading):
                continue
            shown = reading.credential.removed_from(shown)[:_MAX_SHOWN_CHARS]
            sighting = Sighting(mark.place, mark.name, shown)
            found.setdefault(owner, {}).setdefault(sighting, mark.weight)
            break
    accusing = [each for each in found if sum(found[each].values()) >= _WEIGHT_TO_ACCUSE]
    if not accusing:
        return None
    owner = max(accusing, key=lambda each: sum(found[each].values()))
    firm = sum(w for each, w in found[owner].items() if each.place not in _LOOSE_PLACES)
    return Foreign(owner, tuple(found[owner]), is_firm=firm >= _WEIGHT_TO_ACCUSE)


def is_accusing(foreign: Foreign, marked: int) -> bool:
    """`marked` counts the responses with foreign marks, this one included."""
    return foreign.is_firm or marked >= _LOOSE_TO_ACCUSE


def told(claim: Claim, found: Iterable[Foreign], marked: int, of: int) -> Phrase:
    """Each owner with its marks. Of ids and the like, one example will do."""
    counts = Counter[str]()
    examples: dict[str, dict[tuple[str, str], Phrase]] = {}
    for foreign in found:
        counts[foreign.owner] += 1
        for each in foreign.sightings:
            what = phrase("marks.mark", place=each.place, name=each.name, shown=each.shown)
            examples.setdefault(foreign.owner, {}).setdefault((each.place, each.name), what)
    whose = [
        phrase("marks.owner", owner=owner, marks=list(examples[owner].values())[:_MAX_TOLD])
        for owner, _ in counts.most_common(_MAX_TOLD)
    ]
    return phrase("marks.foreign", model=claim.model, whose=whose, marked=marked, of=of)


def compare_marks(claim: Claim, readings: Sequence[Reading]) -> Comparison:
    """Failed calls may be among the readings. One counts only if it has a foreign mark."""
    judged = [each for each in readings if can_be_judged(claim, each)]
    results = [(each.exchange.outcome, foreign_marks(claim, each)) for each in judged]
    found = [foreign for _, foreign in results if foreign]
    of = sum(outcome is Outcome.OK or foreign is not None for outcome, foreign in results)
    figures = {"marked": len(found), "of": of}
    if any(is_accusing(each, len(found)) for each in found):
        return Different(told(claim, found, len(found), of), figures=figures, change_score=1.0)
    if found:
        what = phrase("marks.once", what=told(claim, found, len(found), of))
    elif readings and not judged:
        what = phrase("marks.no_claim", model=claim.model)
    else:
        what = phrase("marks.none", of=of)
    return Same(what, is_clear=bool(of) and not found, figures=figures, change_score=0.0)


@cache
def _known_keys() -> frozenset[str]:
    return frozenset(mark.key for owner in owners() for mark in owner.marks)


@lru_cache(maxsize=512)
def _foreign_to(
    vendor: str | None, is_closed: bool, dialect: str, keys: frozenset[str]
) -> list[tuple[str, Mark]]:
    return [
        (owner.name, mark)
        for owner in owners()
        for mark in owner.marks
        if vendor not in (*owner.serves, *mark.also) and dialect not in mark.not_in
        if (is_closed or mark.of_model) and mark.key in keys
    ]


def _values_by_place(reading: Reading) -> dict[str, list[str]]:
    reply = reading.reply
    text = reply.text.strip()
    edges = (text[:_EDGE_CHARS], text[-_EDGE_CHARS:])
    return {
        "id": [reply.id] if reply.id else [],
        "tool_call_id": [call.id for call in reply.tool_calls.values() if call.id],
        "signature": reply.signature_starts,
        "error": [f"{reply.error_code} {reply.error_message}"] if reply.error_code else [],
        # In code, a token is quoted.
        "text": [edge for edge in edges if "<" in edge and "`" not in edge],
    }


def _keys(reading: Reading, by_place: dict[str, list[str]]) -> set[str]:
    envelope = reading.reply.envelope
    choice = as_object(envelope.get("choices"))
    return {
        *(place for place, values in by_place.items() if values),
        *(name.removeprefix(_LITELLM_PREFIX) for name in reading.capture.response_headers),
    }.union(envelope, as_object(envelope.get("usage")), choice, as_object(choice.get("message")))


def _values(mark: Mark, reading: Reading, by_place: dict[str, list[str]]) -> Sequence[Any]:
    if mark.place == "field":
        value = field_at(reading.reply.envelope, mark.path)
    elif mark.place == "header":
        headers = reading.capture.response_headers
        value = headers.get(_LITELLM_PREFIX + mark.name) or headers.get(mark.name, ABSENT)
    else:
        return by_place[mark.place]
    return () if value is ABSENT else (value,)


def _matched(mark: Mark, value: Any) -> str | None:
    if mark.like:
        found = mark.like.search(value[:_MAX_SEARCHED_CHARS]) if isinstance(value, str) else None
        return found[0] if found else None
    is_positive = type(value) in (int, float) and value > 0
    return "" if is_positive or not mark.positive else None


def _is_echo(mark: Mark, shown: str, reading: Reading) -> bool:
    """Whether the request could have put it there."""
    request = reading.request
    if mark.place == "error":
        return shown.encode() in reading.request_json
    if mark.place != "text":
        return False
    if request.has_unseen_text or request.has_media:
        return True
    asked = (turn.text for turn in request.turns if not turn.is_assistant)
    return any(map(_ABOUT_TOKENS.search, (request.system, request.tools_text, *asked)))
