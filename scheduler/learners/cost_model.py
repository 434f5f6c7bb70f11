"""Predict CPU time from meta-features: of labeling a problem, and of fitting each algorithm."""

import numpy as np

from ...common.types import BoolArray, FloatArray
from ..metadata.catalogue import Catalogue
from ..metadata.pool import Pool
from .ridge import LogSecondsRidge

# One entry per column of `_build_cost_design`. The prior is time proportional to the work
# estimate. The intercept, which depends on the hardware and the portfolio, is barely penalized.
_COST_PRIOR_MEAN = np.array([-2.0, 1, 0, 0, 0])
_COST_PENALTIES = np.array([0.01, 1, 1, 1, 1])
_MIN_FOLD_SECONDS = 1e-4  # keeps the logarithm finite
_COST_SHARE_ITERATIONS = 20

# One entry per column of `_build_fit_time_design`. The prior is a fixed overhead plus time
# proportional to the row count.
_FIT_TIME_PRIOR_MEAN = np.array([-4.0, 0, 1, 0, 0, 0, 0, 0])
_FIT_TIME_PENALTIES = 0.05 * np.array([0.01, 1, 1, 1, 1, 1, 1, 1])
# The meta-features that predict fit time, each with the value imputed where it is undefined.
_FIT_TIME_FEATURES = {"nr_encoded_attr": 20, "nr_class": 3, "decision_tree": 0.8, "cat_ratio": 0.5}


class CostModel:
    """Predicts the cost of labeling each problem in `pool`, and learns as labels complete."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._design = _build_cost_design(pool.catalogue)
        self._regression = LogSecondsRidge(_COST_PRIOR_MEAN, _COST_PENALTIES)
        self._processed_result_count = 0
        self._observed_problems: set[int] = set()
        self._cached_seconds: FloatArray | None = None
        self._cost_shares, self._next_share_update = np.empty(0), 0

    def predict_fold_seconds(self) -> FloatArray:
        """Predict for each problem the CPU seconds of one fold, summed over all algorithms."""
        pool = self._pool
        for problem in pool.completed_problems[self._processed_result_count :]:
            if problem not in self._observed_problems and not pool.is_excluded[problem]:
                self._add_observation(problem)
        self._processed_result_count = len(pool.completed_problems)
        if self._cached_seconds is None:
            self._cached_seconds = self._regression.predict(self._design)
        return self._cached_seconds

    def get_cost_share(self, algorithms: BoolArray) -> FloatArray:
        """Return the fraction of a whole label's cost that each mask in `algorithms` covers."""
        if algorithms.all():
            return np.ones(algorithms.shape[:-1])
        return np.asarray(algorithms @ self.get_cost_shares())

    def get_cost_shares(self) -> FloatArray:
        """Return each algorithm's fraction of a whole label's cost."""
        pool = self._pool
        if len(pool.completed_problems) >= self._next_share_update:
            self._next_share_update = 2 * len(pool.completed_problems)
            self._cost_shares = estimate_cost_shares(pool.cpu_seconds[pool.completed_problems])
        return self._cost_shares

    def _add_observation(self, problem: int) -> None:
        pool = self._pool
        fold_seconds = pool.cpu_seconds[problem].sum() / pool.completed_fold_counts.item(problem)
        fold_seconds /= float(self.get_cost_share(pool.cpu_seconds[problem] > 0)) or 1
        self._regression.add_observations(
            self._design[problem : problem + 1], np.array([max(fold_seconds, _MIN_FOLD_SECONDS)])
        )
        self._observed_problems.add(problem)
        self._cached_seconds = None


def estimate_cost_shares(cpu_seconds: FloatArray) -> FloatArray:
    """Estimate each algorithm's share of a whole label's cost. `cpu_seconds` is as in `Pool`.

    Log seconds are fitted as a problem's effect plus an algorithm's, so an algorithm that ran only
    on small problems does not seem cheap. Entries that are not positive are ignored.
    """
    is_timed = cpu_seconds > 0
    log_seconds = np.log(np.where(is_timed, cpu_seconds, 1))
    problem_counts, algorithm_counts = (np.maximum(is_timed.sum(axis), 1) for axis in (0, 1))
    effects = np.zeros(is_timed.shape[1])
    for _ in range(_COST_SHARE_ITERATIONS):
        problem_effects = (log_seconds.sum(axis=1) - is_timed @ effects) / algorithm_counts
        effects = (log_seconds.sum(axis=0) - problem_effects @ is_timed) / problem_counts
    return np.asarray(np.exp(effects) / np.exp(effects).sum())


def _build_cost_design(catalogue: Catalogue) -> FloatArray:
    """Build the design matrix: an intercept, a log work estimate, and log sizes that correct it."""
    column_counts, class_counts = np.nan_to_num(
        catalogue.get_features(["nr_encoded_attr", "nr_class"]), nan=10
    ).T
    row_counts = np.maximum(catalogue.rows, 1)
    # A small problem costs a fixed overhead; a large one, time proportional to its cell count.
    log_work = np.log1p(row_counts * (column_counts + 20) / 20_000)
    log_sizes = np.log([row_counts / 500, (column_counts + 1) / 20, class_counts / 3])
    return np.column_stack([np.ones(len(row_counts)), log_work, *log_sizes])


class FitTimeModel:
    """Predicts each algorithm's training time, with one regression per algorithm.

    `fit_seconds` holds the CPU seconds of one fit, per problem of `catalogue` and algorithm.
    Entries that are not positive are ignored. The problems of a family share a weight of 1.
    `max_row_counts` has the most training rows of each algorithm's timed fits.
    """

    def __init__(self, catalogue: Catalogue, fit_seconds: FloatArray) -> None:
        train_row_counts = catalogue.rows * (1 - 1 / catalogue.fold_counts)
        design = _build_fit_time_design(catalogue, train_row_counts)
        _, family_indices, family_sizes = np.unique(
            catalogue.family, return_inverse=True, return_counts=True
        )
        weights = 1 / family_sizes[family_indices]
        self._algorithm_count = fit_seconds.shape[1]
        self.max_row_counts = np.max((fit_seconds > 0) * train_row_counts[:, None], 0, initial=1)
        self._regressions: dict[int, LogSecondsRidge] = {}
        for algorithm, seconds in enumerate(fit_seconds.T):
            is_timed = seconds > 0
            if is_timed.any():
                regression = LogSecondsRidge(_FIT_TIME_PRIOR_MEAN, _FIT_TIME_PENALTIES)
                regression.add_observations(design[is_timed], seconds[is_timed], weights[is_timed])
                self._regressions[algorithm] = regression

    def predict(self, queries: Catalogue, row_counts: FloatArray) -> FloatArray:
        """Predict the CPU seconds of a fit on `row_counts` rows, per query and algorithm.

        The column of an algorithm that has no timed fit is NaN.
        """
        design = _build_fit_time_design(queries, row_counts)
        seconds = np.full((len(design), self._algorithm_count), np.nan)
        for algorithm, regression in self._regressions.items():
            seconds[:, algorithm] = regression.predict(design)
        return seconds


def _build_fit_time_design(catalogue: Catalogue, row_counts: FloatArray) -> FloatArray:
    """Build the design matrix for fits on `row_counts` rows of each problem."""
    row_counts = np.maximum(row_counts, 1)
    features = catalogue.get_features(list(_FIT_TIME_FEATURES))
    features = np.where(np.isnan(features), list(_FIT_TIME_FEATURES.values()), features)
    column_counts, class_counts, tree_accuracies, nominal_ratios = features.T
    return np.column_stack(
        [
            np.ones(len(row_counts)),
            np.log(np.minimum(row_counts, 1000) / 1000),
            np.log1p(row_counts / 1000),  # the only term that is unbounded in the row count
            np.log1p(column_counts / 20),
            np.log(class_counts / 2),
            class_counts > 2,  # a binary target needs one model; a multiclass one, one per class
            np.log(1.02 - tree_accuracies) + 2,  # low accuracy: deeper trees, more support vectors
            nominal_ratios,
        ]
    )
