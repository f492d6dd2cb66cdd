"""Whether two groups of answers share their histograms, given how answers differ within groups."""

import math
from collections import Counter
from collections.abc import Sequence

type Histograms = Sequence[Counter[int]]
"""Those of one answer: one for each feature."""


def separation(one: Sequence[Histograms], other: Sequence[Histograms]) -> float:
    """A z-score: near 0 for the same source. It is that of the feature which differs most.

    The items of one answer are not independent, so the chi-square between the groups is divided
    by the chi-square within them, as in an F test. The result is approximate.
    """
    features = zip(zip(*one, strict=True), zip(*other, strict=True), strict=True)
    return max(_z_score(ours, theirs) for ours, theirs in features)


def _z_score(one: Sequence[Counter[int]], other: Sequence[Counter[int]]) -> float:
    between, freedom = _chi_square([sum(one, Counter()), sum(other, Counter())])
    within, within_freedom = map(sum, zip(_chi_square(one), _chi_square(other), strict=True))
    if not freedom:
        return 0.0
    ratio = between / freedom / max(within / max(within_freedom, 1), 1.0)
    # Paulson's normal approximation of the F distribution.
    a, b = 2 / (9 * freedom), 2 / (9 * max(within_freedom, freedom))
    root = math.cbrt(ratio)
    return ((1 - b) * root - (1 - a)) / math.sqrt(a + b * root**2)


def _chi_square(rows: Sequence[Counter[int]]) -> tuple[float, int]:
    pooled = sum(rows, Counter())
    everything = pooled.total()
    statistic = sum(
        sum(count**2 / pooled[key] for key, count in row.items()) * everything / size
        for row in rows
        if (size := row.total())
    )
    return statistic - everything, (len(rows) - 1) * (len(pooled) - 1)
