"""How alike texts are, as the cosine of their vectors."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence

from servedby.text.answers import folded

_SIZE = 512
_MAX_CHARS = 4000

type Embedding = Sequence[float]


def hashed_ngrams(text: str) -> list[float]:
    """Of runs of two and three characters. It compares spelling, and knows nothing of meaning."""
    padded = f" {' '.join(folded(text[:_MAX_CHARS]).split())} "
    grams = Counter(padded[i : i + n] for n in (2, 3) for i in range(len(padded) - n + 1))
    vector = [0.0] * _SIZE
    for gram, count in grams.items():
        number = zlib.crc32(gram.encode(errors="replace"))
        vector[number % _SIZE] += math.log1p(count) * (1 if number >> 31 else -1)
    return vector


def cosine(one: Embedding, other: Embedding) -> float:
    lengths = math.hypot(*one) * math.hypot(*other)
    return math.sumprod(one, other) / lengths if lengths else 0.0


def centroid_cosine(some: Sequence[Embedding], others: Sequence[Embedding]) -> float:
    return cosine(_centroid(some), _centroid(others))


def _centroid(vectors: Sequence[Embedding]) -> list[float]:
    weights = [1 / (math.hypot(*vector) or 1) for vector in vectors]
    return [math.sumprod(column, weights) for column in zip(*vectors, strict=True)]
