"""The default strategy: maximize the reduction of posterior variance per predicted CPU second.

The variance is that of the Gaussian process at the original datasets. Its reduction does not
depend on the label's value (Cohn, Ghahramani and Jordan, 1996), so a request enters the posterior
while it is still pending.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from ...common.types import BoolArray, FloatArray, IntArray
from ..learners.cost_model import CostModel
from ..learners.kernel import (
    KernelFeatureMap,
    compute_covariance,
    compute_noise_variance,
    compute_prior_variance,
)
from ..metadata.pool import Choice, Pool
from .elimination import AlgorithmSelector

# The targets are the datasets at which variance is measured. They represent users' future data.
MAX_TARGETS = 128
# The first request for a problem covers at least this many test rows.
MIN_TEST_ROWS = 100
# Each later request multiplies the problem's fold count by this.
FOLD_GROWTH_FACTOR = 3
# A shortlist gains from the number of labels more than from their diversity. So where algorithms
# are eliminated, utility is divided by this power of the cost.
ELIMINATION_COST_EXPONENT = 3
# An early label runs much of the portfolio, so the order is then nearly the cheapest first.
EARLY_COST_EXPONENT = 12
# Added to the diagonal of the targets' covariance, to keep it positive definite.
_JITTER = 1e-3
# Rank-one updates accumulate rounding error, so the posterior is recomputed after this many.
_MAX_UPDATES_BEFORE_RECOMPUTE = 1000
# A larger batch of rank-one updates is slower than recomputing the posterior.
_MAX_UPDATES_PER_CHOICE = 50


class VarianceReduction:
    """Uses the targets as inducing points, so a choice takes time linear in the pool size.

    The part of a problem's variance that the targets do not explain counts as noise, and a target
    gets no credit for reducing its own variance. An outlier, which is informative only about
    itself, therefore has a low utility.
    """

    def __init__(self, pool: Pool) -> None:
        catalogue = pool.catalogue
        self._pool = pool
        self._cost_model = CostModel(pool)
        self._selector = AlgorithmSelector(pool)
        is_usable = ~pool.is_excluded & catalogue.is_described
        if not is_usable.any():
            is_usable = np.ones(len(catalogue), bool)
        is_dataset = is_usable & ~catalogue.is_datasetoid
        candidates = np.flatnonzero(is_dataset if is_dataset.sum() > 1 else is_usable)
        target_count = min(len(candidates), MAX_TARGETS)
        self._targets = candidates[np.linspace(0, len(candidates) - 1, target_count, dtype=int)]

        inputs = KernelFeatureMap(catalogue.take(is_usable), pool.config).embed_problems(catalogue)
        cross_covariance = compute_covariance(inputs, inputs.take(self._targets))
        cholesky_factor = cholesky(
            cross_covariance[self._targets] + _JITTER * np.eye(target_count), lower=True
        )
        # Nyström features, one row per problem: their dot products approximate the kernel.
        self._features = solve_triangular(
            cholesky_factor, cross_covariance.T, lower=True, overwrite_b=True
        ).T
        explained_variances = _compute_row_dot_products(self._features, self._features)
        self._residual_variances = (compute_prior_variance(inputs) - explained_variances).clip(0)
        self._target_gram_matrix = self._features[self._targets].T @ self._features[self._targets]
        self._processed_request_count = self._request_count_at_recompute = 0
        self._recompute_posterior()

    def choose(self, rng: np.random.Generator) -> Choice | None:
        pool = self._pool
        self._process_new_requests()
        squared_covariances = self._squared_target_covariances.copy()
        squared_covariances[self._targets] -= self._variances[self._targets] ** 2
        precision_gains = self._precision_gains
        utilities = squared_covariances * precision_gains / (precision_gains * self._variances + 1)
        is_candidate = pool.available & pool.catalogue.is_described
        cost_exponent = ELIMINATION_COST_EXPONENT if self._selector.is_enabled else 1
        if self._selector.is_in_early_phase:
            # The many datasetoids of one tiny table must not decide what is eliminated.
            cost_exponent, is_candidate = EARLY_COST_EXPONENT, self._prefer_datasets(is_candidate)
        fold_seconds = self._cost_model.predict_fold_seconds()
        utilities /= fold_seconds**cost_exponent * self._fold_increments
        utilities[~is_candidate] = -np.inf
        problem = int(utilities.argmax())
        if utilities[problem] == -np.inf:
            return None
        fold_count = pool.requested_fold_counts[problem] + self._fold_increments[problem]
        if not self._selector.is_enabled:
            return Choice(problem, int(fold_count))
        open_fold_counts = pool.max_fold_counts - pool.requested_fold_counts
        open_fold_count = open_fold_counts[self._prefer_datasets(pool.available)].sum()
        affordable_share = pool.remaining_cpu_seconds / open_fold_count / fold_seconds[problem]
        return Choice(problem, int(fold_count), self._selector.select_algorithms(affordable_share))

    def _prefer_datasets(self, mask: BoolArray) -> BoolArray:
        """Return `mask` without its datasetoids, unless it has nothing else."""
        is_dataset = mask & ~self._pool.catalogue.is_datasetoid
        return is_dataset if is_dataset.any() else mask

    def _process_new_requests(self) -> None:
        """Condition the posterior on the requests made since the previous call."""
        requests = self._pool.requests
        if (
            len(requests) - self._processed_request_count > _MAX_UPDATES_PER_CHOICE
            or len(requests) - self._request_count_at_recompute > _MAX_UPDATES_BEFORE_RECOMPUTE
        ):
            self._recompute_posterior()
        for problem, _ in requests[self._processed_request_count :]:
            self._update_posterior(problem)
        self._processed_request_count = len(requests)

    def _recompute_posterior(self) -> None:
        """Compute the posterior and the per-problem statistics from all requests."""
        features = self._features
        self._precisions, self._precision_gains, self._fold_increments = self._plan_next_requests(
            np.arange(len(features))
        )
        requested_problems = np.flatnonzero(self._precisions)
        weighted_features = features[requested_problems].T * self._precisions[requested_problems]
        # The posterior covariance of the linear model's weights.
        self._weight_covariance = np.linalg.inv(
            np.eye(len(weighted_features)) + weighted_features @ features[requested_problems]
        )
        projections = features @ self._weight_covariance
        self._variances = _compute_row_dot_products(projections, features)
        # Per problem, the sum over the targets of its squared posterior covariance with each.
        self._squared_target_covariances = _compute_row_dot_products(
            projections @ self._target_gram_matrix, projections
        )
        self._processed_request_count = self._request_count_at_recompute = len(self._pool.requests)

    def _update_posterior(self, problem: int) -> None:
        """Apply the rank-one (Sherman-Morrison) update for the latest request for `problem`."""
        index = np.array([problem])
        previous_precision = self._precisions[problem]
        self._precisions[index], self._precision_gains[index], self._fold_increments[index] = (
            self._plan_next_requests(index)
        )
        added_precision = self._precisions[problem] - previous_precision
        # The weight covariance decreases by the outer product of `update` with itself.
        update = self._weight_covariance @ self._features[problem]
        update *= np.sqrt(added_precision / (1 + added_precision * self._variances[problem]))
        gram_update = self._target_gram_matrix @ update
        projections, cross_terms = (
            np.array([update, self._weight_covariance @ gram_update]) @ self._features.T
        )
        self._squared_target_covariances += projections * (
            projections * (update @ gram_update) - 2 * cross_terms
        )
        self._variances -= projections * projections
        self._weight_covariance -= update[:, None] * update

    def _plan_next_requests(self, problems: IntArray) -> tuple[FloatArray, FloatArray, IntArray]:
        """Determine the next request for each of `problems`.

        Returns the precision (inverse noise variance) of the folds requested so far, the precision
        that the next request would add, and the number of folds that it would add.
        """
        pool, catalogue = self._pool, self._pool.catalogue
        fold_counts = pool.requested_fold_counts[problems]
        max_fold_counts = pool.max_fold_counts[problems]
        row_counts = np.maximum(catalogue.rows[problems], 1)
        # Ceiling division: the fewest folds that have `MIN_TEST_ROWS` test rows.
        min_fold_counts = -(-MIN_TEST_ROWS * catalogue.fold_counts[problems] // row_counts)
        next_fold_counts = np.maximum(min_fold_counts, FOLD_GROWTH_FACTOR * fold_counts)
        # A request for more than two thirds of the folds is rounded up to all of them.
        is_whole = pool.config.whole_labels | (3 * next_fold_counts > 2 * max_fold_counts)
        next_fold_counts = np.where(is_whole, max_fold_counts, next_fold_counts)

        residual_variances = self._residual_variances[problems]
        noise = compute_noise_variance(catalogue, problems, np.maximum(fold_counts, 1))
        next_noise = compute_noise_variance(catalogue, problems, np.maximum(next_fold_counts, 1))
        precisions = (fold_counts > 0) / (residual_variances + noise)
        next_precisions = 1 / (residual_variances + next_noise)
        return (
            precisions * ~pool.is_excluded[problems],
            next_precisions - precisions,
            np.maximum(next_fold_counts - fold_counts, 1),
        )


def _compute_row_dot_products(a: FloatArray, b: FloatArray) -> FloatArray:
    return np.asarray(np.einsum("ij,ij->i", a, b))
