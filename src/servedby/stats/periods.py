"""Whether a measure differs between two periods by more than conversations differ.

A conversation's turns are alike, so whole conversations are shuffled between the periods: a
permutation test, which assumes only that they are exchangeable. Holm's method then allows for the
number of measures.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from servedby.stats.scores import Matrix, Vector

LEVEL = 0.05
"""The chance that any measure stands out when nothing has changed."""
_DRAWS = 2000
_MIN_UNITS = 3
# With fewer ways to deal them out, no difference at all could stand out among ten measures.
_MIN_DEALS = 1000
_MAX_SMALLER, _MAX_LARGER = 40, 160
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Units:
    """A total and a weight for each conversation, in order of time. The measure is their ratio."""

    totals: Vector
    weights: Vector

    def __len__(self) -> int:
        return len(self.totals)

    @property
    def mean(self) -> float:
        return float(self.totals.sum() / self.weights.sum())

    def batched(self, size: int) -> Matrix:
        """Neighbours are summed, which bounds the work and allows for a slow minute."""
        count = len(self) // size
        pairs = np.column_stack([self.totals, self.weights])[len(self) - count * size :]
        kept = np.linspace(0, count - 1, min(count, _MAX_LARGER)).round().astype(int)
        batches: Matrix = pairs.reshape(count, size, 2).sum(1)[kept]
        return batches


def p_of_difference(one: Units, other: Units) -> float | None:
    """Two-sided. None if there are too few to tell."""
    fewer = min(len(one), len(other))
    if fewer < _MIN_UNITS:
        return None
    first, second = (each.batched(math.ceil(fewer / _MAX_SMALLER)) for each in (one, other))
    if math.comb(len(first) + len(second), len(first)) < _MIN_DEALS:
        return None
    gaps = _gaps(np.concatenate([first, second]), len(first))
    return float((gaps >= gaps[0] - _ROUNDING).mean())


def _gaps(pooled: Matrix, first: int) -> Vector:
    """For each deal, the gap between the periods in standard errors.

    The error is the larger of the pooled one and Welch's. The pooled one alone is too small when
    the smaller period is the noisier, as today is while its conversations are still short.
    """
    totals, weights = pooled.T
    rests = totals - weights * totals.sum() / weights.sum()
    moments = np.column_stack([rests, weights, rests**2, rests * weights, weights**2])
    left = _deals(first, len(pooled) - first) @ moments
    means, own_variance, pooled_variance = [], 0.0, 0.0
    for side, size in ((left, first), (moments.sum(0) - left, len(pooled) - first)):
        rest, weight, rest_2, product, weight_2 = side.T
        means.append(mean := rest / weight)
        squares = rest_2 - 2 * mean * product + mean**2 * weight_2
        own_variance += squares / weight**2 * size / (size - 1)
        pooled_variance += (rests**2).sum() / weights.sum() / weight
    variance = np.maximum(own_variance, pooled_variance)
    gaps: Vector = abs(means[0] - means[1]) / np.sqrt(variance + _ROUNDING)
    return gaps


@lru_cache(maxsize=16)
def _deals(first: int, second: int) -> Matrix:
    """Each row marks the units of the first period. The first row is how they really fell."""
    real = np.arange(first + second) < first
    # A fixed seed, so that the same traffic always gets the same answer.
    shuffled = np.random.default_rng(0).permuted(np.tile(real, (_DRAWS - 1, 1)), axis=1)
    return np.vstack([real, shuffled])


def holm[K](p_values: Mapping[K, float | None]) -> dict[K, float]:
    """Adjusted for the number of those that could be tested."""
    tested = {key: p for key, p in p_values.items() if p is not None}
    adjusted, highest = {}, 0.0
    for rank, key in enumerate(sorted(tested, key=tested.__getitem__)):
        adjusted[key] = highest = min(max(highest, tested[key] * (len(tested) - rank)), 1.0)
    return adjusted
