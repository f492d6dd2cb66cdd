"""95% intervals."""

import math

_Z = 1.96


def wilson_interval(share: float, trials: int) -> tuple[float, float]:
    """Of a proportion. For scores between 0 and 1 it errs on the wide side."""
    weight = _Z**2 / trials
    margin = math.sqrt(weight * share * (1 - share) + weight**2 / 4)
    low, high = ((share + weight / 2 + sign * margin) / (1 + weight) for sign in (-1, 1))
    return max(round(low, 4), 0.0), min(round(high, 4), 1.0)
