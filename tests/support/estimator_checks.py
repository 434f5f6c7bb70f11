"""Data and reference results for comparing the worker's code with scikit-learn."""

import numpy as np
from metaloom.worker.evaluation.splits import PreparedFold
from metaloom.worker.fast_paths.dispatch import find_fast_path
from sklearn import metrics
from sklearn.base import clone, is_classifier
from threadpoolctl import threadpool_limits

REFERENCE_METRICS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "macro_f1": lambda actual, predicted: metrics.f1_score(actual, predicted, average="macro"),
}


def make_discrete_data(seed):
    """Return `x`, whose last column has more values with a higher `seed`, and `y` in {0, 2, 4}."""
    rng = np.random.default_rng(seed)
    x = rng.integers([2, 3, 9, 2 + 300 * seed], size=(400, 4)) / 7
    return x, 2 * (x[:, 0] > 0) + 2 * rng.integers(2, size=400)


def make_fold(x, y=None, x_test=None):
    """Return a fold that trains on `x` and `y`, and tests on `x_test` or else on `x`."""
    return PreparedFold(x, y, x if x_test is None else x_test, y, 0, 0, binned_data={})


def assert_fast_path_matches_plain_fit(estimator, x, y):
    """Assert that `estimator` has a fast path, whose model predicts the same for unseen rows."""
    x_test = np.random.default_rng(9).random((200, x.shape[1]))
    with threadpool_limits(1):
        fast_model = find_fast_path(estimator, make_fold(x, y)).fit()
        plain_model = clone(estimator).fit(x, y)
    method = "predict_proba" if is_classifier(estimator) else "predict"
    np.testing.assert_array_equal(
        getattr(fast_model, method)(x_test), getattr(plain_model, method)(x_test)
    )
