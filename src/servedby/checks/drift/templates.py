"""Finds an app's template in the users' messages: the wording that many prompts share.

Wording is kept as shingles, which are short keyed hashes of three words in a row, or of lines.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, filterfalse, pairwise
from zlib import crc32

import numpy as np

from servedby.checks.drift.words import WordTable, hashed, tokens_of
from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.dialects.request import Request
from servedby.text.templates import is_variable, limits_in

_SHINGLE_BITS = 20
_MIXER = np.uint64(0x9E3779B97F4A7C15)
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
_ARE_VARIABLE = WordTable(is_variable)


class Wording:
    def __init__(self, request: Request, hasher: Hasher) -> None:
        texts = [turn.text for turn in request.turns if not turn.is_assistant] or [""]
        text = "\n".join(texts)[:_MAX_CHARS]
        self._tokens = tokens_of(text)
        self._exact, masked = _threes(self._tokens, hasher)
        self._in_words = set(masked)
        self.shingles = frozenset((*masked, *_in_lines(text, hasher)))
        """A date or an id is no part of a template, so here all of them are one word."""
        self.all_shingles = self.shingles.union(self._exact)
        if texts[-1] != text:
            self._tokens = tokens_of(texts[-1])
            self._exact, _ = _threes(self._tokens, hasher)

    def has_template(self, steady: Set[int]) -> bool:
        return len(self._in_words & steady) >= _SHINGLES_OF_A_TEMPLATE or self.is_mostly(steady)

    def is_mostly(self, steady: Set[int]) -> bool:
        return 2 * len(self._in_words & steady) > len(self._in_words)

    def filling(self, steady: Set[int]) -> str:
        """The words of the last message that are its own."""
        flags = [False, *(each in steady for each in self._exact), False]
        rows = zip(self._tokens, flags, flags[1:], flags[2:], strict=False)
        return " ".join(token for token, before, at, after in rows if not (before or at or after))


@lru_cache(maxsize=2)
def _numbers(hasher: Hasher) -> WordTable[bytes]:
    """Of each token as it is, and masked, in two bytes each."""

    def of(token: str) -> bytes:
        number = hashed(hasher, token[:32])
        return bytes.fromhex(number + ("0001" if is_variable(token[:32]) else number))

    return WordTable(of)


def _threes(tokens: list[str], hasher: Hasher) -> tuple[list[int], list[int]]:
    """A shingle for each token and its neighbours: as they are, and masked."""
    edge = bytes(4)
    packed = b"".join([edge, *map(_numbers(hasher).__getitem__, tokens), edge])
    words = np.frombuffer(packed, ">u2").astype(np.uint64).reshape(-1, 2)
    threes = words[:-2] << np.uint64(32) | words[1:-1] << np.uint64(16) | words[2:]
    exact, masked = (threes * _MIXER >> np.uint64(64 - _SHINGLE_BITS)).T.tolist()
    return exact, masked


def _in_lines(text: str, hasher: Hasher) -> list[int]:
    """Words are taken from a long text's ends. These show an edit in its middle."""
    lines = [line[:_MAX_LINE_CHARS] for line in text.split("\n") if line.strip()]
    lines[_MAX_LINES // 2 : -_MAX_LINES // 2] = []
    hashes = [*(_line_hash(hasher, line) for line in lines), *map(hasher, limits_in(text))]
    return [
        crc32(each.encode()) % 2**_SHINGLE_BITS
        for each in (*hashes, *map("".join, pairwise(hashes)))
    ]


@lru_cache(maxsize=1000)
def _line_hash(hasher: Hasher, line: str) -> str:
    return hasher(" ".join(filterfalse(_ARE_VARIABLE.__getitem__, tokens_of(line))))


@dataclass(slots=True)
class RecentPrompts:
    shingles: dict[str, list[int]] = field(default_factory=dict)
    """Of the latest prompt in each of the latest conversations."""

    def add(self, conversation: str, wording: Wording) -> set[int]:
        """Return those of its shingles that are steady: several other prompts have them."""
        self.shingles.pop(conversation, None)
        overlaps = map(wording.all_shingles.intersection, self.shingles.values())
        shared = Counter(chain.from_iterable(overlaps))
        remember(self.shingles, conversation, [*wording.all_shingles], _RECENT_PROMPTS)
        return {shingle for shingle, count in shared.items() if count >= _PROMPTS_TO_BE_STEADY}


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
