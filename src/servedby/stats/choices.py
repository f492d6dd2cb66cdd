"""Whether recent choices among a few values still follow their usual shares, by a Bayes factor.

Unchanged, the recent shares are the usual ones, but for the baseline's error and a slow wander.
Changed, they are only loosely tied to them. Both are Dirichlet-multinomial models.

Choices in one conversation are alike, so counts are divided by a design effect (Rao and Scott).
How alike they are is learnt from how often a choice repeats the one before it. This makes the
false-alarm rate a measured one, and not a proven one.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

# In choices: how much of the usual shares a changed model keeps. One prior for each size of change.
KEPT_WEIGHTS = (1.5, 8.0)
_MIN_USUAL = 5
_LIKENESS_PRIOR_WEIGHT = 4.0
_UNSEEN_VALUES = 30


@dataclass(frozen=True, slots=True)
class Steadiness:
    """What is assumed of a kind of choice, even where the baseline shows no sign of it."""

    likeness: float
    """The correlation between two choices in one conversation that may have gone unseen."""
    most_weight: float
    """In choices. The shares wander as much as those of a sample of this size."""
    values: int = _UNSEEN_VALUES


@dataclass(slots=True)
class Tally:
    counts: dict[str, int] = field(default_factory=dict)
    pairs: int = 0
    """Choices that followed another in their conversation."""
    switches: int = 0
    """Those that differed from it."""

    @property
    def total(self) -> int:
        return sum(self.counts.values())

    def add(self, value: str, is_switch: bool | None, times: int = 1) -> None:
        self.counts[value] = self.counts.get(value, 0) + times
        if self.counts[value] <= 0:
            del self.counts[value]
        self.pairs += times * (is_switch is not None)
        self.switches += times * bool(is_switch)

    def copy(self) -> Self:
        return type(self)(dict(self.counts), self.pairs, self.switches)


@dataclass(frozen=True, slots=True)
class Sample:
    """Recent choices that were made in one situation, and what is usual there."""

    usual: Tally
    values: Counter[str]
    conversations: Counter[str]


@dataclass(slots=True)
class _Weighed:
    """A sample, with its choices counted for what they are worth."""

    counts: dict[str, float]
    usual: dict[str, float]
    """The share of each usual value."""
    weight: float
    novelty: float
    """The weight that goes to any value, seen or not."""


def log_factors(samples: Iterable[Sample], steadiness: Steadiness) -> list[float]:
    """One for each of `KEPT_WEIGHTS`. A change is taken to move all the samples the same way."""
    weighed = [_weighed(each, steadiness) for each in samples if each.usual.total >= _MIN_USUAL]
    if not weighed:
        return [0.0] * len(KEPT_WEIGHTS)
    pooled, values = _pooled(weighed, steadiness), steadiness.values
    # Pooling must not win for its own sake, so the unchanged model may pool too.
    unchanged = max(
        sum(_log_likelihood(each, values) for each in weighed), _log_likelihood(pooled, values)
    )
    novelty = 1 if values == 2 else 2
    changed = (_Weighed(pooled.counts, pooled.usual, kept, novelty) for kept in KEPT_WEIGHTS)
    return [_log_likelihood(each, values) - unchanged for each in changed]


def _weighed(sample: Sample, steadiness: Steadiness) -> _Weighed:
    usual, total = sample.usual, sample.usual.total
    likeness = _likeness(usual, total, steadiness)
    worth = 1 / _design_effect(_mean_size(sample.conversations.values()), likeness)
    usual_worth = 1 / _design_effect(total / max(total - usual.pairs, 1), likeness)
    weight = 1 / (1 / (usual_worth * total) + 1 / steadiness.most_weight)
    return _Weighed(
        {value: worth * count for value, count in sample.values.items()},
        {value: count / total for value, count in usual.counts.items()},
        weight,
        # Good and Turing: new values come about as often as those that were seen once.
        novelty=1 + weight / total * sum(count == 1 for count in usual.counts.values()),
    )


def _pooled(samples: Sequence[_Weighed], steadiness: Steadiness) -> _Weighed:
    if len(samples) == 1:
        return samples[0]
    sizes = [sum(each.counts.values()) for each in samples]
    values = {value for each in samples for value in each.counts}
    weight = sum(each.weight for each in samples)
    return _Weighed(
        {value: sum(each.counts.get(value, 0) for each in samples) for value in values},
        {v: fmean([each.usual.get(v, 0) for each in samples], sizes) for v in values},
        min(weight, steadiness.most_weight),
        fmean(each.novelty for each in samples),
    )


def _likeness(usual: Tally, total: int, steadiness: Steadiness) -> float:
    """Independent choices would switch as often as two random ones differ."""
    by_chance = usual.pairs * (1 - sum((count / total) ** 2 for count in usual.counts.values()))
    shortfall = (by_chance - usual.switches) / (by_chance + _LIKENESS_PRIOR_WEIGHT)
    doubt = steadiness.likeness / math.sqrt(1 + by_chance / _LIKENESS_PRIOR_WEIGHT)
    return min(max(shortfall, 0) + doubt, 1)


def _mean_size(sizes: Iterable[int]) -> float:
    """Of the conversation that a random choice belongs to."""
    sizes = list(sizes)
    return sum(size**2 for size in sizes) / sum(sizes)


def _design_effect(size: float, likeness: float) -> float:
    return 1 + (size - 1) * likeness


def _log_likelihood(sample: _Weighed, values: int) -> float:
    whole = sample.weight + sample.novelty
    likelihood = math.lgamma(whole) - math.lgamma(whole + sum(sample.counts.values()))
    for value, count in sample.counts.items():
        prior = sample.weight * sample.usual.get(value, 0) + sample.novelty / values
        likelihood += math.lgamma(prior + count) - math.lgamma(prior)
    return likelihood


def log_evidence(factors: Sequence[float]) -> float:
    """Of one kind of choice, which a change leaves as it was half of the time."""
    top = max(0.0, *factors)
    changed = sum(math.exp(each - top) for each in factors) / len(factors)
    return top + math.log((math.exp(-top) + changed) / 2)
