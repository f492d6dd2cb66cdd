"""What is compared between two periods, conversation by conversation."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from servedby.core.words import Identity, Outcome
from servedby.stats.periods import Units
from servedby.stats.scores import Vector
from servedby.store.periods import Traffic

_MIN_LOG_RATIO = math.log(1.1)
_MISMATCHES = [each for each in Identity if each.is_mismatch]


class Sample:
    """A period's exchanges, as vectors in which NaN stands for what is not known."""

    def __init__(self, traffic: Traffic) -> None:
        self.columns, self.share = traffic.columns, traffic.share
        numbers: dict[str | int, int] = {}
        self._conversation_of = np.array(
            [
                numbers.setdefault(name or index, len(numbers))
                for index, name in enumerate(self.columns["conversation"])
            ],
            dtype=int,
        )
        self.exchanges, self.conversations = len(self._conversation_of), len(numbers)
        self.is_answer = self.among("outcome", [Outcome.OK])

    def among(self, column: str, values: Collection[Any]) -> Vector:
        wanted = set(values)
        return np.array([each in wanted for each in self.columns[column]], dtype=float)

    def of_answers(self, column: str) -> Vector:
        return np.where(self.is_answer, np.array(self.columns[column], dtype=float), np.nan)

    def uses(self, column: str, value: str | None) -> Units:
        """Each conversation's share of that value. An error names no model, and so has no say."""
        uses = self.among(column, [value])
        is_said = self.is_answer if column == "served_model" else True
        return self.means(np.where(is_said, uses, np.nan))

    def ratio(self, parts: Vector, wholes: Vector) -> Units:
        """Every exchange counts, as in a rate of errors."""
        is_known = np.isfinite(parts) & (wholes > 0)
        owners = self._conversation_of[is_known]
        totals, weights = (np.bincount(owners, each[is_known]) for each in (parts, wholes))
        return Units(totals[weights > 0].astype(float), weights[weights > 0].astype(float))

    def means(self, values: Vector) -> Units:
        """Every conversation counts the same, so that one long one cannot decide."""
        summed = self.ratio(values, np.ones(self.exchanges))
        return Units(summed.totals / summed.weights, np.ones(len(summed)))


@dataclass(frozen=True, slots=True)
class Scale:
    better: int = 0
    """1 if more is better, -1 if less is, and 0 if that is not for us to say."""
    min_gap: float = _MIN_LOG_RATIO
    """A smaller difference does not matter, however sure it is."""
    shown: Callable[[float], float] = float


@dataclass(frozen=True, slots=True)
class Measure:
    units: Callable[[Sample], Units]
    scale: Scale


def _amount(column: str, *, better: int = 0, offset: int = 0) -> Measure:
    """By its logarithm, since a few answers are many times as long as the rest.

    `offset` is added to a count for which zero means something.
    """

    def units(sample: Sample) -> Units:
        with np.errstate(divide="ignore", invalid="ignore"):
            return sample.means(np.log(sample.of_answers(column) + offset))

    return Measure(units, Scale(better, shown=lambda mean: math.exp(mean) - offset))


def _errors(sample: Sample) -> Units:
    failed = sample.among("outcome", [Outcome.ERROR, Outcome.FAILED])
    return sample.ratio(failed, failed + sample.is_answer)


def _misnamed(sample: Sample) -> Units:
    return sample.ratio(sample.among("identity", _MISMATCHES), sample.is_answer)


def _refusals(sample: Sample) -> Units:
    return sample.ratio(sample.of_answers("refusal"), sample.is_answer)


def _cached(sample: Sample) -> Units:
    return sample.ratio(sample.of_answers("cached_tokens"), sample.of_answers("input_tokens"))


_FAULTS = Scale(better=-1, min_gap=0.01)
MEASURES = {
    "misnamed": Measure(_misnamed, _FAULTS),
    "errors": Measure(_errors, _FAULTS),
    "refusals": Measure(_refusals, _FAULTS),
    "reasoning_tokens": _amount("reasoning_tokens", offset=1),
    "output_tokens": _amount("output_tokens", offset=1),
    "latency_s": _amount("latency_s", better=-1),
    "first_token_s": _amount("first_token_s", better=-1),
    "cached": Measure(_cached, Scale(better=1, min_gap=0.05)),
    "cost_usd": _amount("cost_usd"),
}
PROMPT_SIZE = _amount("input_tokens")
CANARY = Scale(better=1, min_gap=0.03)
