"""When a probe's next round is due. Pure."""

import random
from dataclasses import dataclass

from servedby.config.values import ActivityRule
from servedby.core.times import DAY_S, is_in_the_future
from servedby.core.words import ProbeOutcome
from servedby.probes.history import Filed
from servedby.stats.alarms import SHARES

_ENROLMENT_PAUSE_S = 10.0
_FIRST_RETRY_S = 60.0
_SECOND_LOOK_S = 300.0
_ROUNDS_OF_SUSPICION = 4
_ROUNDS_OF_CALM = 50
_LEANING_SCORE = 0.4
_JITTER = 0.25


@dataclass(slots=True)
class Schedule:
    due_at: float = 0.0
    """When a round goes out regardless of activity."""
    allowed_at: float = 0.0
    """Before this none does: the budget, a back-off or another process stands in the way."""
    last_at: float = 0.0
    exchanges: int = 0
    """The target's count at the last round."""
    failures_running: int = 0
    is_calm: bool = False
    claimed_by: str = ""
    """The process that has a round under way."""
    settings: str = ""
    """The interval and budget under which these times were set."""

    def is_due(
        self, now: float, exchanges: int, activity: ActivityRule | None, suspicion_at: float
    ) -> bool:
        if is_in_the_future(self.last_at, now) and not self.claimed_by:
            return True
        if now < self.allowed_at:
            return False
        if now >= self.due_at or suspicion_at > self.last_at:
            return True
        turns, patience = exchanges - self.exchanges, 1 + self.is_calm
        if activity and activity.turns:
            return turns >= activity.turns * patience
        if activity and activity.seconds:
            return turns > 0 and now - self.last_at >= activity.seconds * patience
        return False

    def plan(
        self, filed: Filed, now: float, every_s: float, affordable_s: float, rng: random.Random
    ) -> None:
        outcome = filed.round.outcome
        self.failures_running = self.failures_running + 1 if outcome is ProbeOutcome.INVALID else 0
        self.is_calm = outcome is ProbeOutcome.MATCH and filed.rounds_unchanged >= _ROUNDS_OF_CALM
        pause_s, rest_s = every_s * (1 + self.is_calm), affordable_s
        if filed.has_joined_baseline:
            pause_s, rest_s = min(every_s, _ENROLMENT_PAUSE_S), 0.0
        elif outcome is ProbeOutcome.INVALID:
            pause_s = min(every_s, _FIRST_RETRY_S * 4 ** min(self.failures_running - 1, 8))
            rest_s = max(pause_s, affordable_s)
        elif _wants_a_second_look(filed):
            pause_s, rest_s = (
                min(every_s / 4, _SECOND_LOOK_S),
                min(affordable_s / 4, _SECOND_LOOK_S),
            )
        # So that an upstream cannot tell probes by their timing.
        jitter = rng.uniform(1 - _JITTER, 1 + _JITTER)
        self.last_at = now
        self.allowed_at = now + rest_s * jitter
        self.due_at = max(now + pause_s * jitter, self.allowed_at)


def until_new_budget_s(now: float, rng: random.Random) -> float:
    return DAY_S - now % DAY_S + rng.uniform(1, 600)


def _wants_a_second_look(filed: Filed) -> bool:
    outcome = filed.round.outcome
    if outcome is ProbeOutcome.SUSPICIOUS or outcome.names_another:
        return filed.rounds_unchanged < _ROUNDS_OF_SUSPICION
    # Only a statistical test gains from more rounds.
    is_leaning = _LEANING_SCORE <= (filed.round.change_score or 0) < 1
    return outcome is ProbeOutcome.MATCH and is_leaning and filed.round.probe in SHARES
