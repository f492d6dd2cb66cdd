import math
import random

import pytest

from benchmarks.scores import SCALES, fall, false_alarms, turns
from servedby.stats.ratings import Ratings


@pytest.mark.parametrize("scale", SCALES)
def test_a_fall_shows_on_any_scale_and_ends_only_when_it_is_over(scale):
    delay, ended, is_too_soon = fall(SCALES[scale], 1.2, seed=1)

    assert delay <= 60
    assert 0 < ended <= 300
    assert not is_too_soon


@pytest.mark.parametrize("scale", SCALES)
def test_no_change_and_a_rise_are_quiet(scale):
    assert false_alarms(SCALES[scale], 0, seed=1, per_day=10) == 0
    assert fall(SCALES[scale], -1, seed=1) is None


def test_days_that_differ_are_allowed_for_and_a_slow_slide_is_not():
    def alarms(level_of_day):
        values = (random.gauss(level_of_day(day), 1) for day in range(40) for _ in range(200))
        return list(turns(values, per_day=200))

    assert alarms(lambda day: (0.3, 0, -0.3)[day % 3] * (2 if day == 32 else 1)) == []
    is_alarmed_at_the_end = len(alarms(lambda day: -day / 50)) % 2
    assert is_alarmed_at_the_end


def test_the_p_value_keeps_its_promise():
    def is_alarmed():
        ratings = Ratings([(n, random.choice((1, 4, 5, 5))) for n in range(200)])
        return bool(ratings.has_fallen(math.log(20)))

    assert 0 < sum(is_alarmed() for _ in range(1000)) <= 50


def test_a_small_fall_is_no_alarm_however_sure():
    def ratings(low_in_20):
        return Ratings([(n, n % 20 >= (10 if n < 1000 else low_in_20)) for n in range(1400)])

    assert not ratings(12).has_fallen(0)
    assert ratings(14).has_fallen(0)


def test_more_at_both_ends_is_no_fall():
    assert list(turns([3] * 500 + [1, 5] * 200, per_day=200)) == []


def test_failures_that_are_sent_last_are_no_fall():
    ratings = [(time, float(random.random() < 0.8)) for time in range(1000)]

    assert not Ratings(sorted(ratings, key=lambda each: -each[1])).has_fallen(10)


def test_nor_are_complaints_that_come_sooner_than_praise():
    ratings = [(time, float(random.random() < 0.8)) for time in range(1300)]
    arrivals = sorted((time + 300 * value, time, value) for time, value in ratings)

    assert not Ratings([(t, value) for at, t, value in arrivals if at < 1300]).has_fallen(10)


def test_what_came_under_suspicion_is_not_learnt():
    ratings = Ratings([(time, 0.0) for time in range(100)])

    ratings.suspect(30)
    assert ratings.usable() == 30
    ratings.suspect(None)
    assert ratings.usable() == 30
