"""A cohort is the requests that a client makes alike: same system prompt, tools and settings.

Only their answers are compared, so a change by the client starts a new baseline and accuses nobody.
Settings that differ in every conversation, as with retrieved text in a system prompt, would never
get one. So until three conversations have used them, settings share a loose cohort.
"""

from collections import Counter
from dataclasses import dataclass, field

from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.dialects.reading import Reading

BASELINE_ANSWERS = 200
_MAX_FROM_ONE_CONVERSATION = 70
_CONVERSATIONS_TO_SETTLE = 3
_MAX_SETTINGS = 64
_MAX_PINNED = 6
_MAX_LEARNING = 6


@dataclass(frozen=True, slots=True)
class Keys:
    exact: str
    loose: str


def keys_of(reading: Reading, hasher: Hasher) -> Keys:
    exchange, request = reading.exchange, reading.request
    loose = [exchange.dialect, exchange.requested_effort]
    if request.previous_response_id:
        loose.append("continued")
    exact = [*loose, exchange.prompt_hash, request.sampling, request.tools]
    return Keys(hasher(repr(exact)), hasher(repr([*loose, request.has_tools])))


@dataclass(slots=True)
class Cohort:
    conversations: dict[str, int] = field(default_factory=dict)
    """How many answers each has given to the baseline, while that forms."""
    baseline_id: str | None = None

    @property
    def answers(self) -> int:
        return BASELINE_ANSWERS if self.baseline_id else sum(self.conversations.values())

    def has_room_for(self, conversation: str) -> bool:
        return self.conversations.get(conversation, 0) < _MAX_FROM_ONE_CONVERSATION

    def count(self, conversations: list[str]) -> None:
        self.conversations = dict(Counter(conversations))


@dataclass(slots=True)
class Cohorts:
    by_key: dict[str, Cohort] = field(default_factory=dict)
    """The most recently used last."""
    users: dict[str, list[str]] = field(default_factory=dict)
    """The first conversations that used each of the latest exact settings."""

    def is_settled(self, keys: Keys, conversation: str) -> bool:
        if keys.exact in self.by_key:
            return True
        users = remember(self.users, keys.exact, self.users.get(keys.exact, []), _MAX_SETTINGS)
        if conversation not in users:
            users.append(conversation)
        return len(users) >= _CONVERSATIONS_TO_SETTLE

    def use(self, key: str) -> Cohort:
        cohort = self.by_key[key] = self.by_key.pop(key, Cohort())
        return cohort

    def drop_surplus(self) -> list[str]:
        """Return their keys. New cohorts, however many, never push out a pinned one."""
        pinned = [key for key, each in self.by_key.items() if each.baseline_id]
        *learning, _newest = [key for key in self.by_key if key not in pinned] or [""]
        learning.sort(key=lambda key: self.by_key[key].answers)
        surplus = pinned[:-_MAX_PINNED] + learning[: 1 - _MAX_LEARNING]
        for key in surplus:
            del self.by_key[key]
        return surplus
