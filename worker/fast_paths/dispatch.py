"""Select the fast path that fits an estimator, if there is one."""

from collections.abc import Callable, Set
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from ..evaluation.splits import PreparedFold
from . import binned_booster, boosting, discriminant, forest, mlp

MIN_WIDE_COLUMNS = 1000


class FastPath(NamedTuple):
    """A named function that returns a fitted copy of an estimator."""

    name: str
    fit: Callable[[], Any]


def is_wide(x: Any) -> bool:
    """Return whether `x` has so many columns that a plain fit is too slow to run for its time."""
    return isinstance(x, np.ndarray) and x.shape[1] > max(len(x), MIN_WIDE_COLUMNS)


def find_fast_path(estimator: Any, fold: PreparedFold) -> FastPath | None:
    """Return the fast path for fitting `estimator` on the training rows of `fold`, or None.

    Call its `fit` through `compatibility.call_with_fallback`.
    """
    if fold.binned_data is not None and binned_booster.is_supported(estimator):
        return FastPath("lightgbm", partial(binned_booster.fit_booster, estimator, fold))
    x, y = fold.x_train, fold.y_train
    if not isinstance(x, np.ndarray) or fold.train_weights is not None:
        return None
    if is_wide(x) and discriminant.is_supported(estimator):
        return FastPath("discriminant", partial(discriminant.fit_discriminant, estimator, x, y))
    estimator_class = type(estimator)
    if estimator_class in boosting.ESTIMATOR_CLASSES:
        return FastPath("boosting", partial(boosting.fit_booster, estimator, x, y))
    if (
        estimator_class in forest.ESTIMATOR_CLASSES
        and _has_supported_parameters(estimator, forest.SUPPORTED_PARAMETERS)
        and not np.isnan(x).any()  # scikit-learn's forests accept NaN, but the fast path does not
    ):
        return FastPath("forest", partial(forest.fit_forest, estimator, x, y))
    network = estimator.regressor if estimator_class is TransformedTargetRegressor else estimator
    if type(network) in mlp.FAST_CLASSES and _has_supported_parameters(
        network, mlp.SUPPORTED_PARAMETERS
    ):
        return FastPath("mlp", partial(mlp.fit_mlp, estimator, x, y))
    return None


def _has_supported_parameters(estimator: Any, supported_parameters: Set[str]) -> bool:
    """Return whether the seed is an integer and all unsupported parameters have their defaults."""
    parameters, estimator_class = vars(estimator), estimator.__class__
    changed_parameters = {
        name
        for name, default in _get_default_parameters(estimator_class).items()
        if isinstance(parameters[name], np.ndarray) or parameters[name] != default
    }
    return changed_parameters <= supported_parameters and isinstance(estimator.random_state, int)


@cache
def _get_default_parameters(estimator_class: Any) -> dict[str, Any]:
    return dict(estimator_class().get_params())
