"""Regression landmarkers. Each receives a standardized target, centered on the training rows."""

from collections.abc import Callable

import numpy as np
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from ...common.types import FloatArray
from .landmark_split import (
    FOREST_TREE_COUNT,
    LandmarkSplit,
    find_nearest_neighbors,
    solve_kernel_ridge,
    sum_tree_predictions,
)


def predict_best_node(split: LandmarkSplit) -> FloatArray:
    """Predict with a regression stump."""
    return _predict_with_tree(split, max_depth=1)


def predict_decision_tree(split: LandmarkSplit) -> FloatArray:
    """Predict with a regression tree that has at least five rows per leaf."""
    return _predict_with_tree(split, min_samples_leaf=5)


def predict_random_trees(split: LandmarkSplit) -> FloatArray:
    """Predict with a small ensemble of extremely randomized trees."""
    return sum_tree_predictions(split, ExtraTreeRegressor)[:, 0] / FOREST_TREE_COUNT


def predict_five_nn(split: LandmarkSplit) -> FloatArray:
    """Predict the mean target of the five nearest neighbors."""
    return np.asarray(split.y_train[find_nearest_neighbors(split, 5)].mean(axis=1))


def predict_ridge(split: LandmarkSplit) -> FloatArray:
    """Predict with linear ridge regression, with a penalty of 1."""
    column_means = split.x_train.mean(axis=0)
    x = split.x_train - column_means
    weights = np.linalg.solve(x.T @ x + np.eye(len(column_means)), x.T @ split.y_train)
    return np.asarray((split.x_test - column_means) @ weights)


def predict_kernel_ridge(split: LandmarkSplit) -> FloatArray:
    """Predict with kernel ridge regression."""
    return solve_kernel_ridge(split, split.y_train)


def _predict_with_tree(split: LandmarkSplit, **tree_parameters: int) -> FloatArray:
    tree = DecisionTreeRegressor(random_state=split.seed, **tree_parameters)
    return np.asarray(tree.fit(split.x_train_float32, split.y_train).predict(split.x_test_float32))


# The keys are meta-feature names, which campaigns store.
REGRESSION_LANDMARKERS: dict[str, Callable[[LandmarkSplit], FloatArray]] = {
    "best_node": predict_best_node,
    "decision_tree": predict_decision_tree,
    "random_trees": predict_random_trees,
    "five_nn": predict_five_nn,
    "linear": predict_ridge,
    "kernel_ridge": predict_kernel_ridge,
}
