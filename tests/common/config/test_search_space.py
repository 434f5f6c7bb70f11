"""Sampling configurations from ranges."""

from collections import Counter

import metaloom.api as ml
import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.config.portfolio import load_portfolio
from metaloom.worker.plugins.estimator_factory import build_estimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def sample_algorithms(space, samples, **fields):
    entry = ml.Algorithm("sklearn.svm.SVC", space=space, samples=samples, **fields)
    return load_portfolio({"svm": entry}).algorithms


def sample_values(value_range, samples):
    algorithms = sample_algorithms({"x": value_range, "other": {"uniform": [0, 1]}}, samples)
    return [algorithm.parameters["x"] for algorithm in algorithms.values()]


@given(
    st.sampled_from(["uniform", "log_uniform", "integer", "log_integer"]),
    st.integers(1, 10**9),
    st.integers(0, 10**9),
)
def test_samples_lie_in_range_and_extend_fewer_samples(kind, low, width):
    values = sample_values({kind: [low, low + width]}, 8)
    assert all(low <= value <= low + width for value in values)
    assert {type(value) for value in values} == {int if "integer" in kind else float}
    assert values[:3] == sample_values({kind: [low, low + width]}, 3)


def test_samples_follow_their_distribution():
    exponents = np.log10(sample_values({"log_uniform": [1e-3, 1e3]}, 500))
    assert scipy.stats.kstest(exponents, scipy.stats.uniform(-3, 6).cdf).pvalue > 0.01
    assert min(Counter(sample_values({"integer": [1, 4]}, 400))[i] for i in (1, 2, 3, 4)) > 70


@pytest.mark.parametrize(
    ("distribution", "value_range"),
    [
        (scipy.stats.loguniform(0.1, 100), {"log_uniform": [0.1, 100]}),
        (scipy.stats.Uniform(a=2, b=3), {"uniform": [2, 3]}),
        (scipy.stats.randint(1, 10), {"integer": [1, 9]}),
        (["rbf", None], {"choice": ["rbf", None]}),
    ],
)
def test_scipy_distribution_equals_its_range(distribution, value_range):
    assert repr(sample_values(distribution, 5)) == repr(sample_values(value_range, 5))


def test_samples_are_fixed_by_seed_and_name():
    space = {"C": {"log_uniform": [0.1, 100]}}
    assert sample_algorithms(space, 1)["svm[#1]"].parameters == {"C": 41.4613}
    assert sample_algorithms(space, 1, seed=1) != sample_algorithms(space, 1)


def test_small_space_gives_each_configuration_once():
    assert len(sample_algorithms({"degree": {"integer": [1, 3]}}, 10)) == 3


def test_space_and_grid_reach_the_steps_of_a_pipeline():
    entry = ml.Algorithm.of(
        make_pipeline(StandardScaler(), SVC()),
        space={"svc__C": [7]},
        samples=1,
        grid={"svc__degree": [4]},
    )
    portfolio = load_portfolio({"scaled": entry})
    assert portfolio.families == {"scaled[#1,svc__degree=4]": "scaled"}
    svm = build_estimator(*portfolio.algorithms.values(), 0, ())[-1]
    assert (svm.C, svm.degree) == (7, 4)


@pytest.mark.parametrize(
    ("value_range", "message"),
    [
        ({"log_uniform": [0, 1]}, "space.C: log_uniform requires numbers with 0 < low <= high"),
        ({"integer": [1.5, 3]}, "requires integers"),
        ({"uniform": [2, 1]}, "low <= high"),
        ({"loguniform": [1, 2]}, "one of uniform, log_uniform"),
        ({"choice": []}, "space.C must be"),
    ],
)
def test_invalid_range_raises_error_that_names_it(value_range, message):
    with pytest.raises(ml.InputError, match=f"algorithm 'svm': .*{message}"):
        sample_algorithms({"C": value_range}, 2)


@pytest.mark.parametrize(("name", "base"), [("wide", "default"), ("wide-regression", "regression")])
def test_wide_portfolio_extends_its_base(name, base):
    algorithms = load_portfolio(name).algorithms
    assert len(algorithms) >= 120
    assert algorithms | load_portfolio(base).algorithms == algorithms
