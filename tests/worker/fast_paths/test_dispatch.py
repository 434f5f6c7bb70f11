"""Estimators and inputs for which no fast path may be selected."""

import numpy as np
import pandas as pd
import pytest
from metaloom.worker.fast_paths.dispatch import find_fast_path
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from estimator_checks import make_fold


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(random_state=3, max_leaf_nodes=30),
        RandomForestClassifier(random_state=3, monotonic_cst=np.zeros(2, int)),
        RandomForestClassifier(random_state=None),
        MLPClassifier(activation="tanh", random_state=0),
    ],
    ids=["max_leaf_nodes", "array_parameter", "no_seed", "activation"],
)
def test_find_fast_path_with_unsupported_parameter_returns_none(estimator):
    assert find_fast_path(estimator, make_fold(np.eye(2))) is None


@pytest.mark.parametrize(
    "x", [pd.DataFrame(np.eye(2)), np.array([[0, 1], [np.nan, 0]])], ids=["dataframe", "nan"]
)
def test_find_fast_path_with_unsupported_input_returns_none(x):
    assert find_fast_path(RandomForestClassifier(random_state=3), make_fold(x)) is None
