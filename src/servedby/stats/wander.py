"""How much more a series wanders than independent values would: some days are harder than others.

This is the variance inflation of a quasi-likelihood test. It is estimated from the gaps between
stretches that lie about a day apart, which a lasting change or a slow slide hardly widens.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from servedby.core.times import DAY_S

BLOCK = 50
_LAG_BLOCKS = 8
_MAX_BLOCKS = 400
_PRIOR_BLOCKS = 8


@dataclass(slots=True)
class Wander:
    yardstick: list[float] = field(default_factory=list)
    """The first block, in order. Values are taken by their rank in it, so that no scale matters."""
    blocks: list[tuple[float, float]] = field(default_factory=list)
    """The mean and the variance of each one's ranks."""
    times: list[float] = field(default_factory=list)
    """Of the last day's blocks."""

    def add(self, block: Sequence[float], time: float) -> None:
        self.times = [each for each in self.times[-_MAX_BLOCKS:] if each > time - DAY_S] + [time]
        stick = self.yardstick = self.yardstick or sorted(block)
        ranks = [bisect_left(stick, value) + bisect_right(stick, value) for value in block]
        mean = fmean(ranks)
        variance = sum((rank - mean) ** 2 for rank in ranks) / (len(ranks) - 1)
        self.blocks = [*self.blocks[1 - _MAX_BLOCKS :], (round(mean, 2), round(variance, 2))]

    def forget_latest(self) -> None:
        del self.blocks[-_LAG_BLOCKS:]

    def inflation(self, size: int) -> float:
        """Of the variance of a mean of so many values. The latest are in question, and left out."""
        blocks, width = self.blocks[:-_LAG_BLOCKS], max(size // BLOCK, 1)
        means = [mean for mean, _ in blocks]
        lag = max(min(len(self.times), len(means) // 2), _LAG_BLOCKS)
        gaps = [later - earlier for earlier, later in zip(means, means[lag:], strict=False)]
        wide = [fmean(gaps[start : start + width]) for start in range(len(gaps) - width + 1)]
        if not wide or not (noise := fmean(variance for _, variance in blocks)):
            return 1.0
        excess = fmean(gap**2 for gap in wide) / 2 / noise - 1 / (width * BLOCK)
        return 1 + max(excess, 0.0) * size * len(wide) / (len(wide) + _PRIOR_BLOCKS)
