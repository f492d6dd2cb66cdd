"""Divides the false-alarm budget, one alarm per target per year, among the detectors.

Each detector's test gives an e-value: a number with mean at most 1 while nothing has changed.
By Markov's inequality it reaches `t` with probability at most `1 / t`, so alarming at
`tests per year / share` averages at most `share` false alarms a year. The reciprocal of a
p-value has the same bound.
"""

import math
from dataclasses import dataclass

from servedby.core.times import DAY_S

SHARES = {
    "words": 0.15,
    "canary": 0.15,
    "tasks": 0.05,
    "reasoning_length": 0.05,
    "reasoning_spike": 0.05,
    "cache": 0.05,
    "protocol": 0.05,
    "output_drift": 0.18,
    "conversation_drift": 0.05,
    "habits": 0.05,
    "recurrence": 0.05,
    "odd_answers": 0.05,
    "input_drift": 0.05,
    "scores": 0.02,
}


def log_threshold(detector: str, tests_per_day: float) -> float:
    return math.log(365 * max(tests_per_day, 1.0) / SHARES[detector])


@dataclass(slots=True)
class Pace:
    """The observed rate of a detector's tests: a count that fades over a day."""

    tests_per_day: float = 0.0
    last_at: float = 0.0

    def count(self, time: float, tests: float) -> None:
        faded = self.tests_per_day * math.exp(-max(time - self.last_at, 0.0) / DAY_S)
        self.tests_per_day, self.last_at = faded + tests, time

    def log_threshold(self, detector: str, time: float, tests: float = 1) -> float:
        """Count a test, and return its threshold."""
        self.count(time, tests)
        return log_threshold(detector, self.tests_per_day)
