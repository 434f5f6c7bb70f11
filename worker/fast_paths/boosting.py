"""Fit histogram gradient boosting with no more bins than the data can fill."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ...common.types import FloatArray

ESTIMATOR_CLASSES = HistGradientBoostingClassifier, HistGradientBoostingRegressor


def fit_booster(estimator: Any, x: FloatArray, y: Any) -> Any:
    """Return a fitted copy of `estimator`, with `max_bins` limited to the distinct values in `x`.

    Every split sums and scans all bins, including the empty ones, so fewer bins give the same
    model in less time.
    """
    value_changes = np.diff(np.sort(x, axis=0), axis=0)
    max_distinct_count = int(np.count_nonzero(value_changes, axis=0).max()) + 1
    bin_count = min(estimator.max_bins, max(max_distinct_count, 2))
    return clone(estimator).set_params(max_bins=bin_count).fit(x, y)
