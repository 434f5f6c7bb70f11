"""The MLP fast path, compared with scikit-learn's plain fit."""

import numpy as np
import pytest
from metaloom.worker.fast_paths import mlp
from metaloom.worker.fast_paths.compatibility import SelfCheckError
from metaloom.worker.fast_paths.dispatch import find_fast_path
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.neural_network._multilayer_perceptron import BaseMultilayerPerceptron
from sklearn.preprocessing import StandardScaler

from estimator_checks import assert_fast_path_matches_plain_fit, make_discrete_data, make_fold


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("row_count", [7, 200, 401])
@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize(
    "parameters",
    [{"max_iter": 9, "hidden_layer_sizes": (9, 5)}, {"tol": 0.02, "alpha": 0.3}],
    ids=str,
)
def test_fit_mlp_with_supported_parameters_matches_plain_fit(row_count, class_count, parameters):
    x = np.random.default_rng(row_count).normal(size=(row_count, 13))
    y = 2 * (np.arange(row_count) % class_count)
    estimator = MLPClassifier(random_state=row_count, **parameters)
    fast_model = find_fast_path(estimator, make_fold(x, y)).fit()
    assert type(fast_model) is MLPClassifier
    plain_model = clone(estimator).fit(x, y)
    assert fast_model.loss_curve_ == plain_model.loss_curve_
    np.testing.assert_array_equal(fast_model.predict_proba(x), plain_model.predict_proba(x))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_mlp_with_transformed_target_matches_plain_fit():
    network = MLPRegressor(hidden_layer_sizes=(8, 4), max_iter=9, random_state=0)
    estimator = TransformedTargetRegressor(network, transformer=StandardScaler())
    assert_fast_path_matches_plain_fit(estimator, *make_discrete_data(1))


def test_fit_mlp_with_different_batch_size_fails_self_check(monkeypatch):
    monkeypatch.setattr(mlp, "_BATCH_SIZE", 100)
    with pytest.raises(SelfCheckError, match="loss_curve_"):
        mlp.fit_mlp(MLPClassifier(random_state=0), *make_discrete_data(1))


def test_fit_mlp_without_overridden_method_fails_self_check(monkeypatch):
    monkeypatch.delattr(BaseMultilayerPerceptron, "_fit_stochastic")
    with pytest.raises(SelfCheckError, match="_fit_stochastic"):
        mlp.fit_mlp(MLPClassifier(random_state=0), *make_discrete_data(1))
