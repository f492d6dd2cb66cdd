"""The closed formulas, against SciPy's."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from servedby.stats.histograms import _chi_square, separation
from servedby.stats.intervals import wilson_interval
from servedby.stats.recovery import Episode
from servedby.stats.resampling import bootstrap_interval, may_be_noise
from servedby.stats.scores import NormalScores
from servedby.stats.tails import log_binomial_tail, log_hypergeometric_tail, log_p_of_lower_ranks


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_the_binomial_tail(rng):
    for trials in rng.integers(1, 100, 200).tolist():
        hits, chance = int(rng.integers(0, trials + 1)), rng.uniform(0.01, 0.99)
        expected = stats.binom.logsf(hits - 1, trials, chance)
        assert log_binomial_tail(hits, trials, chance) == pytest.approx(expected, abs=1e-8)


def test_the_hypergeometric_tail_is_fishers_exact_test(rng):
    for a, b, c, d in rng.integers(0, [15, 60, 40, 2000], (200, 4)).tolist():
        expected = stats.fisher_exact([[a, b], [c, d]], alternative="greater").pvalue
        log_p = log_hypergeometric_tail(a, a + b, a + c, a + b + c + d)
        assert log_p == pytest.approx(math.log(expected), abs=1e-6)


@pytest.mark.parametrize("shift", [0, -0.5, -2])
def test_the_rank_test_is_mann_whitneys_and_quieter_with_ties(rng, shift):
    def both(recent, usual):
        test = stats.mannwhitneyu(recent, usual, alternative="less", use_continuity=False)
        return log_p_of_lower_ranks(recent.tolist(), usual.tolist()), math.log(test.pvalue)

    recent, usual = rng.normal(shift, 1, 30), rng.normal(0, 1, 200)
    ours, theirs = both(recent, usual)
    assert ours == pytest.approx(theirs)
    ours, theirs = both(recent.round() - 1, usual.round())
    assert ours >= theirs


@pytest.mark.parametrize(("right", "trials"), [(0, 4), (10, 20), (19, 20), (124, 124)])
def test_wilsons_interval(right, trials):
    expected = stats.binomtest(right, trials).proportion_ci(method="wilson")
    assert wilson_interval(right / trials, trials) == pytest.approx(tuple(expected), abs=1e-4)


def test_normal_scores_are_van_der_waerdens(rng):
    baseline, values = rng.poisson(4, (200, 3)).astype(float), np.array([0.0, 4.0, 99.0])
    ranks = stats.rankdata(np.vstack([baseline, values]), axis=0)[-1]
    assert NormalScores(baseline)(values) == pytest.approx(stats.norm.ppf((ranks - 0.5) / 201))


def test_the_separation_of_histograms_is_an_f_test(rng):
    def group(odds):
        return [rng.multinomial(300, rng.dirichlet(200 * np.array(odds))) for _ in range(3)]

    def counters(rows):
        return [Counter(dict(enumerate(row.tolist()))) for row in rows]

    one, other = group([0.1] * 10), group([0.13] * 5 + [0.07] * 5)
    within = [stats.chi2_contingency(each) for each in (one, other)]
    between = stats.chi2_contingency([sum(one), sum(other)])
    ratio = between.statistic / 9 / (sum(each.statistic for each in within) / 36)

    assert _chi_square(counters(one)) == pytest.approx((within[0].statistic, 18))
    z = separation(*([[each] for each in counters(rows)] for rows in (one, other)))
    assert z == pytest.approx(stats.norm.isf(stats.f.sf(ratio, 9, 36)), abs=0.05)


@pytest.mark.parametrize(("faults", "clean"), [(1, 0), (3, 17), (31, 169)])
def test_an_episode_ends_when_the_beta_binomial_makes_its_streak_unlikely(faults, clean):
    episode = Episode(faults, clean)
    streak = next(n for n in range(1, 2000) if episode.clean())

    def chance(streak):
        return stats.betabinom.pmf(0, streak, faults + 1, clean + 1)

    assert chance(streak) <= 0.001 < chance(streak - 1)


def test_the_bootstrap_interval(rng):
    values = rng.exponential(1, 60)
    expected = stats.bootstrap([values], np.mean, method="percentile", rng=rng).confidence_interval
    assert bootstrap_interval([values.tolist()], np.mean) == pytest.approx(
        tuple(expected), rel=0.04
    )


def test_the_permutation_test(rng):
    results = set()
    for shift in np.linspace(0, 1.5, 12):
        one, other = rng.normal(0, 1, 15), rng.normal(shift, 1, 15)
        p = stats.ttest_ind(one, other, method=stats.PermutationMethod(rng=rng)).pvalue
        if abs(p - 0.05) > 0.02:
            assert may_be_noise([(one.tolist(), other.tolist())], np.mean) == (p > 0.05)
            results.add(p > 0.05)
    assert len(results) == 2
