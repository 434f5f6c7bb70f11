"""Scale meta-features, so that each contributes comparably to the distance between problems."""

import warnings
from collections.abc import Callable

import numpy as np

from ...common.config.settings import Scaling
from ...common.types import FloatArray


def fit_scaler(
    reference_features: FloatArray, scaling: Scaling = "rank"
) -> Callable[[FloatArray], FloatArray]:
    """Fit a per-column scaler on `reference_features`, and return its transform function.

    With `scaling="rank"` a value becomes its quantile minus 0.5. "range" and "standard" subtract
    the mean and divide by the range or the standard deviation. NaN becomes 0, the center.
    """
    if scaling == "rank":
        sorted_columns = [np.sort(column[~np.isnan(column)]) for column in reference_features.T]
        return lambda features: _compute_centered_ranks(sorted_columns, features)
    with warnings.catch_warnings(action="ignore"):  # a column may be all NaN
        means = np.nanmean(reference_features, axis=0)
        if scaling == "range":
            scales = np.nanmax(reference_features, axis=0) - np.nanmin(reference_features, axis=0)
        else:
            scales = np.nanstd(reference_features, axis=0)
    divisors = np.where(scales > 0, scales, np.inf)  # a constant column becomes 0
    return lambda features: np.nan_to_num((features - means) / divisors)


def _compute_centered_ranks(sorted_columns: list[FloatArray], features: FloatArray) -> FloatArray:
    """Compute each value's midrank in its sorted reference column, scaled to [-0.5, 0.5]."""
    ranks = np.zeros(features.shape)
    for i, sorted_values in enumerate(sorted_columns):
        if len(sorted_values):
            column = features[:, i]
            left_indices = np.searchsorted(sorted_values, column)
            right_indices = np.searchsorted(sorted_values, column, "right")
            quantiles = (left_indices + right_indices) / (2 * len(sorted_values))
            ranks[:, i] = np.where(np.isnan(column), 0, quantiles - 0.5)
    return ranks
