"""Meta-features of a regression target. Class-based groups use its terciles as three classes."""

import numpy as np

from .sample import MetaFeatureValues, ProblemSample
from .statistical import NO_NUMERIC_ATTRIBUTES_REASON, compute_column_statistics

_FEATURE_NAMES = (
    "target.skewness",
    "target.kurtosis",
    "target.distinct",
    "target_cor.mean",
    "target_cor.max",
)


def compute_target_features(sample: ProblemSample) -> MetaFeatureValues:
    """Compute the target's moments and its absolute correlations with the numeric attributes.

    Return an empty mapping for a classification problem.
    """
    if sample.numeric_target is None:
        return {}
    dataset_sample, target_index = sample.dataset_sample, sample.problem.target_index
    statistics = dataset_sample.get_cached(compute_column_statistics)
    is_target = statistics.column_indices == target_index
    if not is_target.any():
        return dict.fromkeys(_FEATURE_NAMES, "the sampled rows have one value of the target")
    statistics_index = is_target.argmax()
    is_attribute = np.isin(statistics.column_indices, sample.attribute_indices)
    attributes = statistics.centered_values[is_attribute]
    target = statistics.centered_values[statistics_index]
    correlations = (
        np.abs(attributes @ target) / np.linalg.norm(attributes, axis=1) / np.linalg.norm(target)
    )
    values = (
        statistics.skewness[statistics_index],
        statistics.kurtosis[statistics_index],
        dataset_sample.distinct_counts[target_index] / len(sample.numeric_target),
        correlations.mean() if len(attributes) else NO_NUMERIC_ATTRIBUTES_REASON,
        correlations.max() if len(attributes) else NO_NUMERIC_ATTRIBUTES_REASON,
    )
    return dict(zip(_FEATURE_NAMES, values, strict=True))
