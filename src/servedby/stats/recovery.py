"""Decides when a fault that comes and goes is over."""

from dataclasses import dataclass

_MIN_CLEAN = 20
_MAX_CLEAN = 2000
_RISK = 0.001


@dataclass(slots=True)
class Episode:
    """Counts faults, and ends only after more clean trials than the fault's rate explains."""

    faults: int = 0
    clean_between: int = 0
    clean_streak: int = 0

    @property
    def trials(self) -> int:
        return self.faults + self.clean_between + self.clean_streak

    @property
    def rate(self) -> float:
        """Up to the latest fault."""
        return self.faults / max(self.faults + self.clean_between, 1)

    def fault(self) -> None:
        self.faults += 1
        self.clean_between += self.clean_streak
        self.clean_streak = 0

    def clean(self, at_least: int = _MIN_CLEAN) -> bool:
        """Count a clean trial, and return whether it ends the episode."""
        if not self.faults:
            return False
        self.clean_streak += 1
        if self.clean_streak < at_least:
            return False
        if self.clean_streak < _MAX_CLEAN and self._chance_of_streak() > _RISK:
            return False
        self.end()
        return True

    def end(self) -> None:
        self.faults = self.clean_between = self.clean_streak = 0

    def _chance_of_streak(self) -> float:
        """If the fault were still there: the beta-binomial prediction, from a uniform prior."""
        chance = 1.0
        for clean in range(self.clean_between, self.clean_between + self.clean_streak):
            chance *= (clean + 1) / (self.faults + clean + 2)
        return chance
