"""Keyed hashes of words, so short that each stands for many words."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from servedby.core.hashing import Hasher
from servedby.text.prompts import ends_of
from servedby.text.templates import is_variable
from servedby.text.words import words_and_numbers_of

_MAX_WORD_CHARS = 64
_MAX_TOKEN_CHARS = 32
_MAX_WORDS_KEPT = 20_000


def tokens_of(prompt: str) -> list[str]:
    return words_and_numbers_of(ends_of(prompt))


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


@lru_cache(maxsize=2)
def _numbers(hasher: Hasher) -> WordTable[bytes]:
    def of(token: str) -> bytes:
        number = hasher(token[:_MAX_TOKEN_CHARS], digits=4)
        return bytes.fromhex(number + ("0001" if is_variable(token[:_MAX_TOKEN_CHARS]) else number))

    return WordTable(of)


def as_numbers(hasher: Hasher, tokens: Iterable[str]) -> bytes:
    """Two bytes for each token as it is, and two in which all dates and ids are one word."""
    return b"".join(map(_numbers(hasher).__getitem__, tokens))
