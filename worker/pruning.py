"""C4.5's pessimistic pruning and CART's cost-complexity pruning of a scikit-learn entropy tree.

Campaigns store the import path of `PrunedTreeClassifier`, so this module must not move.
"""

from typing import Any, Self

import numpy as np
from scipy.special import betaincinv
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.tree import DecisionTreeClassifier

from ..common.types import FloatArray, IntArray


class PrunedTreeClassifier(ClassifierMixin, BaseEstimator):
    """A decision tree with error-based pruning (Quinlan, C4.5, chapter 4), or with CART's.

    A subtree is replaced by a leaf when that does not increase the pessimistic error count: the
    node's row count times the upper binomial confidence limit of its error rate. C4.5's subtree
    raising is not implemented.

    Parameters
    ----------
    confidence : float, default 0.25
        The confidence factor, strictly between 0 and 1. A lower value prunes more.
    min_samples_leaf : int, default 2
        The minimum number of training rows in a leaf of the unpruned tree.
    random_state : int, optional
        The seed of the unpruned tree.
    complexity : float, optional
        If given, use cost-complexity pruning instead, and ignore `confidence`. The result is the
        smallest subtree that minimizes the training errors plus a cost per leaf, which is
        `complexity` times the errors of the root. A higher value prunes more.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The class labels.
    grown_ : sklearn.tree.DecisionTreeClassifier
        The fitted, unpruned tree.
    leaf_of_ : numpy.ndarray
        For each node of `grown_`, the index of the node that predicts for it after pruning.
    """

    def __init__(
        self,
        confidence: float = 0.25,
        min_samples_leaf: int = 2,
        random_state: int | None = None,
        complexity: float | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_samples_leaf = min_samples_leaf
        self.random_state = random_state
        self.complexity = complexity

    def fit(self, X: Any, y: Any) -> Self:
        """Fit an unpruned tree on `X` and `y`, and prune it."""
        return self.fit_from_tree(self.create_base_tree().fit(X, y))

    def create_base_tree(self) -> DecisionTreeClassifier:
        """Return the unfitted tree that this classifier prunes."""
        return DecisionTreeClassifier(
            criterion="entropy",
            min_samples_leaf=self.min_samples_leaf,
            random_state=self.random_state,
        )

    def fit_from_tree(self, base_tree: DecisionTreeClassifier) -> Self:
        """Fit by pruning `base_tree`, which is already fitted and is not modified."""
        self.grown_, self.classes_ = base_tree, base_tree.classes_
        tree = base_tree.tree_
        class_proportions, row_counts = tree.value[:, 0], tree.n_node_samples
        error_counts = np.rint(row_counts * (1 - class_proportions.max(axis=1)))
        self.leaf_of_ = prune_tree(
            tree.children_left.tolist(),
            tree.children_right.tolist(),
            self._compute_leaf_errors(row_counts, error_counts),
        )
        return self

    def _compute_leaf_errors(self, row_counts: FloatArray, error_counts: FloatArray) -> FloatArray:
        """Return the penalized error count that each node would have as a leaf."""
        if self.complexity is not None:
            if not self.complexity >= 0:
                raise ValueError(f"complexity must be at least 0; got {self.complexity}")
            return np.asarray(error_counts + self.complexity * error_counts[0])
        if not 0 < self.confidence < 1:
            raise ValueError(f"confidence must be between 0 and 1; got {self.confidence}")
        return compute_pessimistic_errors(row_counts, error_counts, self.confidence)

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the class proportions of the pruned leaf that each row of `X` reaches."""
        nodes = self.leaf_of_[self.grown_.apply(X)]
        return np.asarray(self.grown_.tree_.value[nodes, 0])

    def predict(self, X: Any) -> Any:
        """Return the most probable class of each row of `X`."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def compute_pessimistic_errors(
    row_counts: FloatArray, error_counts: FloatArray, confidence: float
) -> FloatArray:
    """Return each node's row count times the upper confidence limit of its error rate."""
    upper_limits = betaincinv(error_counts + 1, row_counts - error_counts, 1 - confidence)
    return np.asarray(row_counts * upper_limits)


def prune_tree(
    left_children: list[int], right_children: list[int], leaf_errors: FloatArray
) -> IntArray:
    """Return, for each node, its topmost pruned ancestor, or the node itself if it has none.

    `leaf_errors` is the error count that each node would have as a leaf. A leaf has a negative
    child index, and every child must have a greater index than its parent.
    """
    errors = leaf_errors.tolist()
    internal_nodes = [node for node, child in enumerate(left_children) if child >= 0]
    pruned_nodes = set()
    for node in reversed(internal_nodes):
        subtree_errors = errors[left_children[node]] + errors[right_children[node]]
        if errors[node] <= subtree_errors:
            pruned_nodes.add(node)
        else:
            errors[node] = subtree_errors
    prediction_nodes = list(range(len(left_children)))
    for node in internal_nodes:
        if (ancestor := prediction_nodes[node]) in pruned_nodes:
            prediction_nodes[left_children[node]] = ancestor
            prediction_nodes[right_children[node]] = ancestor
    return np.array(prediction_nodes)
