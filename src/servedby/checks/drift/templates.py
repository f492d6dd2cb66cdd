"""Finds an app's template in the users' messages: the wording that many prompts share.

Wording is kept as shingles, which are short keyed hashes of three words in a row, or of lines.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import pairwise
from zlib import crc32

from servedby.checks.drift.words import hashed, tokens_of
from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.dialects.request import Request
from servedby.text.templates import is_variable, limits_in

_SHINGLE_MASK = 2**20 - 1
_MAX_LINES = 100
_MAX_CHARS = 200_000
_RECENT_PROMPTS = 24
_PROMPTS_TO_BE_STEADY = 3
_SHINGLES_OF_A_TEMPLATE = 8
# One more word at the end of a template makes as many new shingles.
_SHINGLES_OF_AN_EDIT = 2
_SHINGLES_OF_A_VARIANT = 4
_PROMPTS_OF_A_VARIANT = 20
_PROMPTS_TO_BE_KNOWN = 6


class Wording:
    def __init__(self, request: Request, hasher: Hasher) -> None:
        texts = [turn.text for turn in request.turns if not turn.is_assistant] or [""]
        text, self._hasher, self._last = "\n".join(texts)[:_MAX_CHARS], hasher, texts[-1]
        tokens = tokens_of(text)
        self._in_words = set(self._threes(["0" if is_variable(t) else t for t in tokens]))
        self.shingles = frozenset((*self._in_words, *self._in_lines(text)))
        """A date or an id is no part of a template, so here all of them are one word."""
        self.all_shingles = self.shingles.union(self._threes(tokens))

    def has_template(self, steady: Set[int]) -> bool:
        return len(self._in_words & steady) >= _SHINGLES_OF_A_TEMPLATE or self.is_mostly(steady)

    def is_mostly(self, steady: Set[int]) -> bool:
        return 2 * len(self._in_words & steady) > len(self._in_words)

    def filling(self, steady: Set[int]) -> str:
        """The words of the last message that are its own."""
        tokens = tokens_of(self._last)
        is_steady = [False, *(each in steady for each in self._threes(tokens)), False]
        return " ".join(t for at, t in enumerate(tokens) if not any(is_steady[at : at + 3]))

    def _threes(self, tokens: list[str]) -> list[int]:
        """One for each token: of it and its neighbours."""
        words = ["", *(hashed(self._hasher, token) for token in tokens), ""]
        return [_shingle(*three) for three in zip(words, words[1:], words[2:], strict=False)]

    def _in_lines(self, text: str) -> list[int]:
        """Words are taken from a long text's ends. These show an edit in its middle."""
        lines = [line for line in text.split("\n") if line.strip()]
        lines[_MAX_LINES // 2 : -_MAX_LINES // 2] = []
        plain = (" ".join(w for w in tokens_of(line[:200]) if not is_variable(w)) for line in lines)
        hashes = [self._hasher(each) for each in (*plain, *limits_in(text))]
        return [*map(_shingle, hashes), *(_shingle(*pair) for pair in pairwise(hashes))]


def _shingle(*hashes: str) -> int:
    return crc32(" ".join(hashes).encode()) & _SHINGLE_MASK


@dataclass(slots=True)
class RecentPrompts:
    shingles: dict[str, list[int]] = field(default_factory=dict)
    """Of the latest prompt in each of the latest conversations."""

    def add(self, conversation: str, wording: Wording) -> set[int]:
        """Return those of its shingles that are steady: several other prompts have them."""
        self.shingles.pop(conversation, None)
        shared = Counter[int]()
        for other in self.shingles.values():
            shared.update(wording.all_shingles.intersection(other))
        remember(self.shingles, conversation, [*wording.all_shingles], _RECENT_PROMPTS)
        return {shingle for shingle, count in shared.items() if count >= _PROMPTS_TO_BE_STEADY}


@dataclass(slots=True)
class Templates:
    """Those of a baseline."""

    cores: list[list[int]] = field(default_factory=list)
    """What all the prompts of each have in common. A variant comes before what it varies."""
    known: list[int] = field(default_factory=list)
    """Shingles that were common enough to be steady now and then."""

    def learn(self, prompts: Sequence[Set[int]]) -> list[str]:
        """Return the name of each prompt's template."""
        users: dict[int, set[int]] = defaultdict(set)
        for index, shingles in enumerate(prompts):
            for shingle in shingles:
                users[shingle].add(index)
        self.known = [each for each, own in users.items() if len(own) >= _PROMPTS_TO_BE_KNOWN]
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
