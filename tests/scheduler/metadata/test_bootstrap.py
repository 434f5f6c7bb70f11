"""The cluster bootstrap over families."""

import numpy as np
import pytest
from metaloom.scheduler.metadata.bootstrap import Bootstrap, compare_regrets


def test_bootstrap_two_families_resamples_whole_families():
    means = Bootstrap(np.array([0, 0, 1, 1])).compute_means(np.array([0.0, 2, 4, 6]))
    assert set(means.round(9)) == {1, 3, 5}


def test_compare_regrets_constant_difference_has_zero_width_interval():
    regrets = np.random.default_rng(0).random(20)
    comparison = compare_regrets(regrets, regrets + 0.1, np.arange(20))
    assert comparison.regret.low < regrets.mean() < comparison.regret.high
    assert [comparison.advantage.low, comparison.advantage.high] == pytest.approx([0.1, 0.1])
