"""Finds an app's template in the users' messages: the wording that many prompts share.

Wording is kept as shingles, which are short keyed hashes of three words in a row, or of lines.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import chain, pairwise
from zlib import crc32

import numpy as np

from servedby.checks.drift.words import as_numbers, numbers_of, tokens_of
from servedby.core.hashing import Hasher
from servedby.dialects.request import Request
from servedby.text.templates import limits_in
from servedby.text.words import words_and_numbers_of

_SHINGLE_BITS = 20
# The zeros pass over the other form of each word: as it is, or masked.
_MIXERS = np.array(
    [0x9E3779B97F4A7C15 * each % 2**64 for each in (2**32, 0, 2**16, 0, 1)], np.uint64
)
_EDGE = b"\0\1\0\1"
_MAX_LINE_CHARS = 200
_MAX_LINES = 100
_MAX_CHARS = 200_000
_RECENT_PROMPTS = 24
_PROMPTS_TO_BE_STEADY = 3
_SHINGLES_OF_A_TEMPLATE = 8
# One more word at the end of a template makes as many new shingles.
_SHINGLES_OF_AN_EDIT = 2
_SHINGLES_OF_A_VARIANT = 4
_PROMPTS_OF_A_VARIANT = 20


class Wording:
    def __init__(self, request: Request, hasher: Hasher) -> None:
        texts = [turn.text for turn in request.turns if not turn.is_assistant] or [""]
        text = "\n".join(texts)[:_MAX_CHARS]
        self._last = texts[-1]
        self._exact, masked = _threes(text, hasher)
        self._in_words = frozenset(masked)
        self.shingles = self._in_words.union(_in_lines(text, hasher))
        """A date or an id is no part of a template, so here all of them are one word."""
        self.all_shingles = self.shingles.union(self._exact)
        if self._last != text:
            self._exact, _ = _threes(self._last, hasher)

    def has_template(self, steady: Set[int]) -> bool:
        return len(self._in_words & steady) >= _SHINGLES_OF_A_TEMPLATE or self.is_mostly(steady)

    def is_mostly(self, steady: Set[int]) -> bool:
        return 2 * len(self._in_words & steady) > len(self._in_words)

    def filling(self, steady: Set[int]) -> str:
        """The words of the last message that are its own."""
        flags = [False, *(each in steady for each in self._exact), False]
        rows = zip(tokens_of(self._last), flags, flags[1:], flags[2:], strict=False)
        return " ".join(token for token, before, at, after in rows if not (before or at or after))


def _threes(text: str, hasher: Hasher) -> tuple[list[int], list[int]]:
    """A shingle for each token and its neighbours: as they are, and masked."""
    numbers = numbers_of(text, hasher)
    # Each run of three words is multiplied as one number. The product overflows, as a hash does.
    mixed = np.correlate(np.frombuffer(_EDGE + numbers + _EDGE, ">u2"), _MIXERS)
    both = (mixed >> (64 - _SHINGLE_BITS)).tolist() if numbers else []
    return both[::2], both[1::2]


def _in_lines(text: str, hasher: Hasher) -> list[int]:
    """Words are taken from a long text's ends. These show an edit in its middle."""
    lines = [line[:_MAX_LINE_CHARS] for line in text.split("\n") if line.strip()]
    lines[_MAX_LINES // 2 : -_MAX_LINES // 2] = []
    hashes = [_line_hash(hasher, line) for line in lines]
    hashes += [hasher(each).encode() for each in limits_in(text)]
    return [crc32(each) % 2**_SHINGLE_BITS for each in (*hashes, *map(b"".join, pairwise(hashes)))]


@lru_cache(maxsize=1000)
def _line_hash(hasher: Hasher, line: str) -> bytes:
    """Of its words, without dates and ids. It is never empty, or a pair would equal its half."""
    numbers = as_numbers(hasher, words_and_numbers_of(line))
    return (numbers[2::4] + numbers[3::4]).replace(b"\0", b"") + b"\0"


@dataclass
class RecentPrompts:
    shingles: dict[str, list[int]] = field(default_factory=dict)
    """Of the latest prompt in each of the latest conversations."""

    @cached_property
    def _users(self) -> Counter[int]:
        """How many of them have each shingle. It is not stored."""
        return Counter(chain.from_iterable(self.shingles.values()))

    def add(self, conversation: str, wording: Wording) -> set[int]:
        """Return those of its shingles that are steady: several other prompts have them."""
        self._drop(conversation)
        users, own = self._users, wording.all_shingles
        steady = {each for each in users.keys() & own if users[each] >= _PROMPTS_TO_BE_STEADY}
        self.shingles[conversation] = [*own]
        users.update(own)
        if len(self.shingles) > _RECENT_PROMPTS:
            self._drop(next(iter(self.shingles)))
        return steady

    def _drop(self, conversation: str) -> None:
        users = self._users
        for each in self.shingles.pop(conversation, ()):
            if left := users.pop(each) - 1:
                users[each] = left


@dataclass(slots=True)
class Templates:
    """Those of a baseline."""

    cores: list[list[int]] = field(default_factory=list)
    """What all the prompts of each have in common. A variant comes before what it varies."""
    known: list[int] = field(default_factory=list)
    """The common shingles. A run of prompts with rarer ones is a kind of input of its own."""

    def learn(self, prompts: Sequence[Set[int]]) -> list[str]:
        """Return the name of each prompt's template."""
        users: dict[int, set[int]] = defaultdict(set)
        for index, shingles in enumerate(prompts):
            for shingle in shingles:
                users[shingle].add(index)
        self.known = [each for each, own in users.items() if len(own) >= _PROMPTS_OF_A_VARIANT]
        groups = Counter(frozenset(users[shingle]) for shingle in self.known)
        left = set(range(len(prompts)))
        for group in sorted(groups, key=lambda each: (len(each), sorted(each))):
            is_template = groups[group] >= _SHINGLES_OF_A_VARIANT or len(group) == len(prompts)
            if is_template and len(own := group & left) >= _PROMPTS_OF_A_VARIANT:
                self.cores.append([each for each in self.known if own <= users[each]])
                left -= own
        return [self.name_of(shingles, set()) or "no template" for shingles in prompts]

    def name_of(self, shingles: Set[int], steady: Set[int]) -> str | None:
        """None if it has none of them, or if other prompts now share wording that is new here."""
        if len(set(shingles & steady).difference(self.known)) >= _SHINGLES_OF_AN_EDIT:
            return None
        matches = (n for n, core in enumerate(self.cores) if all(each in shingles for each in core))
        return next((f"template {n}" for n in matches), None)
