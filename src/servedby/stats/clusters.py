"""Whether several long conversations have moved the same way, by more than conversations differ.

A conversation's turns are alike, so the unit is the mean of its latest turns, and each feature gets
a random-effects z-score. The most extreme conversation is left out: one alone proves nothing. The
scores are tested one by one, and the steady features' also together, by a chi-square.

A few conversations say little about how far they differ. So that estimate starts from a prior, and
goes on learning from the gaps between successive ones, which a lasting shift does not widen. The
p-value is approximate.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from servedby.core.recent import remember
from servedby.stats.scores import Matrix, Vector

_BLOCK_TURNS = 20
_MIN_TURNS = 8
_TURNS_BETWEEN_TESTS = 4
TEST_WEIGHT = _TURNS_BETWEEN_TESTS / _BLOCK_TURNS
"""Tests within a block are nearly the same test."""
_WINDOWS = (3, 6, 12)
_MAX_FOLLOWED = 32
_PRIOR_WEIGHT = 3
_STEADY_SPREAD, _OTHER_SPREAD = 0.2, 0.5
_RIDGE = 0.3
_MIN_SHIFT = 0.5


@dataclass(slots=True)
class _Talk:
    turns: int = 0
    mean: list[float] = field(default_factory=list)


@dataclass(slots=True)
class Talks:
    latest: dict[str, _Talk] = field(default_factory=dict)
    """The most recently active last."""
    last_block: list[float] = field(default_factory=list)
    squares: list[float] = field(default_factory=list)
    """Half the squared gaps between successive conversations, summed."""
    gaps: int = 0

    def add(self, conversation: str, residual: Vector) -> bool:
        """Return whether a test is due."""
        talk = remember(
            self.latest, conversation, self.latest.get(conversation, _Talk()), _MAX_FOLLOWED
        )
        talk.turns += 1
        if talk.turns == 1:  # Most have no second turn, and are not worth the room.
            return False
        mean = np.array(talk.mean or 0.0)
        mean = mean + (residual - mean) / min(talk.turns - 1, _BLOCK_TURNS / 2)
        talk.mean = mean.round(2).tolist()
        if talk.turns == _BLOCK_TURNS:
            if self.last_block:
                gap = (mean - self.last_block) ** 2 / 2
                self.squares = (np.array(self.squares or 0.0) + gap).round(3).tolist()
                self.gaps += 1
            self.last_block = talk.mean
        return talk.turns >= _MIN_TURNS and not talk.turns % _TURNS_BETWEEN_TESTS


class ClusterTest:
    def __init__(self, residuals: Matrix, clusters: Sequence[int], steady: Sequence[bool]) -> None:
        """`steady` marks the features that a conversation's subject moves least."""
        rows: dict[int, list[Vector]] = defaultdict(list)
        for cluster, residual in zip(clusters, residuals, strict=True):
            rows[cluster].append(residual)
        long_ones = [np.array(turns) for turns in rows.values() if len(turns) >= _MIN_TURNS]
        blocks = [
            block.mean(0)
            for turns in long_ones
            for block in np.array_split(turns, max(len(turns) // _BLOCK_TURNS, 1))
        ]
        self._turn_variance = residuals.var(0)
        prior = np.where(steady, _STEADY_SPREAD, _OTHER_SPREAD) ** 2
        self._squares = _PRIOR_WEIGHT * (prior + self._turn_variance / _BLOCK_TURNS)
        self._squares += len(long_ones) * np.square(blocks).mean(0) if blocks else 0
        self._freedom = max(len(long_ones) - 1, 0) + _PRIOR_WEIGHT
        # The share of one conversation's variance that is in the baseline's mean.
        self._own_error = sum((len(turns) / len(residuals)) ** 2 for turns in rows.values())

        self._joint = np.flatnonzero(np.array(steady) & (self._turn_variance > 0.01))
        joint = residuals[:, self._joint] / np.sqrt(self._turn_variance[self._joint])
        correlation = joint.T @ joint / len(joint)
        self._precision = np.linalg.inv(correlation + _RIDGE * np.eye(len(self._joint)))
        self._joint_weights = np.linalg.eigvals(self._precision @ correlation).real

    def __call__(self, talks: Talks) -> tuple[float, Vector]:
        """Minus the log of the p-value, and the shift in each feature that stands out."""
        long_ones = [talk for talk in talks.latest.values() if talk.turns >= _MIN_TURNS]
        least, shift = 1.0, np.zeros(len(self._squares))
        for size in (size for size in _WINDOWS if size <= len(long_ones)):
            z, trimmed = self._z_scores(talks, long_ones[-size:])
            largest = abs(z * (abs(trimmed) >= _MIN_SHIFT)).max()
            p = min(math.erfc(largest / math.sqrt(2)) * len(z), self._joint_p(z[self._joint]))
            if largest and p < least:
                least, shift = p, trimmed * (abs(z) > largest / 2)
        return max(-math.log(max(least * 2 * len(_WINDOWS), 1e-300)), 0.0), shift

    def _z_scores(self, talks: Talks, window: list[_Talk]) -> tuple[Vector, Vector]:
        means, size = np.sort([talk.mean for talk in window], axis=0), len(window)
        trimmed = np.maximum(means[:-1].mean(0), 0) + np.minimum(means[1:].mean(0), 0)
        squares = self._squares + np.array(talks.squares or 0.0) + size * means.var(0)
        variance = squares / (self._freedom + talks.gaps + size - 1)
        shortness = np.mean([max(1 / talk.turns - 1 / _BLOCK_TURNS, 0) for talk in window])
        error = variance * (1 / size + self._own_error) + self._turn_variance * shortness / size
        return trimmed / np.sqrt(error), trimmed

    def _joint_p(self, z: Vector) -> float:
        """By Satterthwaite's chi-square, and Wilson and Hilferty's approximation of that."""
        if not len(z):
            return 1.0
        mean, squares = self._joint_weights.sum(), (self._joint_weights**2).sum()
        variance = 2 * squares / (9 * mean**2)
        root = math.cbrt(z @ self._precision @ z / mean)
        return math.erfc((root - 1 + variance) / math.sqrt(2 * variance)) / 2
