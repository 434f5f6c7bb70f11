"""One train/test split for the landmarkers, and the computations that several of them share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt
from scipy.linalg import solve
from sklearn.tree import DecisionTreeClassifier

from ...common.types import FloatArray, IntArray
from ..fast_paths.forest import fit_trees

FOREST_TREE_COUNT = 8


@dataclass
class LandmarkSplit:
    """Training and test data, with cached intermediate results.

    In classification, `y_train` holds class indices from 0, and every class has a training row.
    In regression it holds the target values, and the class properties do not apply.
    """

    x_train: FloatArray
    y_train: Any
    x_test: FloatArray
    seed: int

    @cached_property
    def x_train_float32(self) -> npt.NDArray[Any]:
        """`x_train` in the dtype and layout that trees require with `check_input=False`."""
        return self.x_train.astype(np.float32, order="C")

    @cached_property
    def x_test_float32(self) -> npt.NDArray[Any]:
        """`x_test` in the dtype and layout of `x_train_float32`."""
        return self.x_test.astype(np.float32, order="C")

    @cached_property
    def squared_test_distances(self) -> FloatArray:
        """Squared Euclidean distances, with shape (test row count, training row count)."""
        return _compute_squared_distances(self.x_test_float32, self.x_train_float32)

    @cached_property
    def class_indicators(self) -> FloatArray:
        """`y_train`, one-hot encoded."""
        return np.asarray(np.eye(self.y_train.max() + 1)[self.y_train])

    @cached_property
    def class_counts(self) -> FloatArray:
        """The number of training rows in each class."""
        return np.asarray(self.class_indicators.sum(axis=0))

    @cached_property
    def class_means(self) -> FloatArray:
        """The mean training row of each class."""
        return np.asarray(self.class_indicators.T @ self.x_train / self.class_counts[:, None])

    @cached_property
    def class_residuals(self) -> FloatArray:
        """Each training row minus the mean of its class."""
        return np.asarray(self.x_train - self.class_means[self.y_train])

    @cached_property
    def classification_tree(self) -> DecisionTreeClassifier:
        """A decision tree fitted on the training rows."""
        tree = DecisionTreeClassifier(min_samples_leaf=2, random_state=self.seed)
        return tree.fit(self.x_train_float32, self.y_train, check_input=False)


def sum_tree_predictions(split: LandmarkSplit, tree_class: Any) -> FloatArray:
    """Fit `FOREST_TREE_COUNT` trees of `tree_class`, and sum their leaf values per test row."""
    trees = fit_trees(
        tree_class, split.x_train_float32, split.y_train, FOREST_TREE_COUNT, split.seed
    )
    return np.asarray(np.sum([tree.predict(split.x_test_float32) for tree in trees], axis=0))


def find_nearest_neighbors(split: LandmarkSplit, neighbor_count: int) -> IntArray:
    """Return the indices of each test row's `neighbor_count` nearest training rows, unordered."""
    last_rank = min(neighbor_count, len(split.y_train)) - 1
    return np.argpartition(split.squared_test_distances, last_rank, axis=1)[:, :neighbor_count]


def solve_kernel_ridge(split: LandmarkSplit, targets: FloatArray) -> FloatArray:
    """Fit kernel ridge regression to the training `targets`, and predict the test rows.

    The kernel is that of a default support vector machine: RBF with `gamma="scale"`.
    """
    x = split.x_train_float32
    gamma = np.float32(1 / (x.shape[1] * (x.var() or 1)))
    kernel = np.exp(-gamma * _compute_squared_distances(x, x).clip(0, 50 / gamma))
    kernel[np.diag_indices_from(kernel)] += 0.5
    weights = solve(kernel, targets.astype(np.float32), assume_a="pos")
    return np.asarray(np.exp(-gamma * split.squared_test_distances.clip(0, 50 / gamma)) @ weights)


def _compute_squared_distances(query_rows: FloatArray, reference_rows: FloatArray) -> FloatArray:
    distances = query_rows @ (-2 * reference_rows.T)
    distances += (query_rows * query_rows).sum(axis=1)[:, None]
    distances += (reference_rows * reference_rows).sum(axis=1)
    return np.asarray(distances)
