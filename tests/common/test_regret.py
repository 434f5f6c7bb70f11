"""Regrets and best algorithms, with failures and ties."""

import numpy as np
import pytest
from metaloom.common.regret import compute_regrets, find_best_algorithm


def test_find_best_algorithm_with_failed_and_missing_scores_ignores_them():
    assert find_best_algorithm([-np.inf, 0.1, np.nan], None) == 1


def test_find_best_algorithm_without_finite_score_returns_minus_one():
    assert find_best_algorithm([-np.inf, -np.inf], 0.005) == -1


@pytest.mark.parametrize(("score", "expected"), [(0.79, 0), (0.795, 2), (0.805, 2), (0.81, 1)])
def test_find_best_algorithm_within_tie_margin_returns_tie_index(score, expected):
    assert find_best_algorithm([0.8, score], 0.005) == expected


def test_compute_regrets_with_failure_uses_failure_score():
    regrets = compute_regrets(np.array([[0.9, -np.inf, np.nan]]), np.array([0.5]))
    np.testing.assert_allclose(regrets, [[0, 0.4, np.nan]])


def test_compute_regrets_with_missing_scores_does_not_understate_the_best():
    rng = np.random.default_rng(0)
    scores = rng.uniform(0.3, 0.7, (200, 1)) + rng.normal(0, 0.05, (200, 20))
    true_regret = compute_regrets(scores, np.zeros(200))[:, :5].mean()
    scores[30:, 5:] = np.nan
    naive_regret = (np.nanmax(scores, axis=1, keepdims=True) - scores[:, :5]).mean()
    regret = compute_regrets(scores, np.zeros(200))[:, :5].mean()
    assert abs(regret - true_regret) < abs(naive_regret - true_regret) / 3
