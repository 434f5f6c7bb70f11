"""The classification landmarkers, compared with the equivalent scikit-learn estimators."""

import numpy as np
import pytest
from metaloom.worker.metafeatures.landmark_classifiers import (
    CLASSIFICATION_LANDMARKERS,
    predict_kernel_ridge,
)
from metaloom.worker.metafeatures.landmark_split import LandmarkSplit
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

REFERENCE_ESTIMATORS = {
    "best_node": DecisionTreeClassifier(max_depth=1, min_samples_leaf=2),
    "one_nn": KNeighborsClassifier(1),
    "five_nn": KNeighborsClassifier(),
    "naive_bayes": GaussianNB(),
    "linear_discr": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05),
}


@pytest.mark.parametrize("name", REFERENCE_ESTIMATORS)
def test_landmarker_with_three_classes_matches_sklearn(name):
    rng = np.random.default_rng(0)
    y = rng.choice(3, 400, p=[0.5, 0.3, 0.2])
    x = rng.normal(size=(400, 5)) + np.outer(y, [1, 0.5, 0, 0, -0.3])
    actual = CLASSIFICATION_LANDMARKERS[name](LandmarkSplit(x[:200], y[:200], x[200:], seed=0))
    expected = REFERENCE_ESTIMATORS[name].fit(x[:200], y[:200]).predict(x[200:])
    np.testing.assert_array_equal(actual, expected)


def test_kernel_ridge_landmarker_with_two_classes_matches_sklearn():
    x = np.random.default_rng(0).normal(size=(300, 2))
    y = ((x**2).sum(axis=1) > 1.5).astype(int)
    x_train, y_train, x_test = x[:200], y[:200], x[200:]
    model = KernelRidge(alpha=0.5, kernel="rbf", gamma=1 / (2 * x_train.var()))
    model.fit(x_train, y_train - y_train.mean())
    actual = predict_kernel_ridge(LandmarkSplit(x_train, y_train, x_test, seed=0))
    np.testing.assert_array_equal(actual, model.predict(x_test) + y_train.mean() > 0.5)
