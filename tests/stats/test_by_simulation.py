"""The sequential tests keep their false-alarm rates while nothing changes, and see a change."""

import math
from statistics import median

import numpy as np
import pytest

from servedby.core.times import DAY_S
from servedby.stats.alarms import Pace, log_threshold
from servedby.stats.clusters import ClusterTest, Talks
from servedby.stats.rates import Rates
from servedby.stats.series import Normal, Sample, Series, start_of_fall
from servedby.stats.shifts import Bets, ShiftTest
from servedby.stats.splits import compare_latest, tally

FEATURES = 12


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_a_pace_learns_the_rate_of_tests():
    pace = Pace()
    thresholds = [pace.log_threshold("words", n * DAY_S / 100) for n in range(1000)]
    assert thresholds[-1] == pytest.approx(log_threshold("words", 100), abs=0.01)


def test_the_split_tests_e_value_obeys_markovs_inequality(rng):
    def log_e(later_odds):
        def rounds(count, odds):
            return [
                dict(zip("abcde", rng.choice(list("xyz"), 5, p=odds), strict=True))
                for _ in range(count)
            ]

        return compare_latest(tally(rounds(20, [0.6, 0.3, 0.1])), rounds(4, later_odds)).log_e

    unchanged = np.array([log_e([0.6, 0.3, 0.1]) for _ in range(1000)])
    assert all((unchanged >= math.log(level)).mean() <= 1 / level for level in (5, 20, 100))
    assert median(log_e([0.1, 0.1, 0.8]) for _ in range(50)) > math.log(100)


def test_bets_reach_a_level_about_once_in_so_many_vectors_and_a_shift_soon(rng):
    def wait(shift, limit):
        test = ShiftTest(rng.normal(size=(200, FEATURES)), ["all"] * 200, range(200))
        bets = Bets()
        for count in range(1, limit):
            bets = test.step(bets, rng.normal(size=FEATURES) + shift, "all")
            if bets.log_evidence >= math.log(300):
                return count
        return limit

    assert np.mean([wait(0, 600) for _ in range(20)]) > 300
    assert median(wait(0.6, 600) for _ in range(20)) < 25


def test_conversations_that_differ_by_themselves_are_no_shift(rng):
    def conversation(shift=0.0):
        return rng.normal(shift, 0.2, FEATURES) + rng.normal(size=(20, FEATURES))

    def log_evidence(shift):
        usual = np.vstack([conversation() for _ in range(10)])
        centre = usual.mean(0)
        test, talks = (
            ClusterTest(usual - centre, np.repeat(range(10), 20), [True] * FEATURES),
            Talks(),
        )
        for name in "abcdef":
            for turn in conversation(shift):
                talks.add(name, turn - centre)
        return test(talks)[0]

    assert np.mean([log_evidence(0) > math.log(20) for _ in range(200)]) <= 0.05
    assert median(log_evidence(0.8) for _ in range(20)) > math.log(10**4)


def test_a_rare_event_stands_out_only_when_it_has_become_commoner(rng):
    def log_evidence(rate):
        rates = Rates(2000, [int(rng.binomial(2000, 0.05))])
        for hit in rng.random(450) < rate:
            rates.add([bool(hit)], is_calm=True)
        return rates.test()[0][0]

    assert np.mean([log_evidence(0.05) > math.log(20) for _ in range(400)]) <= 0.05
    assert median(log_evidence(0.15) for _ in range(20)) > math.log(10**6)


def test_a_series_falls_at_its_level_by_chance_and_surely_after_a_drop(rng):
    def has_fallen(drop):
        normal = Normal([Sample("", value) for value in rng.normal(size=200)])
        series = Series([Sample("", value - drop) for value in rng.normal(size=100)])
        return series.fall(normal, math.log(20), lambda _: True) is not None

    assert np.mean([has_fallen(0) for _ in range(1000)]) <= 0.06
    assert all(has_fallen(0.8) for _ in range(50))


def test_the_start_of_a_fall_is_found(rng):
    def error():
        values = np.concatenate([rng.normal(0, 1, 70), rng.normal(-1.5, 1, 30)])
        return start_of_fall(values.tolist(), 0) - 70

    errors = [error() for _ in range(300)]
    assert median(errors) == 0
    assert np.quantile(np.abs(errors), 0.9) <= 4
