"""Select how an estimator's model is derived from a shared fit."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.tree import DecisionTreeClassifier

from ..pruning import PrunedTreeClassifier
from .neighbors import NeighborSearch
from .prefixes import find_prefix_function


class Derivation(NamedTuple):
    """The estimator to fit, and a function that turns it, or a larger one, into the model."""

    base_estimator: Any
    derive_model: Callable[[Any], Any]


def find_derivation(estimator: Any, row_count: int) -> Derivation | None:
    """Return how `estimator` shares a fit on `row_count` rows, or None if it cannot."""
    if type(estimator) is DecisionTreeClassifier:
        return Derivation(estimator, lambda tree: tree)
    if type(estimator) is PrunedTreeClassifier:
        return Derivation(estimator.create_base_tree(), clone(estimator).fit_from_tree)
    if type(estimator) in (KNeighborsClassifier, KNeighborsRegressor):
        return Derivation(
            NeighborSearch(estimator), partial(NeighborSearch.create_model, estimator=estimator)
        )
    take_prefix = find_prefix_function(estimator, row_count)
    return Derivation(estimator, take_prefix) if take_prefix else None
