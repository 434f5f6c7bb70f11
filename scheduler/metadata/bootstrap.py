"""Confidence intervals from a cluster bootstrap that resamples families of datasets."""

import numpy as np
from msgspec import Struct

from ...common.types import FloatArray, IntArray

RESAMPLE_COUNT = 1000
CONFIDENCE_LEVEL = 0.9


class Estimate(Struct):
    """A point estimate with its 90% bootstrap confidence interval.

    Attributes
    ----------
    value : float
        The statistic on the original sample.
    low : float
        The 5th percentile of the statistic over the bootstrap resamples.
    high : float
        The 95th percentile of the statistic over the bootstrap resamples.
    """

    value: float
    low: float
    high: float


class RegretComparison(Struct):
    """Mean regrets of the meta-learner and of the single best algorithm, on held-out datasets.

    Attributes
    ----------
    datasets : int
        The number of held-out datasets.
    regret : Estimate
        The meta-learner's mean regret.
    single_best : Estimate
        The single best algorithm's mean regret.
    advantage : Estimate
        `single_best` minus `regret`, with a paired interval.
    """

    datasets: int
    regret: Estimate
    single_best: Estimate
    advantage: Estimate


class Bootstrap:
    """Fixed resamples of `families`, which holds the family id of each dataset.

    Every statistic uses the same resamples, so differences and ratios are paired.
    """

    def __init__(self, families: IntArray) -> None:
        family_ids, family_indices = np.unique(families, return_inverse=True)
        family_count = len(family_ids)
        draw_counts = np.random.default_rng(0).multinomial(
            family_count, np.full(family_count, 1 / family_count), RESAMPLE_COUNT
        )
        weights = np.vstack([np.ones(len(families)), draw_counts[:, family_indices]])
        self._weights = weights / weights.sum(axis=1, keepdims=True)

    def compute_means(self, values: FloatArray) -> FloatArray:
        """Average `values` over their last axis, which has one entry per dataset.

        The last axis of the result holds the sample mean, then the mean of each resample.
        """
        return np.asarray(values @ self._weights.T)


def compute_interval(statistics: FloatArray) -> Estimate:
    """Compute a percentile interval. `statistics` holds the sample's value, then the resamples'."""
    tail_quantiles = [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2]
    low, high = np.quantile(statistics[1:], tail_quantiles)
    return Estimate(float(statistics[0]), float(low), float(high))


def compare_regrets(
    learner_regrets: FloatArray, single_best_regrets: FloatArray, families: IntArray
) -> RegretComparison:
    """Estimate both mean regrets and their difference. Each array has one entry per dataset."""
    learner_means, single_best_means = Bootstrap(families).compute_means(
        np.array([learner_regrets, single_best_regrets])
    )
    return RegretComparison(
        datasets=len(families),
        regret=compute_interval(learner_means),
        single_best=compute_interval(single_best_means),
        advantage=compute_interval(single_best_means - learner_means),
    )
