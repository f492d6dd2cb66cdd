"""Puts features of any unit on one scale: normal scores, by their rank in a baseline."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

type Vector = NDArray[np.float64]
type Matrix = NDArray[np.float64]


class NormalScores:
    def __init__(self, baseline: Matrix) -> None:
        """One row for each observation."""
        self._baseline = baseline
        size, quantile = len(baseline), NormalDist().inv_cdf
        # Ties take their mid-rank, so ranks come in halves.
        self._by_half_rank = np.array(
            [quantile((half + 1) / (2 * size + 2)) for half in range(2 * size + 1)]
        )

    def __call__(self, values: Vector) -> Vector:
        half_ranks = (self._baseline < values).sum(0) + (self._baseline <= values).sum(0)
        scores: Vector = self._by_half_rank[half_ranks]
        return scores
