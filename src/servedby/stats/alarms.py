"""Divides the false-alarm budget, one alarm per target per year, among the detectors.

Each detector's test gives an e-value: a number with mean at most 1 while nothing has changed.
By Markov's inequality it reaches `t` with probability at most `1 / t`, so alarming at
`tests per year / share` averages at most `share` false alarms a year.
"""

import math

# Part of the budget is kept unassigned, so that a new detector costs the others nothing.
SHARES = {
    "words": 0.15,
    "canary": 0.15,
}


def log_threshold(detector: str, tests_per_day: float) -> float:
    return math.log(365 * max(tests_per_day, 1.0) / SHARES[detector])
