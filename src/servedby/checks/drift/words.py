"""Keyed hashes of words, so short that each stands for many words."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

from servedby.core.hashing import Hasher
from servedby.text.prompts import ends_of

_MAX_WORD_CHARS = 64
_TOKEN = re.compile(r"[\u0e01-\u0e5b\u3041-\u9fff]|[^\W\u0e01-\u0e5b\u3041-\u9fff]+")
_ASCII_TOKENS = "".join(c if _TOKEN.match(c) else " " for c in map(chr, range(128)))


def tokens_of(prompt: str) -> list[str]:
    """Its words and numbers."""
    text = ends_of(prompt).lower()
    return text.translate(_ASCII_TOKENS).split() if text.isascii() else _TOKEN.findall(text)


@lru_cache(maxsize=20_000)
def _hashed(hasher: Hasher, word: str) -> str:
    return hasher(word, digits=4)


def hashed(hasher: Hasher, word: str) -> str:
    return _hashed(hasher, word[:_MAX_WORD_CHARS])


def all_hashed(hasher: Hasher, words: Iterable[str]) -> list[str]:
    return [_hashed(hasher, word[:_MAX_WORD_CHARS]) for word in words]


def projected(hashes: Iterable[str], size: int) -> list[float]:
    """A random projection of a set of words. Texts on one subject lean the same way."""
    vector, numbers = [0] * size, {int(each, 16) for each in hashes}
    for number in numbers:
        vector[number // 2 % size] += 1 if number % 2 else -1
    scale = math.sqrt(size / (len(numbers) + 1))
    scaled = {value: round(value * scale, 2) for value in set(vector)}  # Rounding is slow.
    return [scaled[value] for value in vector]
