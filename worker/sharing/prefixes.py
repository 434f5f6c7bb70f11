"""Use the first trees of a larger forest or booster as a smaller one."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from sklearn import ensemble
from sklearn.base import BaseEstimator
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from ..fast_paths import binned_booster, boosting, forest

# With `early_stopping="auto"`, histogram boosting stops early on more rows than this.
_MAX_ROWS_WITHOUT_AUTO_STOPPING = 10_000
_GRADIENT_BOOSTERS = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor


class BoosterPrefix(BaseEstimator):
    """A fitted booster, limited to some rounds by `call_method(booster, method_name, x)`."""

    def __init__(self, booster: Any, call_method: Callable[[Any, str, Any], Any]) -> None:
        self.booster, self.call_method = booster, call_method

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.booster)

    @property
    def classes_(self) -> Any:
        return self.booster.classes_

    def predict(self, x: Any) -> Any:
        return self.call_method(self.booster, "predict", x)

    @available_if(lambda self: hasattr(self.booster, "predict_proba"))
    def predict_proba(self, x: Any) -> Any:
        return self.call_method(self.booster, "predict_proba", x)


def find_prefix_function(estimator: Any, row_count: int) -> Callable[[Any], Any] | None:
    """Return a function that cuts a larger fitted model to the size of `estimator`.

    Return None if the first trees depend on the later ones, as with early stopping or dropout.
    """
    estimator_class = type(estimator)
    if estimator_class in forest.ESTIMATOR_CLASSES or (
        estimator_class in _GRADIENT_BOOSTERS and estimator.n_iter_no_change is None
    ):
        return partial(_take_first_trees, estimator.n_estimators)
    if estimator_class in boosting.ESTIMATOR_CLASSES:
        is_small = row_count <= _MAX_ROWS_WITHOUT_AUTO_STOPPING
        if estimator.early_stopping is False or (estimator.early_stopping == "auto" and is_small):
            return partial(_take_first_stages, estimator.max_iter)
    elif binned_booster.is_plain_booster(estimator):
        return partial(_limit_rounds, {"num_iteration": estimator.n_estimators})
    elif estimator_class.__module__ == "xgboost.sklearn" and _has_no_dropout(estimator):
        round_range = 0, estimator.get_num_boosting_rounds()
        return partial(_limit_rounds, {"iteration_range": round_range})
    return None


def _has_no_dropout(xgboost_estimator: Any) -> bool:
    parameters = xgboost_estimator.get_params()
    is_dropping = parameters.get("rate_drop") or parameters.get("one_drop")
    return parameters["booster"] in (None, "gbtree") and not is_dropping


def _take_first_trees(tree_count: int, model: Any) -> Any:
    prefix = copy.copy(model)
    prefix.n_estimators, prefix.estimators_ = tree_count, model.estimators_[:tree_count]
    return prefix


def _take_first_stages(round_count: int, model: Any) -> Any:
    def call_method(booster: Any, name: str, x: Any) -> Any:
        return next(islice(getattr(booster, f"staged_{name}")(x), round_count - 1, None))

    return BoosterPrefix(model, call_method)


def _limit_rounds(keywords: dict[str, Any], model: Any) -> Any:
    return BoosterPrefix(model, lambda booster, name, x: getattr(booster, name)(x, **keywords))
