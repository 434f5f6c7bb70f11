"""Fit many trees with scikit-learn's private tree builder, validating the input only once.

On small data, most of a forest's time goes to validating the same input for every tree. Here the
public API fits only the first tree, which is the template for the others and the reference for
the self-check.
"""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import clone, is_classifier

from ...common.types import FloatArray
from .compatibility import SelfCheckError, call_with_fallback

ESTIMATOR_CLASSES = (
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
)
SUPPORTED_PARAMETERS = {
    *("n_estimators", "random_state", "max_features", "bootstrap", "n_jobs", "criterion"),
    *("max_depth", "min_samples_leaf", "min_samples_split"),
}
_MAX_SEED = np.iinfo(np.int32).max
_MAX_DEPTH = np.iinfo(np.int32).max  # scikit-learn's value for `max_depth=None`


def fit_trees(tree_class: Any, x: Any, y: Any, tree_count: int, seed: int) -> list[Any]:
    """Fit `tree_count` default trees from one random generator, and return their `tree_` objects.

    `x` is not validated, and must be a float32 array. Fall back to a loop over `tree_class.fit`
    if the installed scikit-learn is incompatible.
    """
    rng = np.random.RandomState(seed)
    template = tree_class(random_state=rng).fit(x, y, check_input=False)

    def fit_with_builder() -> list[Any]:
        rng.seed(seed)
        build_tree = _create_tree_builder(template, x, y)
        trees = [build_tree(rng, None) for _ in range(tree_count)]
        _check_trees_equal(trees[0], template.tree_)
        return trees

    def fit_with_public_api() -> list[Any]:
        rng.seed(seed)
        return [template.fit(x, y, check_input=False).tree_ for _ in range(tree_count)]

    return call_with_fallback("landmarker trees", fit_with_builder, fit_with_public_api)


def fit_forest(estimator: Any, x: FloatArray, y: Any) -> Any:
    """Return a fitted copy of the forest `estimator`.

    Raise `SelfCheckError` if its first tree differs from the one that scikit-learn fits.
    """
    forest = clone(estimator)
    tree_count, row_count = forest.n_estimators, len(x)
    [template] = forest.set_params(n_estimators=1).fit(x, y).estimators_
    forest.set_params(n_estimators=tree_count)
    encoded_y = np.searchsorted(forest.classes_, y) if is_classifier(forest) else y
    build_tree = _create_tree_builder(template, x, encoded_y)
    forest.estimators_ = [copy.copy(template) for _ in range(tree_count)]
    rng = np.random.RandomState(forest.random_state)
    seeds = rng.randint(_MAX_SEED, size=tree_count).tolist()
    for tree, seed in zip(forest.estimators_, seeds, strict=True):
        sample_weights = None
        if forest.bootstrap:
            rng.seed(seed)
            sampled_rows = rng.randint(0, row_count, row_count)
            sample_weights = np.bincount(sampled_rows, minlength=row_count).astype(np.float64)
        rng.seed(seed)
        tree.random_state, tree.tree_ = seed, build_tree(rng, sample_weights)
    _check_trees_equal(forest.estimators_[0].tree_, template.tree_)
    return forest


def _create_tree_builder(
    template: Any, x: Any, y: Any
) -> Callable[[np.random.RandomState, FloatArray | None], Any]:
    """Return a function that builds a `tree_` on `x` and `y` with the settings of `template`."""
    from sklearn.tree import _classes as tree_internals

    row_count, column_count = x.shape
    class_counts = template.tree_.n_classes  # one per output
    category_counts = np.full(column_count, -1, np.intp)  # -1 marks a numeric column
    if is_classifier(template):
        criterion = tree_internals.CRITERIA_CLF[template.criterion](1, class_counts)
    else:
        criterion = tree_internals.CRITERIA_REG[template.criterion](1, row_count)
    features = np.asfortranarray(x, np.float32)
    targets = np.array(y, np.float64).reshape(-1, 1)
    min_leaf_rows, min_split_rows = (
        size if isinstance(size, int) else math.ceil(size * row_count)
        for size in (template.min_samples_leaf, template.min_samples_split)
    )
    limits = max(min_split_rows, 2 * min_leaf_rows), min_leaf_rows, 0.0
    max_depth = template.max_depth or _MAX_DEPTH

    def build_tree(rng: np.random.RandomState, sample_weights: FloatArray | None) -> Any:
        # The zeros are the defaults of min_weight_fraction_leaf and min_impurity_decrease.
        splitter = tree_internals.DENSE_SPLITTERS[template.splitter](
            criterion, template.max_features_, min_leaf_rows, 0.0, rng, None
        )
        tree = tree_internals.Tree(column_count, class_counts, 1, category_counts)
        builder = tree_internals.DepthFirstTreeBuilder(splitter, *limits, max_depth, 0.0)
        builder.build(tree, features, targets, sample_weights, None)
        return tree

    return build_tree


def _check_trees_equal(actual: Any, expected: Any) -> None:
    for attribute in ("feature", "threshold", "value"):
        if not np.array_equal(getattr(actual, attribute), getattr(expected, attribute)):
            raise SelfCheckError(f"tree_.{attribute} of the first tree differs from scikit-learn's")
