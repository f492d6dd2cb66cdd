"""Keyed hashes of words, so short that each stands for many words."""

import struct
from collections.abc import Callable, Iterable
from functools import lru_cache

from servedby.core.hashing import Hasher
from servedby.text.prompts import ends_of
from servedby.text.templates import is_variable
from servedby.text.words import words_and_numbers_of

_MAX_WORD_CHARS = 64
_MAX_WORDS_KEPT = 12_000


def tokens_of(prompt: str) -> list[str]:
    return words_and_numbers_of(ends_of(prompt))


def hashed(hasher: Hasher, word: str) -> str:
    return hasher(word[:_MAX_WORD_CHARS], digits=4)


class _WordTable[T](dict[str, T]):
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


@lru_cache(maxsize=16)
def feature_names(hasher: Hasher, kind: str) -> _WordTable[str]:
    return _WordTable(lambda piece: f"{kind}:{hashed(hasher, piece)}")


@lru_cache(maxsize=2)
def _numbers(hasher: Hasher) -> _WordTable[bytes]:
    def of(word: str) -> bytes:
        number = bytes.fromhex(hashed(hasher, word))
        return number + (bytes(2) if is_variable(word[:_MAX_WORD_CHARS]) else number)

    return _WordTable(of)


def as_numbers(hasher: Hasher, words: Iterable[str]) -> bytes:
    """Two bytes for each word as it is, and two more that are zero for a date or an id."""
    return b"".join(map(_numbers(hasher).__getitem__, words))


def all_hashed(hasher: Hasher, words: Iterable[str]) -> tuple[int, ...]:
    packed = as_numbers(hasher, words)
    return struct.unpack(f">{len(packed) // 2}H", packed)[::2]


def numbers_of(prompt: str, hasher: Hasher) -> bytes:
    return _numbers_of_ends(ends_of(prompt), hasher)


@lru_cache(maxsize=1)  # A prompt is searched for a template, and then compared with earlier ones.
def _numbers_of_ends(ends: str, hasher: Hasher) -> bytes:
    return as_numbers(hasher, words_and_numbers_of(ends))
