"""A sequential test of whether vectors still come from the baseline's distribution.

Each bet keeps a fading mean `m` of the recent residuals, and wagers that the next residual `r`
leans the same way: it scores s = eta * m' C^-1 r. It wins exp(s) over the mean of exp(s) among the
baseline's vectors of the same class, which is 1 on average while nothing has changed. The winnings
compound as a Shiryaev-Roberts statistic, which reaches `t` about once in `t` vectors by chance.

A baseline vector looks too normal to a model that was fitted to it. So each is scored by a fit
that leaves its fold out. This makes the false-alarm rate a measured one, and not a proven one.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from servedby.stats.scores import Matrix, Vector

# Quick bets catch a large change soon, and slow ones catch a small one at all.
_RATES = np.array([[1 / 8], [1 / 16], [1 / 32], [1 / 64]])
_STAKES = np.array([0.7, 1.0, 1.0, 0.7])
# The minimum effect size: a shift under 0.3 standard deviations wins less than this takes.
_TOLL = 1.05
_MAX_SCORE = 4.0
_RIDGE = 0.6
_FOLDS = 10
_MIN_CLASS_SIZE = 12


@dataclass(slots=True)
class Bets:
    """One row or entry for each bet."""

    means: list[list[float]] = field(default_factory=list)
    class_weights: list[list[float]] = field(default_factory=list)
    wealth: list[float] = field(default_factory=list)

    @property
    def log_evidence(self) -> float:
        return math.log(max(sum(self.wealth) / len(_STAKES), 1.0))

    def cap(self, log_evidence: float) -> None:
        self.wealth = [min(each, len(_STAKES) * math.exp(log_evidence)) for each in self.wealth]

    @property
    def shift(self) -> Vector:
        """The recent mean residual, as the richest bet has it."""
        return np.array(self.means[int(np.argmax(self.wealth))] if self.means else [])


class ShiftTest:
    def __init__(self, baseline: Matrix, classes: Sequence[str], clusters: Sequence[int]) -> None:
        """Rows of one cluster, numbered from zero, may be correlated."""
        self._classes = [name for name, n in Counter(classes).items() if n >= _MIN_CLASS_SIZE]
        known = np.isin(classes, self._classes)
        rows, folds = baseline[known], np.array(clusters)[known] % _FOLDS
        members = np.array(classes)[known, None] == np.array(self._classes, dtype=str)
        self._centres, self._precision = _fit(rows, members)

        directions, offsets = np.zeros(rows.shape), np.zeros(members.shape)
        self.usual_distances = np.zeros(len(rows))
        for fold in set(folds):
            own = folds == fold
            centres, precision = _fit(rows[~own], members[~own])
            residuals = rows[own] - members[own] @ centres
            directions[own] = residuals @ precision
            self.usual_distances[own] = (directions[own] * residuals).sum(1)
            offsets[own] = directions[own] @ (self._centres - centres).T
        self._held_out = [(directions[own], offsets[own]) for own in members.T]

    def residual(self, vector: Vector, class_name: str) -> Vector | None:
        """None for a class that the baseline knows too little of."""
        if class_name not in self._classes:
            return None
        residual: Vector = vector - self._centres[self._classes.index(class_name)]
        return residual

    def distance(self, residual: Vector) -> float:
        """Mahalanobis, squared."""
        return float(residual @ self._precision @ residual)

    def step(self, bets: Bets, vector: Vector, class_name: str) -> Bets:
        if (residual := self.residual(vector, class_name)) is None:
            return bets
        index = self._classes.index(class_name)
        means = np.array(bets.means or np.zeros((len(_STAKES), len(vector))))
        weights = np.array(bets.class_weights or np.zeros((len(_STAKES), len(self._classes))))
        directions, offsets = self._held_out[index]
        won = _payoff(means @ (self._precision @ residual))
        usual = _payoff(directions @ means.T + offsets @ weights.T)
        fair = (won + usual.sum(0)) / (len(usual) + 1)
        wealth = (np.array(bets.wealth or 0.0) + 1) * won / fair / _TOLL
        return Bets(
            (means + _RATES * (residual - means)).round(3).tolist(),
            (weights + _RATES * (np.eye(len(self._classes))[index] - weights)).round(4).tolist(),
            wealth.tolist(),
        )


def _fit(rows: Matrix, members: Matrix) -> tuple[Matrix, Matrix]:
    """Each class's mean, and the inverse of the covariance within classes."""
    centres = members.T @ rows / np.maximum(members.sum(0), 1)[:, None]
    residuals = rows - members @ centres
    covariance = residuals.T @ residuals / max(len(rows), 1)
    return centres, np.linalg.inv(covariance + _RIDGE * np.eye(rows.shape[1]))


def _payoff(leanings: Matrix) -> Matrix:
    payoff: Matrix = np.exp(np.clip(_STAKES * leanings, -_MAX_SCORE, _MAX_SCORE))
    return payoff
