"""A pinned baseline and a window of recent values, for tests of whether a quantity has fallen."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from servedby.stats.tails import log_p_of_lower_ranks

RECENT_SIZE = 100
_BASELINE_SIZE = 200
_MIN_BASELINE_SIZE = 50
_WINDOWS = (30, RECENT_SIZE)
_LOG_WINDOWS = math.log(len(_WINDOWS))
_MIN_WINDOW = 20


@dataclass(slots=True)
class Sample:
    """What one conversation showed. Its turns are alike, so together they count once."""

    conversation: str
    value: float
    context: float = 0.0
    """A second quantity that a check wants to keep beside the first."""
    turns: int = 1
    time: float = 0.0
    """Of its first turn."""

    def absorb(self, other: "Sample") -> None:
        self.turns += 1
        self.value += (other.value - self.value) / self.turns
        self.context += (other.context - self.context) / self.turns


@dataclass(slots=True)
class Normal:
    """The baseline. It fills up once, and then stays."""

    samples: list[Sample] = field(default_factory=list)
    mean_of: tuple[int, float] = (0, 0.0)
    """A number of samples, and their mean."""

    @property
    def mean(self) -> float:
        if self.mean_of[0] != len(self.samples):
            self.mean_of = len(self.samples), mean(self.samples)
        return self.mean_of[1]

    @property
    def is_usable(self) -> bool:
        return len(self.samples) >= _MIN_BASELINE_SIZE

    @property
    def is_full(self) -> bool:
        return len(self.samples) >= _BASELINE_SIZE

    def learn(self, sample: Sample) -> None:
        same = next((s for s in self.samples if s.conversation == sample.conversation), None)
        if same:
            same.absorb(sample)
        else:
            self.samples.append(sample)
        self.mean_of = 0, 0.0


@dataclass(slots=True)
class Series:
    recent: list[Sample] = field(default_factory=list)
    is_alarmed: bool = False

    def add(self, sample: Sample, normal: Normal) -> None:
        names = [each.conversation for each in self.recent]
        if sample.conversation in names:
            same = self.recent.pop(names.index(sample.conversation))
            same.absorb(sample)
            sample = same
        self.recent.append(sample)
        # Values join the baseline only on leaving the window, so that a change which starts
        # while it is filling is tested before it can be learnt as normal.
        if len(self.recent) > (RECENT_SIZE if normal.is_usable else 0):
            oldest = self.recent.pop(0)
            if not self.is_alarmed and not normal.is_full:
                normal.learn(oldest)

    def fall(
        self, normal: Normal, log_threshold: float, is_large: Callable[[list[Sample]], bool]
    ) -> list[Sample] | None:
        """The window in which the values have fallen both surely and far, if there is one."""
        if not normal.is_usable:
            return None
        for size in _WINDOWS:
            window = self.recent[-size:]
            if len(window) >= _MIN_WINDOW and is_large(window):
                log_p = log_p_of_lower_ranks(values(window), values(normal.samples))
                if log_p + log_threshold + _LOG_WINDOWS <= 0:
                    return window
        return None

    def turn(self, *, alarmed: bool) -> None:
        """Start afresh, so that what raised an alarm has no say in ending it, nor the reverse."""
        self.is_alarmed, self.recent = alarmed, []

    def latest(self) -> list[Sample]:
        """Enough of the newest values to judge a recovery by, or none."""
        return self.recent[-_WINDOWS[0] :] if len(self.recent) >= _MIN_WINDOW else []


def start_of_fall(window: Sequence[float], usual: float) -> int:
    """The index from which the values most likely have a lower mean, if they are about normal."""
    shortfalls = list(accumulate(usual - value for value in reversed(window)))
    length = max(range(1, len(window) + 1), key=lambda n: shortfalls[n - 1] / math.sqrt(n))
    return len(window) - length


def values(samples: Sequence[Sample]) -> list[float]:
    return [sample.value for sample in samples]


def mean(samples: Sequence[Sample]) -> float:
    return sum([sample.value for sample in samples]) / len(samples)
