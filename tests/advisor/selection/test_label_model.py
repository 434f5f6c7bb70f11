"""The arithmetic of the label model."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from metaloom.advisor.selection.label_model import factor_covariances


@given(seed=st.integers(0, 10**6), group_count=st.integers(2, 5))
def test_factor_covariances_on_random_values_equals_weighted_covariance(seed, group_count):
    rng = np.random.default_rng(seed)
    values, probabilities = rng.normal(size=(group_count, 3)), rng.dirichlet(np.ones(group_count))
    [factor] = factor_covariances(values[None], probabilities[None])
    expected = np.cov(values.T, aweights=probabilities, ddof=0)
    np.testing.assert_allclose(factor.T @ factor, expected, atol=1e-9)
