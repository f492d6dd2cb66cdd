"""When a probe's next round is due."""

import random

from servedby.core.times import DAY_S
from servedby.core.words import ProbeOutcome
from servedby.probes.history import Filed

_ENROLMENT_PAUSE_S = 10.0
_FIRST_RETRY_S = 60.0
_SUSPICION_SPEED_UP = 4
_ROUNDS_OF_SUSPICION = 4
_LEANING_SCORE = 0.4
JITTER = 0.25


def pause_s(
    filed: Filed, every_s: float, affordable_s: float, failures_running: int, rng: random.Random
) -> float:
    """Jittered, so that an upstream cannot tell probes by their timing."""
    outcome = filed.round.outcome
    pause = max(every_s, affordable_s)
    if outcome is ProbeOutcome.LEARNING:
        pause = min(every_s, _ENROLMENT_PAUSE_S)
    elif outcome is ProbeOutcome.INVALID:
        backoff_s = _FIRST_RETRY_S * 2 ** min(failures_running - 1, 12)
        pause = max(min(every_s, backoff_s), affordable_s)
    elif _wants_a_second_look(filed):
        pause /= _SUSPICION_SPEED_UP
    return pause * rng.uniform(1 - JITTER, 1 + JITTER)


def until_new_budget_s(now: float, rng: random.Random) -> float:
    return DAY_S - now % DAY_S + rng.uniform(1, 600)


def _wants_a_second_look(filed: Filed) -> bool:
    if filed.round.outcome is ProbeOutcome.SUSPICIOUS:
        return filed.rounds_unchanged < _ROUNDS_OF_SUSPICION
    is_leaning = _LEANING_SCORE <= (filed.round.change_score or 0) < 1
    return filed.round.outcome is ProbeOutcome.MATCH and is_leaning
