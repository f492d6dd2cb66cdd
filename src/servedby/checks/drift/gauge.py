"""When an alarm starts and ends."""

from dataclasses import dataclass, field

from servedby.store.drift import Level

_LEANING_SCORE = 0.3
_RENEWING_SCORE = 0.5
_PATIENCE_FACTOR = 4
_MIN_PATIENCE, _MAX_PATIENCE = 50, 1500


@dataclass(slots=True)
class Gauge:
    """Old evidence says nothing of now. So an alarm lasts only while fresh evidence renews it.

    A change that was slow to show is given as much longer to show again.
    """

    score: float = 0.0
    """The evidence of drift, on a scale where the alarm is at 1. It is held during an alarm."""
    moved: dict[str, float] = field(default_factory=dict)
    is_alarmed: bool = False
    answers: int = 0
    """Since the evidence began to lean, or since the alarm was last renewed."""
    patience: int = _MIN_PATIENCE

    @property
    def level(self) -> Level:
        return Level(self.score, self.moved, self.is_alarmed)

    def follow(self, *, is_alarmed: bool) -> None:
        """An alarm may have been raised against an earlier baseline, or have expired unused."""
        if is_alarmed != self.is_alarmed:
            self.is_alarmed, self.score, self.answers = is_alarmed, float(is_alarmed), 0

    def read(self, score: float, moved: dict[str, float], *, answers: int = 1) -> bool:
        """Return whether the evidence is used up, and must start afresh."""
        self.answers += answers
        if score >= (_RENEWING_SCORE if self.is_alarmed else 1):
            wanted = _PATIENCE_FACTOR * self.answers
            self.patience = min(max(self.patience, wanted), _MAX_PATIENCE)
            self.score, self.moved = max(round(float(score), 3), 1.0), moved
            self.is_alarmed, self.answers = True, 0
            return True
        if self.is_alarmed and self.answers < self.patience:
            return False
        is_leaning = score >= _LEANING_SCORE and not self.is_alarmed
        self.score, self.moved = round(float(score), 3), moved if is_leaning else {}
        self.is_alarmed, self.patience = False, _MIN_PATIENCE
        self.answers *= is_leaning
        return False
