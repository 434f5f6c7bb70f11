"""The formulas of Chen and Jin, compared with direct implementations and a general solver."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.advisor.selection.hedge import (
    GAMMA,
    SMOOTHING,
    compute_correlated_certainty,
    compute_hedge_weights,
    compute_med_weights,
)
from metaloom.advisor.selection.query_state import PoolPredictions
from scipy.optimize import minimize
from scipy.special import xlogy


@given(seed=st.integers(0, 10**6), class_count=st.integers(2, 5))
def test_correlated_certainty_on_random_votes_equals_direct_formula(seed, class_count):
    rng = np.random.default_rng(seed)
    entry_votes, row_counts = rng.integers(class_count, size=(6, 4)), rng.integers(1, 4, 6)
    votes, weights = np.repeat(entry_votes, row_counts, axis=0), rng.dirichlet(np.ones(4))
    # p and P are the paper's symbols: class probabilities, and the row correlation matrix.
    p = np.array([(votes == c) @ weights for c in range(class_count)]).T
    expected = p.copy()
    for c in range(class_count):
        signs = np.where(votes == c, 1, -1)
        P = (signs @ signs.T + 4 + 2 * SMOOTHING) / (2 * 4 + 2 * SMOOTHING)
        for i, j in np.argwhere(~np.eye(len(p), dtype=bool)):
            expected[i, c] += P[i, j] * p[j, c] + (1 - P[i, j]) * (1 - p[j, c])
    pool = PoolPredictions(entry_votes, class_count)
    actual = compute_correlated_certainty(pool, row_counts, weights)
    np.testing.assert_allclose(np.repeat(actual, row_counts), expected.max(axis=1))


@pytest.mark.parametrize("class_count", [2, 6, 10])
def test_correlated_certainty_with_rare_unanimous_class_is_lowest_on_disputed_row(class_count):
    unanimous_votes = np.repeat(np.arange(class_count)[:, None], 4, axis=1)
    pool = PoolPredictions(np.vstack([unanimous_votes, [0, 0, 1, 1]]), class_count)
    row_counts = np.array([100.0] * (class_count - 1) + [5, 1])
    certainty = compute_correlated_certainty(pool, row_counts, np.full(4, 0.25))
    assert certainty.argmin() == class_count


@pytest.mark.parametrize("margin", [0.2, 0.5, 1])
@pytest.mark.parametrize("seed", range(4))
def test_med_weights_from_the_dual_equal_the_primal_solution(seed, margin):
    correctness = (np.random.default_rng(seed).random((9, 4)) < 0.7).astype(float)
    # x holds 4 model weights, followed by 9 slack variables.
    primal = minimize(
        lambda x: xlogy(x[:4], x[:4]).sum() + GAMMA * x[4:].sum(),
        np.append(np.full(4, 0.25), np.full(9, 2)),
        bounds=[(1e-9, None)] * 13,
        constraints=[
            {"type": "eq", "fun": lambda x: x[:4].sum() - 1},
            {"type": "ineq", "fun": lambda x: (2 * correctness - 1) @ x[:4] - margin + x[4:]},
        ],
        tol=1e-12,
    )
    np.testing.assert_allclose(compute_med_weights(correctness, margin), primal.x[:4], atol=2e-3)
    if margin == 1:
        np.testing.assert_allclose(compute_hedge_weights(correctness), primal.x[:4], atol=2e-3)
