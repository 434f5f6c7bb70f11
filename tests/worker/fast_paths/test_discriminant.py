"""Linear discriminant analysis on wide tables, against scikit-learn's."""

import numpy as np
import pytest
from metaloom.worker.fast_paths.discriminant import fit_discriminant, is_supported
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis


@pytest.mark.parametrize("shrinkage", [1e-4, 0.05, 1.0])
@pytest.mark.parametrize("y", [[0, 1, 1] * 10, [0, 2, 5] * 9 + [0, 0, 7]])
@pytest.mark.filterwarnings("ignore:Only one sample")
def test_fit_discriminant_wide_table_equals_scikit_learn(y, shrinkage):
    x_train, x_test = np.random.default_rng(0).integers(0, 2, (2, 30, 80)).astype(float)
    estimator = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)
    assert is_supported(estimator)
    model = fit_discriminant(estimator, x_train, np.array(y))
    expected = estimator.fit(x_train, y)
    np.testing.assert_array_equal(model.predict(x_test), expected.predict(x_test))
    np.testing.assert_allclose(
        model.decision_function(x_test), expected.decision_function(x_test), rtol=1e-7
    )


@pytest.mark.parametrize(
    "parameters",
    [{"solver": "eigen"}, {"shrinkage": "auto"}, {"shrinkage": 0.0}, {"priors": [0.5, 0.5]}],
)
def test_is_supported_other_parameters_returns_false(parameters):
    estimator = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05)
    assert not is_supported(estimator.set_params(**parameters))
