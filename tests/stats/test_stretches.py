import math

import numpy as np
import pytest

from servedby.stats.stretches import Spread, Stretch, Summary, log_t_tail


@pytest.mark.parametrize(
    ("t", "freedom", "p"), [(2.228, 10, 0.025), (3.552, 20, 0.001), (-1.697, 30, 0.95)]
)
def test_the_tail_of_t_agrees_with_the_tables(t, freedom, p):
    assert math.exp(log_t_tail(t, freedom)) == pytest.approx(p, rel=0.02)


@pytest.mark.parametrize("likeness", [0, 0.6])
def test_a_fall_by_chance_keeps_to_its_level_and_a_real_one_does_not(likeness):
    rng = np.random.default_rng(1)

    def is_sure(drop):
        means = rng.normal(0, 0.6 * math.sqrt(1 - likeness**2), 70)
        for n in range(1, len(means)):
            means[n] += likeness * means[n - 1]
        earlier = [Summary(n, 25, mean, 0.0, 0.0) for n, mean in enumerate(means[:60])]
        latest = [(None, Stretch(25, mean - drop)) for mean in means[60:]]
        return Spread.of(earlier, 0.5).log_p_of_fall(latest) < math.log(0.02)

    assert np.mean([is_sure(0) for _ in range(1500)]) <= 0.03
    assert np.mean([is_sure(1.5) for _ in range(100)]) >= 0.9
