"""Statistical meta-features: moments and correlations of the numeric attributes' present values."""

from typing import NamedTuple

import numpy as np

from ...common.types import FloatArray, IntArray
from .sample import DatasetSample, MetaFeatureValues, ProblemSample, summarize_values

MAX_CORRELATED_COLUMNS = 200
NO_NUMERIC_ATTRIBUTES_REASON = "no numeric attribute varies"
_NO_CORRELATIONS_REASON = "a correlation needs two numeric attributes that vary"


class NumericColumnStatistics(NamedTuple):
    """Statistics of the non-constant numeric columns. Each array has one entry per column."""

    column_indices: IntArray
    centered_values: FloatArray  # shape (column count, row count); a missing value is 0
    skewness: FloatArray
    kurtosis: FloatArray
    has_outliers: FloatArray


def compute_statistical_features(sample: ProblemSample) -> MetaFeatureValues:
    """Summarize the skewness, kurtosis, correlations, sparsity and outliers of the attributes."""
    dataset_sample = sample.dataset_sample
    statistics = dataset_sample.get_cached(compute_column_statistics)
    is_attribute = np.isin(statistics.column_indices, sample.attribute_indices)
    correlations = dataset_sample.get_cached(_compute_absolute_correlations)
    row_count = len(dataset_sample.row_indices)
    distinct_counts = np.maximum(dataset_sample.distinct_counts[sample.attribute_indices], 1)
    skewness, kurtosis = statistics.skewness[is_attribute], statistics.kurtosis[is_attribute]
    return {
        **summarize_values("skewness", skewness, NO_NUMERIC_ATTRIBUTES_REASON),
        **summarize_values("kurtosis", kurtosis, NO_NUMERIC_ATTRIBUTES_REASON),
        **summarize_values("cor", correlations, _NO_CORRELATIONS_REASON),
        **summarize_values("sparsity", (row_count / distinct_counts - 1) / (row_count - 1)),
        "nr_cor_attr": (
            np.mean(correlations >= 0.5) if len(correlations) else _NO_CORRELATIONS_REASON
        ),
        "nr_outliers": statistics.has_outliers[is_attribute].sum(),
        "gravity": _compute_gravity(sample, statistics.centered_values[is_attribute]),
    }


def compute_column_statistics(dataset_sample: DatasetSample) -> NumericColumnStatistics:
    """Compute the moments of every non-constant numeric column, and whether it has outliers.

    An outlier lies more than 1.5 interquartile ranges outside the quartiles.
    """
    row_count = len(dataset_sample.row_indices)
    column_indices = np.flatnonzero(
        dataset_sample.is_numeric & (dataset_sample.distinct_counts > 1)
    )
    values = np.array([dataset_sample.columns[i].values for i in column_indices])
    values = values.reshape(-1, row_count)
    value_counts = row_count - dataset_sample.missing_counts[column_indices]
    means = np.nansum(values, axis=1, keepdims=True) / value_counts[:, None]
    centered = np.nan_to_num(values - means)
    squares = centered * centered
    variance = squares.sum(axis=1) / (value_counts - 1)
    minimum, lower_quartile, upper_quartile, maximum = compute_row_quantiles(
        np.sort(values), value_counts, np.array([0, 0.25, 0.75, 1])
    ).T
    margin = 1.5 * (upper_quartile - lower_quartile)
    return NumericColumnStatistics(
        column_indices,
        centered,
        skewness=(squares * centered).sum(axis=1) / value_counts / variance**1.5,
        kurtosis=(squares * squares).sum(axis=1) / value_counts / variance**2 - 3,
        has_outliers=(minimum < lower_quartile - margin) | (maximum > upper_quartile + margin),
    )


def compute_row_quantiles(
    sorted_values: FloatArray, value_counts: IntArray, probabilities: FloatArray
) -> FloatArray:
    """Return the interpolated quantiles of the first `value_counts[i]` values of each row i.

    This is a vectorized `np.nanquantile`, which would loop over the rows.
    """
    fractional_indices = (value_counts[:, None] - 1) * probabilities
    lower = np.take_along_axis(sorted_values, np.floor(fractional_indices).astype(np.intp), axis=1)
    upper = np.take_along_axis(sorted_values, np.ceil(fractional_indices).astype(np.intp), axis=1)
    return np.asarray(lower + (upper - lower) * (fractional_indices % 1))


def _compute_absolute_correlations(dataset_sample: DatasetSample) -> FloatArray:
    """Return |r| for each pair among at most `MAX_CORRELATED_COLUMNS` random numeric columns."""
    centered = dataset_sample.get_cached(compute_column_statistics).centered_values
    if len(centered) < 2:
        return np.empty(0)
    selected = dataset_sample.create_rng().permutation(len(centered))[:MAX_CORRELATED_COLUMNS]
    return np.abs(np.extract(np.tri(len(selected), k=-1), np.corrcoef(centered[selected])))


def _compute_gravity(sample: ProblemSample, centered_values: FloatArray) -> float | str:
    """Return the distance between the majority and minority class centroids, or a reason."""
    if sample.undefined_reason:
        return sample.undefined_reason
    if not len(centered_values):
        return NO_NUMERIC_ATTRIBUTES_REASON
    class_counts = np.bincount(sample.y)
    majority_class = class_counts.argmax()
    is_majority = np.arange(len(class_counts)) == majority_class
    minority_class = np.where(is_majority, np.inf, class_counts).argmin()
    majority_centroid, minority_centroid = (
        centered_values[:, sample.row_indices[sample.y == class_index]].mean(axis=1)
        for class_index in (majority_class, minority_class)
    )
    return float(np.linalg.norm(majority_centroid - minority_centroid))
