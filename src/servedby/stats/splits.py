"""An exact test of whether recent categorical answers come from the baseline's distribution.

A cell is one fixed prompt. Pool its baseline and recent answers: if nothing changed, and answers
are independent, every split of the pool into those two sizes was equally likely. A split scores

    s = sum over categories of lgamma(in baseline + 1/2) + lgamma(in recent + 1/2),

which is high when the two sides hold different answers. exp(eta * s), over its mean across all
splits, has mean exactly 1. So has its product over cells, and any average of such products.

The score is a sum over categories, so that mean is one coefficient of a product of polynomials,
and needs no sampling.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

type Counts = Mapping[str, int]
type Answers = Mapping[str, str]
"""One round: the category of the answer in each cell that gave one."""

WINDOWS = (1, 2, 4, 8, 16)
_ETAS = (0.25, 0.5, 1.0)


@dataclass(frozen=True, slots=True)
class SplitTest:
    log_e: float
    rounds: int
    """How many of the latest rounds show the change most clearly."""
    effect: float
    """Total variation distance in those rounds, beyond what chance gives: 0 to 1."""

    @property
    def log10_e(self) -> float:
        return round(self.log_e / math.log(10), 1)


def compare_latest(
    baseline: Mapping[str, Counts],
    rounds: Sequence[Answers],
    windows: Sequence[int] = WINDOWS,
    shares: Sequence[float] = (1.0,),
) -> SplitTest:
    """Average the test over windows of the latest rounds. An unfilled one has what there is."""
    sizes = [min(size, len(rounds)) for size in windows]
    tallies = {size: tally(rounds[-size:]) for size in set(sizes)}
    by_window = {size: log_e_value(baseline, recent, shares) for size, recent in tallies.items()}
    clearest = max(by_window, key=by_window.__getitem__)
    log_e = log_mean_exp([by_window[size] for size in sizes])
    return SplitTest(log_e, clearest, effect_size(baseline, tallies[clearest]))


def tally(rounds: Sequence[Answers]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = {}
    for answers in rounds:
        for cell, category in answers.items():
            counts.setdefault(cell, Counter())[category] += 1
    return counts


def log_e_value(
    baseline: Mapping[str, Counts], recent: Mapping[str, Counts], shares: Sequence[float] = (1.0,)
) -> float:
    """`shares` are guesses at how many of the cells a change would touch."""
    cells = _shared_cells(baseline, recent)
    return log_mean_exp(
        [
            sum(_hedged(_log_e_of_cell(cell, eta), share) for cell in cells)
            for eta in _ETAS
            for share in shares
        ]
    )


def _hedged(log_e: float, share: float) -> float:
    """Stake only a share on this cell. The mean stays 1, and a calm cell costs less."""
    return log_e if share == 1 else math.log(1 - share + share * math.exp(log_e))


def effect_size(baseline: Mapping[str, Counts], recent: Mapping[str, Counts]) -> float:
    distances = [_distance_and_chance(cell) for cell in _shared_cells(baseline, recent)]
    room = sum(1 - chance for _, chance in distances)
    excess = sum(distance - chance for distance, chance in distances)
    return max(excess / room, 0.0) if room > 1e-9 else 0.0


def log_mean_exp(values: Sequence[float]) -> float:
    peak = max(values)
    return peak + math.log(sum(math.exp(value - peak) for value in values) / len(values))


type _Cell = tuple[tuple[int, int], ...]
"""For each category, its count in the baseline and in the recent answers."""


def _shared_cells(baseline: Mapping[str, Counts], recent: Mapping[str, Counts]) -> list[_Cell]:
    return [
        tuple(sorted((old.get(y, 0), new.get(y, 0)) for y in old.keys() | new.keys()))
        for name, new in recent.items()
        if new and (old := baseline.get(name))
    ]


@lru_cache(maxsize=50_000)
def _log_e_of_cell(cell: _Cell, eta: float) -> float:
    size = sum(new for _, new in cell)
    # weights[k] sums, over the ways to draw k answers from the categories so far, exp(eta * s)
    # relative to the observed split. That keeps the numbers within floating-point range.
    weights = [1.0] + [0.0] * size
    for old, new in cell:
        pooled = old + new
        terms = [
            math.comb(pooled, k) * math.exp(eta * (_score(pooled - k, k) - _score(old, new)))
            for k in range(min(pooled, size) + 1)
        ]
        weights = [
            sum(weights[drawn - k] * term for k, term in enumerate(terms[: drawn + 1]))
            for drawn in range(size + 1)
        ]
    return math.log(math.comb(sum(map(sum, cell)), size)) - math.log(weights[size])


def _score(old: int, new: int) -> float:
    return math.lgamma(old + 0.5) + math.lgamma(new + 0.5)


@lru_cache(maxsize=50_000)
def _distance_and_chance(cell: _Cell) -> tuple[float, float]:
    """The total variation distance of the observed split, and its mean over all splits."""
    old_size, new_size = (sum(side) for side in zip(*cell, strict=True))
    everything = old_size + new_size

    def share_gap(pooled: int, drawn: int) -> float:
        return abs(drawn / new_size - (pooled - drawn) / old_size) / 2

    chance = sum(
        share_gap(pooled, k) * math.comb(pooled, k) * math.comb(everything - pooled, new_size - k)
        for pooled in map(sum, cell)
        for k in range(min(pooled, new_size) + 1)
    ) / math.comb(everything, new_size)
    return sum(share_gap(old + new, new) for old, new in cell), chance
