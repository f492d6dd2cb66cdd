"""Intervals and tests for any figure of repeated attempts at fixed tasks, by resampling in each."""

import random
from collections.abc import Callable, Sequence

_DRAWS = 1000
_LEVEL = 0.05

type Figure[T] = Callable[[Sequence[T]], float | None]


def bootstrap_interval[T](
    groups: Sequence[Sequence[T]], figure: Figure[T]
) -> tuple[float, float] | None:
    """95%, by percentiles. With few repeats it is too narrow."""
    rng = random.Random(0)
    draws = (
        figure([each for group in groups for each in rng.choices(group, k=len(group))])
        for _ in range(_DRAWS)
    )
    values = sorted(value for value in draws if value is not None)
    margin = int(len(values) * _LEVEL / 2)
    return (values[margin], values[-1 - margin]) if values else None


def may_be_noise[T](pairs: Sequence[tuple[Sequence[T], Sequence[T]]], figure: Figure[T]) -> bool:
    """A permutation test at 5%: would shuffling the sides often give so wide a gap?"""
    rng = random.Random(0)

    def gap(*, shuffle: bool) -> float:
        left: list[T] = []
        right: list[T] = []
        for one, other in pairs:
            pooled = [*one, *other]
            if shuffle:
                rng.shuffle(pooled)
            left += pooled[: len(one)]
            right += pooled[len(one) :]
        first, second = figure(left), figure(right)
        return float("inf") if first is None or second is None else abs(first - second)

    seen = gap(shuffle=False) * (1 - 1e-9)
    return sum(gap(shuffle=True) >= seen for _ in range(_DRAWS)) > _LEVEL * _DRAWS
