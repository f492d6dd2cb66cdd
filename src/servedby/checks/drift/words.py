"""Keyed hashes of words, so short that each stands for many words."""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from servedby.core.hashing import Hasher
from servedby.text.prompts import ends_of

_MAX_WORD_CHARS = 64
_MAX_WORDS_KEPT = 20_000
_TOKEN = re.compile(r"[\u0e01-\u0e5b\u3041-\u9fff]|[^\W\u0e01-\u0e5b\u3041-\u9fff]+")
_ASCII_TOKENS = "".join(c if _TOKEN.match(c) else " " for c in map(chr, range(128)))


def tokens_of(prompt: str) -> list[str]:
    """Its words and numbers."""
    text = ends_of(prompt).lower()
    return text.translate(_ASCII_TOKENS).split() if text.isascii() else _TOKEN.findall(text)


class WordTable[T](dict[str, T]):
    """Works out what it lacks. It is several times as quick as `lru_cache`, and half the size."""

    def __init__(self, work: Callable[[str], T]) -> None:
        self._work = work

    def __missing__(self, word: str) -> T:
        if len(self) >= _MAX_WORDS_KEPT:
            self.clear()
        value = self._work(word)
        if len(word) <= _MAX_WORD_CHARS:
            self[word] = value
        return value


@lru_cache(maxsize=2)
def _hashes(hasher: Hasher) -> WordTable[str]:
    return WordTable(lambda word: hasher(word[:_MAX_WORD_CHARS], digits=4))


def hashed(hasher: Hasher, word: str) -> str:
    return _hashes(hasher)[word]


def all_hashed(hasher: Hasher, words: Iterable[str]) -> list[str]:
    return list(map(_hashes(hasher).__getitem__, words))


def projected(hashes: Iterable[str], size: int) -> list[float]:
    """A random projection of a set of words. Texts on one subject lean the same way."""
    vector, numbers = [0] * size, {int(each, 16) for each in hashes}
    for number in numbers:
        vector[number // 2 % size] += 1 if number % 2 else -1
    scale = math.sqrt(size / (len(numbers) + 1))
    scaled = {value: round(value * scale, 2) for value in set(vector)}  # Rounding is slow.
    return [scaled[value] for value in vector]
