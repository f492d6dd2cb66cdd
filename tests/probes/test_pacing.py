import random

import pytest

from servedby.config.values import ActivityRule
from servedby.core.rounds import Round
from servedby.core.words import ProbeOutcome
from servedby.probes.history import Filed
from servedby.probes.schedule.pacing import Schedule

HOUR = 3600


def after(outcome, unchanged=0, affordable_s=0):
    round_ = Round(
        target_id=1, probe="words", version="", time=0, outcome=ProbeOutcome(outcome), transcript=()
    )
    schedule = Schedule()
    schedule.plan(
        Filed(round_, [], unchanged, outcome == "learning"),
        1,
        6 * HOUR,
        affordable_s,
        random.Random(0),
    )
    return schedule


@pytest.mark.parametrize(
    ("outcome", "unchanged", "pause_s"),
    [
        ("learning", 0, 10),
        ("invalid", 0, 60),
        ("suspicious", 0, 300),
        ("suspicious", 9, 6 * HOUR),
        ("match", 0, 6 * HOUR),
        ("match", 99, 12 * HOUR),
    ],
)
def test_rounds_come_sooner_under_suspicion_and_later_after_long_calm(outcome, unchanged, pause_s):
    assert after(outcome, unchanged).due_at == pytest.approx(pause_s + 1, rel=0.25)


def test_activity_brings_a_round_forward_and_idleness_does_not():
    schedule, half_hourly, turns = after("match"), ActivityRule(seconds=1800), ActivityRule(turns=8)

    assert not schedule.is_due(HOUR, 0, half_hourly, 0)
    assert not schedule.is_due(60, 1, half_hourly, 0)
    assert schedule.is_due(HOUR, 1, half_hourly, 0)
    assert [schedule.is_due(60, count, turns, 0) for count in (7, 8)] == [False, True]


def test_nothing_brings_a_round_forward_that_the_budget_cannot_afford():
    schedule = after("match", affordable_s=10 * HOUR)

    assert not schedule.is_due(7 * HOUR, 999, ActivityRule(turns=1), suspicion_at=HOUR)
