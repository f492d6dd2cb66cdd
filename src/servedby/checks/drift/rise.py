"""The answers since the evidence of drift last lay low: when a change began, and what it is."""

from dataclasses import dataclass, field
from typing import Any

from servedby.checks.drift.observation import Features

PLAIN_FEATURES = (
    "length",
    "lines",
    "reasoning tokens",
    "output tokens",
    "calls a turn",
    "code blocks",
    "refusals",
)
"""Those whose mean a reader can picture."""
# While nothing changes, the score wanders below this, and seldom climbs so fast.
_LOW_SCORE, _CLIMB = 0.3, 0.02
_MIN_ANSWERS = 5
# So that a change from 0.01 code blocks to 0.03 does not count as threefold.
_SMALL = 0.2
_MIN_RATIO = 1.3


@dataclass(slots=True)
class Rise:
    began_at: float = 0.0
    answers: int = 0
    score: float = 0.0
    sums: dict[str, float] = field(default_factory=dict)

    def add(self, features: Features, score_before: float, time: float) -> None:
        is_idle = score_before < min(_LOW_SCORE, self.score + _CLIMB)
        self.score = score_before
        if is_idle or not self.answers:
            self.began_at, self.answers, self.sums = time, 0, {}
        self.answers += 1
        self.sums = {n: self.sums.get(n, 0) + features.get(n, 0) for n in PLAIN_FEATURES}

    def plainest_change(self, usual: Features) -> dict[str, Any] | None:
        """The feature whose mean has moved by the largest factor, if any has moved much."""
        if self.answers < _MIN_ANSWERS:
            return None
        means = {name: (usual.get(name, 0), own / self.answers) for name, own in self.sums.items()}
        ratios = {name: (max(m) + _SMALL) / (min(m) + _SMALL) for name, m in means.items()}
        if ratios[name := max(ratios, key=ratios.__getitem__)] < _MIN_RATIO:
            return None
        before, after = (round(mean, 2 if mean < 10 else None) for mean in means[name])
        return {"feature": name, "before": before, "after": after}
