"""Limits how many of a target's answers are looked at."""

from dataclasses import dataclass, field

from servedby.core.recent import remember
from servedby.core.times import DAY_S

# The baseline's size limits what can be seen, so more answers than these would only cost time.
_ANSWERS_A_DAY = 2000
_ANSWERS_TO_GO_ON = 200
_MAX_FOLLOWED = 32


@dataclass(slots=True)
class Sampler:
    """A leaky bucket. A conversation that it has begun to follow may overdraw it."""

    taken: float = 0.0
    last_at: float = 0.0
    followed: dict[str, bool] = field(default_factory=dict)

    def _level(self, time: float) -> float:
        return max(self.taken - max(time - self.last_at, 0) * _ANSWERS_A_DAY / DAY_S, 0)

    def has_room(self, conversation: str, time: float) -> bool:
        overdraft = _ANSWERS_TO_GO_ON if conversation in self.followed else 0
        return self._level(time) < _ANSWERS_A_DAY + overdraft

    def take(self, conversation: str, time: float) -> None:
        self.taken, self.last_at = self._level(time) + 1, time
        remember(self.followed, conversation, True, _MAX_FOLLOWED)
