"""A cohort is the requests that a client makes alike: same system prompt, tools and settings.

Only their answers are compared, so a change by the client starts a new baseline and accuses nobody.
Settings that differ in every conversation, as with retrieved text in a system prompt, would never
get one. So until three conversations have used them, only their steady parts count.
"""

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from servedby.core.apps import tag_of
from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.core.times import DAY_S
from servedby.dialects.fields import Json
from servedby.dialects.reading import Reading
from servedby.text.recalling import recalled
from servedby.text.templates import limits_in, masked, template_of

BASELINE_ANSWERS = 200
TEMPLATED = "+"
"""Joins a cohort's key and a number, in the key of a cohort of its templated prompts."""
_MAX_FROM_ONE_CONVERSATION = 70
_CONVERSATIONS_TO_SETTLE = 3
_MAX_SETTINGS = 64
_MAX_PINNED = 10
_MAX_LEARNING = 6
_CONVERSATIONS_TO_BE_STEADY = 5
_MAX_FAMILIES = 8
_MAX_SENTENCES = 200
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\n。]")


class Keys:
    def __init__(
        self, reading: Reading, hasher: Hasher, *, kind: Sequence[str] = (), preamble: str = ""
    ) -> None:
        """Each `kind` has its own cohorts. A `preamble` counts as part of the system prompt."""
        exchange, request = reading.exchange, reading.request
        self._hasher, self._system = hasher, request.system + preamble
        self._tag = tag_of(exchange.app)
        family = [exchange.dialect, exchange.requested_effort, bool(request.previous_response_id)]
        if exchange.provider:  # A router's providers run one model in different ways.
            family.append(exchange.provider)
        family += [*kind, reading.view] if reading.span else kind
        self._settings = [
            *_roughly(request.sampling).items(),
            tools_hash(request.tools_text, hasher),
            _limits(request.system),
        ]
        self.family = hasher(repr([*family, request.has_tools]))
        exact = repr([*family, exchange.prompt_hash, self._settings])
        self.exact = self._tag + hasher(exact + template_of(preamble))

    def parts(self) -> list[str]:
        """Each setting, and each sentence of the system prompt."""
        settings = (self._hasher(repr(each), digits=6) for each in self._settings)
        return [*settings, *_sentences(self._system, self._hasher)]

    def loose(self, steady_parts: set[str]) -> str:
        return self._tag + self._hasher(repr([self.family, sorted(steady_parts)]))


@recalled
def tools_hash(text: str, hasher: Hasher) -> str:
    return hasher(text)


_limits = recalled(limits_in)


@recalled
def _sentences(system: str, hasher: Hasher) -> list[str]:
    sentences = _SENTENCE_END.split(system)
    sentences[_MAX_SENTENCES // 2 : -_MAX_SENTENCES // 2] = []
    return [hasher(masked(each), digits=6) for each in sentences]


def _roughly(settings: Json) -> Json:
    """Some clients compute a token limit for each request."""
    return {
        key: _roughly(value)
        if isinstance(value, dict)
        else round(math.log(value + 1, 4))
        if key.lower().startswith("max") and type(value) is int and value >= 0
        else value
        for key, value in settings.items()
    }


@dataclass(slots=True)
class Cohort:
    conversations: dict[str, int] = field(default_factory=dict)
    """How many answers each has given to the baseline, while that forms."""
    baseline_id: str | None = None
    needed: int = BASELINE_ANSWERS
    last_at: float = 0.0
    is_of_steps: bool = False
    is_without_templates: bool = False

    @property
    def answers(self) -> int:
        return self.needed if self.baseline_id else sum(self.conversations.values())

    def has_room_for(self, conversation: str) -> bool:
        return self.conversations.get(conversation, 0) < _MAX_FROM_ONE_CONVERSATION

    def count(self, conversations: list[str]) -> None:
        self.conversations = dict(Counter(conversations))


@dataclass(slots=True)
class Grouping:
    users: dict[str, list[str]] = field(default_factory=dict)
    """The first conversations that used each of the latest exact settings."""
    parts: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """In each family, those of the latest conversations whose settings were not settled."""

    def key_for(self, keys: Keys, conversation: str, in_use: Container[str] = ()) -> str:
        if keys.exact in in_use or self._is_settled(keys, conversation):
            return keys.exact
        latest = remember(self.parts, keys.family, self.parts.get(keys.family, {}), _MAX_FAMILIES)
        remember(latest, conversation, keys.parts(), _CONVERSATIONS_TO_BE_STEADY)
        return keys.loose(set.intersection(*map(set, latest.values())))

    def _is_settled(self, keys: Keys, conversation: str) -> bool:
        users = remember(self.users, keys.exact, self.users.get(keys.exact, []), _MAX_SETTINGS)
        if len(users) < _CONVERSATIONS_TO_SETTLE and conversation not in users:
            users.append(conversation)
        if len(users) < _CONVERSATIONS_TO_SETTLE:
            return False
        for user in users:
            self.parts.get(keys.family, {}).pop(user, None)
        return True


@dataclass(slots=True)
class Cohorts(Grouping):
    by_key: dict[str, Cohort] = field(default_factory=dict)
    """The most recently used last."""

    def use(self, key: str, new: Cohort) -> Cohort:
        cohort = self.by_key[key] = self.by_key.pop(key, new)
        cohort.last_at = new.last_at
        return cohort

    def drop_surplus(self) -> dict[str, Cohort]:
        """New cohorts, however many, never push out a pinned one, or one that templates need."""
        if len(self.by_key) <= min(_MAX_PINNED, _MAX_LEARNING):
            return {}
        pinned = [key for key, each in self.by_key.items() if each.baseline_id]
        kept = {*pinned, *(key.partition(TEMPLATED)[0] for key in self.by_key if TEMPLATED in key)}
        *_, newest = self.by_key.values()

        def worth(key: str) -> tuple[bool, bool, int]:
            cohort = self.by_key[key]
            return cohort is newest, newest.last_at - cohort.last_at < DAY_S, cohort.answers

        rivals = (
            key for key, each in self.by_key.items() if each.is_of_steps == newest.is_of_steps
        )
        learning = sorted((key for key in rivals if key not in kept), key=worth)
        surplus = pinned[:-_MAX_PINNED] + learning[:-_MAX_LEARNING]
        return {key: self.by_key.pop(key) for key in surplus}
