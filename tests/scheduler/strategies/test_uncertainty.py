"""Uncertainty sampling, as defined by Prudêncio, Soares and Ludermir (2011)."""

import numpy as np
import pytest
from metaloom.scheduler.strategies.uncertainty import UncertaintySampling

from synthetic_pools import BOTH_FAIL, FIRST_WINS, SECOND_WINS, TIE, create_pool


def test_compute_weights_three_classes_equals_distance_ratio():
    pool = create_pool([0, 10, 20, 1, 5, 12], [FIRST_WINS, SECOND_WINS, TIE])
    expected = [0, 0, 0, 1 / (1 + 9 + 19), 5 / (5 + 5 + 15), 2 / (12 + 2 + 8)]
    np.testing.assert_allclose(UncertaintySampling(pool).compute_weights(), expected)


def test_choose_frequencies_are_proportional_to_weights():
    strategy = UncertaintySampling(create_pool([0, 10, 1, 5], [FIRST_WINS, SECOND_WINS]))
    rng = np.random.default_rng(0)
    frequencies = np.bincount([strategy.choose(rng) for _ in range(3000)]) / 3000
    np.testing.assert_allclose(frequencies, [0, 0, 1 / 6, 5 / 6], atol=0.03)


@pytest.mark.parametrize(
    ("feature_values", "labels", "expected"),
    [
        pytest.param([0, 1, 9], [FIRST_WINS], [0, 1, 1], id="one class"),
        pytest.param([0, 1, 9], [BOTH_FAIL], [0, 1, 1], id="no class"),
        pytest.param([0, 0, 0], [FIRST_WINS, SECOND_WINS], [0, 0, 0.5], id="two zero distances"),
        pytest.param(
            [0, 9, 0, 3], [FIRST_WINS, SECOND_WINS], [0, 0, 0, 1 / 3], id="one zero distance"
        ),
    ],
)
def test_compute_weights_degenerate_ratio_is_defined(feature_values, labels, expected):
    weights = UncertaintySampling(create_pool(feature_values, labels)).compute_weights()
    np.testing.assert_allclose(weights, expected, atol=1e-9)
