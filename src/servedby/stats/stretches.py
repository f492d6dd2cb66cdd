"""Whether a quantity has fallen in the latest conversations, by more than conversations differ.

This is a random-effects model. The mean of a stretch of turns is off by its conversation's level,
by how far that level has wandered, and by the noise of its turns. Successive conversations may be
alike as well. All four are estimated from earlier conversations, starting from a prior, and
Student's t allows for how few those are. The p-value is approximate.

A conversation that was under way when the fall began is compared with its own earlier turns too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_PRIOR_WEIGHT = 4
_PRIOR_LIKENESS, _PRIOR_LIKENESS_WEIGHT = 0.3, 20
_MAX_LIKENESS = 0.8
_RUN = 8
_LASTING_SHARE = 0.02
"""Of the variance between conversations: work changes over weeks, and that never averages out."""
_MAX_Z = 2.5
"""However easy a task is, it counts no more than this."""


@dataclass(frozen=True, slots=True)
class Stretch:
    turns: int
    mean: float


@dataclass(frozen=True, slots=True)
class Summary:
    """Of one conversation."""

    time: float
    turns: int
    mean: float
    noise: float
    """The variance of its turns."""
    wander: float
    """Half the squared gap between its halves, less what the noise explains."""
    context: float | None = None


@dataclass(frozen=True, slots=True)
class Spread:
    conversations: int
    mean: float
    between: float
    wander: float
    noise: float
    likeness: float
    """The correlation of one conversation with the next."""
    run_inflation: float
    """How much more the sums of successive conversations vary than if they were independent."""

    @classmethod
    def of(cls, earlier: Sequence[Summary], prior_deviation: float) -> "Spread":
        # In the order in which they began: subagents start together, but do not end together.
        rows = sorted(
            (each.time, each.turns, each.mean, each.noise, each.wander) for each in earlier
        )
        _, turns, means, noises, wanders = np.array(rows).T
        count, prior = len(rows), prior_deviation**2
        noise, gaps = noises.mean(), means - means.mean()
        squares = gaps @ gaps
        between = max(squares - noise * (1 / turns).sum(), 0) + _PRIOR_WEIGHT * prior
        wander = max(wanders.sum(), 0) + _PRIOR_WEIGHT * prior
        # The plain estimate of a correlation over time is too low by about this much.
        likeness = gaps[1:] @ gaps[:-1] / squares if squares else 0.0
        likeness += (1 + 4 * likeness) / count
        likeness += (_PRIOR_LIKENESS - likeness) / (1 + count / _PRIOR_LIKENESS_WEIGHT)
        run = max(min(_RUN, count // 5), 1)
        sums = np.convolve(gaps, np.ones(run), "valid")
        run_variance = np.square(sums).mean() / run / (1 - run / count)
        return cls(
            count,
            float(means.mean()),
            float(between / (count - 1 + _PRIOR_WEIGHT)),
            float(wander / (count + _PRIOR_WEIGHT)),
            float(noise),
            min(max(float(likeness), 0.0), _MAX_LIKENESS),
            float(run_variance * count / squares) if squares else 1.0,
        )

    def log_p_of_fall(self, conversations: Sequence[tuple[Stretch | None, Stretch]]) -> float:
        """Each is given as its turns before the supposed fall, if any, and those since."""
        score = information = exposure = 0.0
        for before, after in conversations:
            gap, variance, unexplained = self._surprise(before, after)
            deviation = math.sqrt(variance)
            score += max(gap / deviation, -_MAX_Z) / deviation
            information += 1 / variance
            exposure += unexplained / variance
        error_of_mean = self.between * (
            self._inflation(self.conversations) / self.conversations + _LASTING_SHARE
        )
        variance = information * self._inflation(len(conversations)) + exposure**2 * error_of_mean
        freedom = self.conversations * (1 - self.likeness) + _PRIOR_WEIGHT
        return log_t_tail(-score / math.sqrt(variance), freedom)

    def _surprise(self, before: Stretch | None, after: Stretch) -> tuple[float, float, float]:
        """Its gap from what was to be expected, its variance, and the baseline's part in it."""
        gap, variance = after.mean - self.mean, self.between + self.noise / after.turns
        if before is None:
            return gap, variance, 1.0
        shared = max(self.between - self.wander / 2, 0.0)
        slope = shared / (shared + self.wander + self.noise / before.turns)
        variance += self.wander / 2 - slope * shared
        return gap - slope * (before.mean - self.mean), variance, 1 - slope

    def _inflation(self, count: int) -> float:
        """Of the variance of a sum of successive conversations: the worse of two estimates."""
        alike = self.likeness
        edges = 2 * alike * (1 - alike**count) / count / (1 - alike) ** 2
        return max((1 + alike) / (1 - alike) - edges, self.run_inflation)


def log_t_tail(t: float, freedom: float) -> float:
    """The upper tail of Student's t, by Wallace's approximation."""
    z = (8 * freedom + 1) / (8 * freedom + 3) * math.sqrt(freedom * math.log1p(t * t / freedom))
    return math.log(max(math.erfc(math.copysign(z, t) / math.sqrt(2)) / 2, 1e-300))
