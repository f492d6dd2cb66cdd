"""Whether some rare event has become commoner, by Fisher's exact test on windows of trials.

A change in a small share of trials barely moves a mean, and shows in the tails. Seeing it takes
more trials than a baseline has, so the usual rates are counted on, up to a limit. A trial joins
them only on leaving the longest window, and never while the rate is in question.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from servedby.stats.tails import log_hypergeometric_tail

TRIALS_BETWEEN_TESTS = 10
_WINDOWS = (50, 150, 450)
_MAX_USUAL_TRIALS = 2000
_MIN_FACTOR, _MIN_RISE = 1.7, 0.02


@dataclass(slots=True)
class Rates:
    usual_trials: int = 0
    usual_hits: list[int] = field(default_factory=list)
    recent: list[int] = field(default_factory=list)
    """A bit for each event, in each trial."""
    trials: int = 0

    def add(self, events: Sequence[bool], *, is_calm: bool) -> bool:
        """Return whether a test is due."""
        self.recent.append(sum(1 << index for index, hit in enumerate(events) if hit))
        if len(self.recent) > _WINDOWS[-1]:
            oldest = self.recent.pop(0)
            if is_calm and self.usual_trials < _MAX_USUAL_TRIALS:
                self.usual_trials += 1
                self.usual_hits = [n + (oldest >> i & 1) for i, n in enumerate(self.usual_hits)]
        self.trials += 1
        return not self.trials % TRIALS_BETWEEN_TESTS

    def test(self) -> list[tuple[float, float]]:
        """For each event: minus the log of its p-value, allowing for all tests; and its rise."""
        log_tests = math.log(len(_WINDOWS) * len(self.usual_hits))
        results = []
        for index, usual_hits in enumerate(self.usual_hits):
            bits, best = [trial >> index & 1 for trial in self.recent], (0.0, 0.0)
            for size in {min(size, len(bits)) for size in _WINDOWS}:
                hits, trials = sum(bits[-size:]), self.usual_trials + len(bits)
                all_hits = usual_hits + sum(bits)
                rate, before = hits / size, (all_hits - hits) / (trials - size)
                if rate >= max(_MIN_FACTOR * before, before + _MIN_RISE):
                    log_p = log_hypergeometric_tail(hits, size, all_hits, trials)
                    best = max(best, (-log_p - log_tests, rate - before))
            results.append(best)
        return results
