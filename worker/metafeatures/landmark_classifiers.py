"""Classification landmarkers: fast learners whose scores help to predict those of slow ones.

Each fits on a split's training rows and returns class indices for its test rows. They use NumPy
directly, because scikit-learn's input validation would cost more than the fitting.
"""

from collections.abc import Callable

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from ...common.types import IntArray
from .landmark_split import (
    LandmarkSplit,
    find_nearest_neighbors,
    solve_kernel_ridge,
    sum_tree_predictions,
)


def predict_best_node(split: LandmarkSplit) -> IntArray:
    """Predict with a decision stump: the root split of the decision tree."""
    tree = split.classification_tree.tree_
    nodes = np.zeros(len(split.x_test), np.intp)
    if tree.node_count > 1:
        is_left = split.x_test_float32[:, tree.feature[0]] <= tree.threshold[0]
        nodes = np.where(is_left, tree.children_left[0], tree.children_right[0])
    return np.asarray(tree.value[nodes, 0].argmax(axis=1))


def predict_decision_tree(split: LandmarkSplit) -> IntArray:
    """Predict with an unpruned decision tree."""
    return np.asarray(split.classification_tree.tree_.predict(split.x_test_float32).argmax(axis=1))


def predict_random_trees(split: LandmarkSplit) -> IntArray:
    """Predict with a small ensemble of extremely randomized trees."""
    return np.asarray(sum_tree_predictions(split, ExtraTreeClassifier).argmax(axis=1))


def predict_one_nn(split: LandmarkSplit) -> IntArray:
    """Predict the class of the nearest neighbor."""
    return np.asarray(split.y_train[split.squared_test_distances.argmin(axis=1)])


def predict_five_nn(split: LandmarkSplit) -> IntArray:
    """Predict the majority class of the five nearest neighbors."""
    votes = split.class_indicators[find_nearest_neighbors(split, 5)].sum(axis=1)
    return np.asarray(votes.argmax(axis=1))


def predict_naive_bayes(split: LandmarkSplit) -> IntArray:
    """Predict with Gaussian naive Bayes."""
    variances = split.class_indicators.T @ split.class_residuals**2 / split.class_counts[:, None]
    variances += 1e-9 * (split.x_train.var(axis=0).max() or 1)
    deviances = [  # -2 times the log-likelihood under each class, up to a constant
        (split.x_test - mean) ** 2 @ (1 / variance) + np.log(variance).sum()
        for mean, variance in zip(split.class_means, variances, strict=True)
    ]
    return np.asarray((np.log(split.class_counts) - np.transpose(deviances) / 2).argmax(axis=1))


def predict_linear_discriminant(split: LandmarkSplit) -> IntArray:
    """Predict with linear discriminant analysis, with a covariance shrinkage of 0.05."""
    covariance = split.class_residuals.T @ split.class_residuals / len(split.y_train)
    ridge = 0.05 * (covariance.diagonal().mean() or 1)
    shrunk_covariance = 0.95 * covariance + ridge * np.eye(len(covariance))
    weights = np.linalg.solve(shrunk_covariance, split.class_means.T)
    intercepts = np.log(split.class_counts) - (split.class_means * weights.T).sum(axis=1) / 2
    return np.asarray((split.x_test @ weights + intercepts).argmax(axis=1))


def predict_kernel_ridge(split: LandmarkSplit) -> IntArray:
    """Predict with kernel ridge regression on the centered class indicators."""
    priors = split.class_counts / len(split.y_train)
    scores = solve_kernel_ridge(split, split.class_indicators - priors) + priors
    return np.asarray(scores.argmax(axis=1))


# The keys are meta-feature names, which campaigns store.
CLASSIFICATION_LANDMARKERS: dict[str, Callable[[LandmarkSplit], IntArray]] = {
    "best_node": predict_best_node,
    "decision_tree": predict_decision_tree,
    "random_trees": predict_random_trees,
    "one_nn": predict_one_nn,
    "five_nn": predict_five_nn,
    "naive_bayes": predict_naive_bayes,
    "linear_discr": predict_linear_discriminant,
    "kernel_ridge": predict_kernel_ridge,
}
