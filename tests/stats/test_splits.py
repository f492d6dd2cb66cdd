import itertools
import math
import random
from collections import Counter
from statistics import fmean

import pytest

from servedby.stats import alarms
from servedby.stats.alarms import SHARES
from servedby.stats.recovery import Episode
from servedby.stats.splits import compare_latest, effect_size, log_e_value, tally


@pytest.mark.parametrize(("pool", "size"), [("aaaabbbcde", 3), ("aaaaaaab", 1), ("abcdefg", 2)])
def test_the_e_value_has_mean_one_over_all_splits(pool, size):
    values = []
    for chosen in itertools.combinations(range(len(pool)), size):
        recent = Counter(pool[index] for index in chosen)
        values.append(math.exp(log_e_value({"c": Counter(pool) - recent}, {"c": recent})))

    assert fmean(values) == pytest.approx(1)


def test_the_effect_runs_from_zero_to_one():
    baseline = {"c": {"a": 10, "b": 10}}

    assert effect_size(baseline, {"c": {"a": 4, "b": 4}}) == 0
    assert effect_size(baseline, {"c": {"z": 8}}) == pytest.approx(1)


def test_answers_that_never_repeat_are_no_evidence():
    rounds = [{"c": str(number)} for number in range(28)]

    comparison = compare_latest(tally(rounds[:20]), rounds[20:])

    assert comparison.log_e == pytest.approx(0, abs=1e-9)
    assert comparison.effect == pytest.approx(0, abs=1e-9)


def test_a_cell_missing_on_either_side_is_no_evidence():
    assert log_e_value({"old": {"a": 20}}, {"new": {"b": 8}}) == 0


def test_the_largest_baseline_stays_within_floating_point_range():
    assert 10 < log_e_value({"c": {"a": 200}}, {"c": {"b": 8}}) < 100


def test_detectors_share_one_false_alarm_a_year():
    assert sum(alarms.SHARES.values()) <= 1
    assert alarms.log_threshold("words", 480) == pytest.approx(
        alarms.log_threshold("words", 48) + math.log(10)
    )


def test_a_solid_fault_ends_soon_and_a_sporadic_one_does_not_flap():
    solid = Episode(faults=10)
    assert [solid.clean() for _ in range(20)] == [False] * 19 + [True]

    rng, sporadic, endings = random.Random(1), Episode(), 0
    for _ in range(1000):
        if rng.random() < 0.1:
            sporadic.fault()
        else:
            endings += sporadic.clean()
    assert endings == 0


def test_the_detectors_shares_fit_one_false_alarm_a_year():
    assert round(sum(SHARES.values()), 9) <= 1
