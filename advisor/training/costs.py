"""Predict how long an algorithm takes on the new data, and correct that by what is measured."""

import math
from collections import defaultdict

import numpy as np

from ...common.config.estimator_spec import iter_import_paths
from ...common.config.portfolio import Algorithm
from ...common.types import FloatArray, IntArray
from ...scheduler.metadata.catalogue import Catalogue
from ..recommendation.loading import RecommenderData

# Beyond the sizes that were timed, time is assumed to grow with this power of the row count.
NEAR_LINEAR_EXPONENT = 1.15
QUADRATIC_EXPONENT = 2.1
_NEAR_LINEAR_MODULES = (
    *("lightgbm.", "xgboost.", "metaloom.", "numpy."),
    *(f"sklearn.{name}." for name in ("ensemble", "tree", "linear_model", "neural_network")),
    *(f"sklearn.{name}." for name in ("naive_bayes", "discriminant_analysis", "neighbors")),
    *(f"sklearn.{name}." for name in ("pipeline", "compose", "preprocessing", "impute")),
)
_UNTIMED_SECONDS_PER_ROW = 1e-3
# The meta-data has few large tables, and early stopping ends later on them. Until a family has been
# timed on such a table, its predicted time gets this margin: a timeout costs more than sampling.
LARGE_ROW_COUNT, UNMEASURED_FAMILY_FACTOR = 15_000, 3


def get_growth_exponent(algorithm: Algorithm) -> float:
    """Return the power of the row count with which a fit's time grows, at most."""
    paths = iter_import_paths(algorithm.spec)
    is_near_linear = all(path.startswith(_NEAR_LINEAR_MODULES) for path in paths)
    return NEAR_LINEAR_EXPONENT if is_near_linear else QUADRATIC_EXPONENT


class RunTimes:
    """The seconds of fitting and predicting one fold, by algorithm and entry of `row_counts`."""

    def __init__(
        self, recommender: RecommenderData, query: Catalogue, row_counts: IntArray
    ) -> None:
        portfolio, model = recommender.settings.portfolio, recommender.meta_model.run_time_model
        sizes, limits = row_counts.astype(float), model.max_row_counts
        all_sizes = np.append(sizes, limits)
        predicted = model.predict(query.take(np.zeros(len(all_sizes), np.intp)), all_sizes)
        # Fixed overheads flatten the fitted curve, so it is not followed beyond the timed sizes.
        exponents = np.array(list(map(get_growth_exponent, portfolio.algorithms.values())))
        extrapolated = predicted[len(sizes) :].diagonal() * (sizes[:, None] / limits) ** exponents
        seconds = np.where(sizes[:, None] > limits, extrapolated, predicted[: len(sizes)]).T
        self._seconds = np.where(np.isnan(seconds), _UNTIMED_SECONDS_PER_ROW * sizes, seconds)
        self._families = list(portfolio.families.values())
        self._unmeasured_factor = UNMEASURED_FAMILY_FACTOR if sizes.max() > LARGE_ROW_COUNT else 1
        self._log_errors: dict[str, list[float]] = defaultdict(list)  # by family

    def add_measurement(self, algorithm: int, size_index: int, seconds: float) -> None:
        ratio = max(seconds, 1e-4) / self._seconds[algorithm, size_index]
        self._log_errors[self._families[algorithm]].append(math.log(ratio))

    def predict_seconds(self) -> FloatArray:
        """Return the predictions, times a factor for this machine and one for each family."""
        means = {family: np.mean(errors) for family, errors in self._log_errors.items()}
        machine_error = sum(means.values()) / (len(means) + 1)
        log_factors = [
            (sum(errors := self._log_errors.get(family, [])) + machine_error / 3)
            / (len(errors) + 1 / 3)
            for family in self._families
        ]
        return np.asarray(self._seconds * np.exp(log_factors)[:, None])

    def predict_cautious_seconds(self) -> FloatArray:
        """Return `predict_seconds`, with `UNMEASURED_FAMILY_FACTOR` on a large table."""
        is_measured = np.isin(self._families, list(self._log_errors))
        return self.predict_seconds() * np.where(is_measured, 1, self._unmeasured_factor)[:, None]
