"""`MetaloomRegressor` as a scikit-learn estimator."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from synthetic_data import make_harvests


def test_regressor_under_scikit_learn_checks_passes_all():
    results = check_estimator(ml.MetaloomRegressor(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("factor", [1, 1e200, 1e-200])
def test_regressor_with_any_target_scale_predicts_accurately(factor):
    (X, y), (X_test, y_test) = (ml.load(make_harvests(200, seed)) for seed in (0, 1))
    model = ml.MetaloomRegressor().fit(X, (y - 1e6) * factor)
    assert abs(model.predict(X_test) / factor + 1e6 - y_test).mean() < 0.5 * y_test.std()
    assert model.summary_.estimate.value > 0.7


def test_regressor_with_classification_metric_names_the_choices():
    with pytest.raises(ml.InputError, match="r2"):
        ml.MetaloomRegressor(metric="accuracy").fit(*ml.load(make_harvests()))


def test_regressor_with_integer_weights_keeps_repeats_together_and_drops_identifiers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(3, size=(200, 4))).assign(name=[f"n{i}" for i in range(200)])
    with pytest.warns(ml.DataWarning, match="'name' is left out"):
        model = ml.MetaloomRegressor().fit(X, rng.normal(size=200), sample_weight=np.full(200, 4))
    assert model.summary_.estimate.value < 0.05


def test_regressor_with_constant_target_predicts_it():
    X, _ = ml.load(make_harvests())
    assert ml.MetaloomRegressor().fit(X, np.full(len(X), 3)).predict(X) == pytest.approx(3, abs=0.3)
