"""The default meta-learner: a Gaussian process on the square root of each algorithm's regret.

The square root keeps a few large regrets from dominating the small ones, which decide a
recommendation.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ...common.regret import compute_regrets
from ...common.types import BoolArray, FloatArray, IntArray
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from .kernel import (
    DATASET_NOISE_VARIANCE,
    KernelFeatureMap,
    compute_covariance,
    compute_noise_variance,
    compute_prior_variance,
)

# If there are more labels, only this many are used: those with the least noise.
MAX_LABELS = 3000
# Each algorithm's variance scale is shrunk toward the pooled one, weighted as this many labels.
_POOLED_SCALE_WEIGHT = 5


class RegretDistribution(NamedTuple):
    """A normal distribution of the square root of the regret, per query and algorithm."""

    mean: FloatArray
    variance: FloatArray

    @property
    def regret(self) -> FloatArray:
        """The expected regret."""
        return np.asarray(self.mean.clip(0) ** 2 + self.variance)

    def select_query(self, query_index: int) -> RegretDistribution:
        """Return the distribution for one query, with one entry per algorithm."""
        return RegretDistribution(self.mean[query_index], self.variance[query_index])

    def compute_interval(self, z_score: float) -> tuple[FloatArray, FloatArray]:
        """Compute the regrets at `z_score` standard deviations below and above the mean."""
        half_width = z_score * np.sqrt(self.variance)
        return (self.mean - half_width).clip(0, 1) ** 2, (self.mean + half_width).clip(0, 1) ** 2


class GaussianProcess:
    """Predicts the regrets of `queries` from the labels of a pool with the given `catalogue`."""

    def __init__(self, catalogue: Catalogue, config: LearningConfig, queries: Catalogue) -> None:
        feature_map = KernelFeatureMap(catalogue, config)
        self._pool_inputs = feature_map.embed_problems(catalogue)
        self._query_inputs = feature_map.embed_problems(queries)
        self._prior_variance = compute_prior_variance(self._query_inputs) + DATASET_NOISE_VARIANCE

    def predict(self, pool: Pool) -> FloatArray:
        """Predict the expected regret per query and algorithm."""
        return self.predict_distribution(pool).regret

    def predict_distribution(
        self, pool: Pool, excluded_families: IntArray | None = None
    ) -> RegretDistribution:
        """Compute the posterior predictive distribution given the labels in `pool`.

        A failed run counts as the problem's baseline score. A missing score is omitted for that
        algorithm only. `excluded_families` holds one family id per query; the labels of that
        family are ignored for that query.
        """
        problems, noise_variances = _select_training_problems(pool)
        root_regrets = np.sqrt(
            compute_regrets(pool.scores[problems], pool.catalogue.baseline_scores[problems])
        )
        is_observed = ~np.isnan(root_regrets)
        algorithm_count = pool.config.algorithm_count
        mean, unscaled_variance = np.zeros((2, len(self._prior_variance), algorithm_count))
        if not is_observed.any():
            return RegretDistribution(mean, unscaled_variance)
        prior_mean = root_regrets[is_observed].mean()
        squared_residuals = np.zeros(algorithm_count)
        for algorithms in _group_algorithms(is_observed):
            mask = is_observed[:, algorithms[0]]
            targets = root_regrets[mask][:, algorithms] - prior_mean
            cholesky_factor, whitened_covariance, whitened_targets = self._whiten_observations(
                problems[mask], noise_variances[mask], targets
            )
            if excluded_families is not None:
                families = pool.catalogue.family[problems[mask]]
                _project_out_families(
                    cholesky_factor, whitened_covariance, families, excluded_families
                )
            mean[:, algorithms] = prior_mean + whitened_covariance.T @ whitened_targets
            explained_variance = (whitened_covariance**2).sum(axis=0)
            unscaled_variance[:, algorithms] = (self._prior_variance - explained_variance)[:, None]
            squared_residuals[algorithms] = (whitened_targets**2).sum(axis=0)
        scales = _estimate_variance_scales(squared_residuals, is_observed.sum(axis=0))
        return RegretDistribution(mean, unscaled_variance * scales)

    def _whiten_observations(
        self, problems: IntArray, noise_variances: FloatArray, targets: FloatArray
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the Cholesky factor L of the labels' covariance, L⁻¹ K and L⁻¹ `targets`.

        K is the covariance between `problems` and the queries.
        """
        if len(self._pool_inputs.ranks) <= MAX_LABELS:  # small enough to cache in full
            label_covariance = self._pool_covariance[problems][:, problems]
            cross_covariance = self._pool_query_covariance[problems]
        else:
            inputs = self._pool_inputs.take(problems)
            label_covariance = compute_covariance(inputs, inputs)
            cross_covariance = compute_covariance(inputs, self._query_inputs)
        label_covariance.flat[:: len(label_covariance) + 1] += noise_variances  # the diagonal
        cholesky_factor = cholesky(
            label_covariance, lower=True, overwrite_a=True, check_finite=False
        )
        whitened = solve_triangular(
            cholesky_factor, np.hstack([cross_covariance, targets]), lower=True, check_finite=False
        )
        query_count = cross_covariance.shape[1]
        return cholesky_factor, whitened[:, :query_count], whitened[:, query_count:]

    @cached_property
    def _pool_covariance(self) -> FloatArray:
        return compute_covariance(self._pool_inputs, self._pool_inputs)

    @cached_property
    def _pool_query_covariance(self) -> FloatArray:
        return compute_covariance(self._pool_inputs, self._query_inputs)


def _select_training_problems(pool: Pool) -> tuple[IntArray, FloatArray]:
    """Return up to `MAX_LABELS` labeled problems, and the noise variance of each one's label."""
    problems = pool.get_labeled_problems()
    noise_variances = compute_noise_variance(
        pool.catalogue, problems, pool.completed_fold_counts[problems]
    )
    if len(problems) <= MAX_LABELS:
        return problems, noise_variances
    least_noisy_indices = np.argsort(noise_variances, kind="stable")[:MAX_LABELS]
    return problems[least_noisy_indices], noise_variances[least_noisy_indices]


def _group_algorithms(is_observed: BoolArray) -> list[list[int]]:
    """Group algorithms that have scores on the same problems, to share one factorization."""
    groups: dict[bytes, list[int]] = {}
    for algorithm, column in enumerate(is_observed.T):
        groups.setdefault(column.tobytes(), []).append(algorithm)
    return list(groups.values())


def _project_out_families(
    cholesky_factor: FloatArray,
    whitened_covariance: FloatArray,
    families: IntArray,
    excluded_families: IntArray,
) -> None:
    """Remove each query's excluded family from `whitened_covariance`, in place and with no refit.

    `families` holds the family of each label. The query's column is projected onto the orthogonal
    complement of the whitened directions of the excluded labels.
    """
    excluded_indices = np.flatnonzero(np.isin(families, excluded_families))
    unit_vectors = np.zeros((len(families), len(excluded_indices)))
    unit_vectors[excluded_indices, np.arange(len(excluded_indices))] = 1
    directions = solve_triangular(cholesky_factor, unit_vectors, lower=True, check_finite=False)
    for family in np.unique(families[excluded_indices]):
        basis = directions[:, families[excluded_indices] == family]
        query_mask = excluded_families == family
        coordinates = np.linalg.solve(basis.T @ basis, basis.T @ whitened_covariance[:, query_mask])
        whitened_covariance[:, query_mask] -= basis @ coordinates


def _estimate_variance_scales(squared_residuals: FloatArray, label_counts: IntArray) -> FloatArray:
    """Estimate each algorithm's mean squared whitened residual, shrunk toward the pooled mean."""
    prior_sum = _POOLED_SCALE_WEIGHT * squared_residuals.sum() / label_counts.sum()
    return np.asarray((squared_residuals + prior_sum) / (label_counts + _POOLED_SCALE_WEIGHT))
