"""Predict regrets, intervals and novelty for a new problem from a campaign's labels. No I/O."""

from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from ...common.types import FloatArray, IntArray
from ...scheduler.learners.cost_model import FitTimeModel
from ...scheduler.learners.gaussian_process import GaussianProcess, RegretDistribution
from ...scheduler.learners.kernel import KernelFeatureMap
from ...scheduler.learners.shortlist import MAX_SAMPLE_COUNT, select_shortlist
from ...scheduler.metadata.baselines import compute_test_regrets
from ...scheduler.metadata.bootstrap import RegretComparison, compare_regrets
from ...scheduler.metadata.catalogue import Catalogue
from ...scheduler.metadata.pool import Pool

INTERVAL_COVERAGE = 0.8
MIN_CALIBRATION_DATASETS = 10
MAX_TEST_DATASETS = 500
# A query is novel if its nearest-neighbor distance exceeds this quantile of the known datasets'.
NOVELTY_QUANTILE = 0.98
# Rank scaling hides how far a value is outside the known range, so sizes are checked separately:
# a size is novel if it is outside that range by more than this factor.
NOVELTY_SIZE_FACTOR = 3
_SIZE_FEATURE_UNITS = {"nr_inst": "rows", "nr_attr": "attributes", "nr_class": "classes"}


class MetaModel:
    """A Gaussian process over the problems of `pool`, all of which must be labeled.

    `fit_seconds` holds the duration of one fit, by problem and algorithm.
    """

    def __init__(self, pool: Pool, fit_seconds: FloatArray) -> None:
        self.pool, catalogue = pool, pool.catalogue
        self.fit_time_model = FitTimeModel(catalogue, fit_seconds)
        self._feature_map = KernelFeatureMap(catalogue, pool.config)
        self._embeddings = self._feature_map.embed_problems(catalogue).ranks
        fully_labeled = np.flatnonzero(pool.completed_fold_counts == catalogue.fold_counts)
        dataset_indices = fully_labeled[~catalogue.is_datasetoid[fully_labeled]]
        self._test_indices = dataset_indices[:MAX_TEST_DATASETS]

    def predict_regrets(self, queries: Catalogue) -> RegretDistribution:
        """Predict the distribution of each algorithm's regret on each of `queries`."""
        learner = GaussianProcess(self.pool.catalogue, self.pool.config, queries)
        return learner.predict_distribution(self.pool)

    def predict_scenarios(self, query: Catalogue) -> FloatArray:
        """Return plausible regrets for one query, with a column per algorithm.

        A row is the prediction plus one known problem's deviations from the algorithms' means.
        """
        return np.asarray((self.predict_regrets(query).mean[0] + self._deviations).clip(0) ** 2)

    @cached_property
    def _deviations(self) -> FloatArray:
        problems = np.argsort(self.pool.catalogue.is_datasetoid, kind="stable")[:MAX_SAMPLE_COUNT]
        baseline_scores = self.pool.catalogue.baseline_scores[problems]
        roots = np.sqrt(compute_test_regrets(self.pool.scores[problems], baseline_scores))
        return np.asarray(roots - roots.mean(axis=0))

    @cached_property
    def run_time_model(self) -> FitTimeModel:
        """Predicts the seconds of one run, which fits with the fast paths and predicts."""
        pool = self.pool
        return FitTimeModel(pool.catalogue, pool.cpu_seconds / pool.completed_fold_counts[:, None])

    @cached_property
    def _cross_validation(self) -> tuple[RegretDistribution, FloatArray] | None:
        """Leave-family-out predictions and true regrets; None with fewer than two families."""
        pool, catalogue = self.pool, self.pool.catalogue
        if len(np.unique(catalogue.family[self._test_indices])) < 2:
            return None
        test_problems = catalogue.take(self._test_indices)
        learner = GaussianProcess(catalogue, pool.config, test_problems)
        return (
            learner.predict_distribution(pool, test_problems.family),
            compute_test_regrets(pool.scores[self._test_indices], test_problems.baseline_scores),
        )

    @cached_property
    def regret_comparison(self) -> RegretComparison | None:
        """The cross-validated regret of this model and of the single best algorithm.

        None with fewer than two test families.
        """
        if self._cross_validation is None:
            return None
        held_out, true_regrets = self._cross_validation
        families = self.pool.catalogue.family[self._test_indices]
        indices = np.arange(len(true_regrets))
        recommended = held_out.regret.argmin(axis=1)
        single_best = ((families[:, None] != families) @ true_regrets).argmin(axis=1)
        return compare_regrets(
            true_regrets[indices, recommended], true_regrets[indices, single_best], families
        )

    def compute_interval(self, prediction: RegretDistribution) -> tuple[FloatArray, FloatArray]:
        """Return the lower and upper bounds of the regrets in `prediction`.

        The width is the number of standard deviations that covered `INTERVAL_COVERAGE` of the
        regrets in cross-validation. A normal interval is too narrow, because the best algorithm's
        regret is exactly zero; it is used only if there are too few datasets to calibrate on.
        """
        if self._cross_validation is None or len(self._test_indices) < MIN_CALIBRATION_DATASETS:
            return prediction.compute_interval(ndtri(0.5 + INTERVAL_COVERAGE / 2))
        held_out, true_regrets = self._cross_validation
        residuals = np.where(
            true_regrets > 0, np.abs(np.sqrt(true_regrets) - held_out.mean), held_out.mean.clip(0)
        )
        z_scores = residuals / np.sqrt(held_out.variance).clip(1e-9)
        return prediction.compute_interval(float(np.quantile(z_scores, INTERVAL_COVERAGE)))

    def select_shortlist(self, prediction: RegretDistribution, size: int) -> list[int]:
        """Greedily select `size` algorithms that minimize the expected regret of their best.

        `prediction` is for one query. The cross-validation residuals supply the correlation
        between the algorithms' errors. Return algorithm indices in the order of selection.
        """
        ranking = np.argsort(prediction.regret, kind="stable").tolist()
        if self._cross_validation is None:
            return list(ranking[:size])
        held_out, true_regrets = self._cross_validation
        residuals = np.sqrt(true_regrets) - held_out.mean
        return select_shortlist(ranking[0], prediction.mean, residuals, size)

    def compute_distances(self, query: Catalogue) -> FloatArray:
        """Return the distance from `query` to each known problem; their mean distance is 1."""
        query_embedding = self._feature_map.embed_problems(query).ranks
        return np.asarray(cdist(query_embedding, self._embeddings, "cityblock")[0])

    def get_novelty_warnings(self, query: Catalogue) -> list[str]:
        """Return one clause for each way in which `query` differs from all known problems."""
        warnings = []
        known_sizes = self.pool.catalogue.get_features(list(_SIZE_FEATURE_UNITS))
        query_sizes = query.get_features(list(_SIZE_FEATURE_UNITS))[0]
        for unit, size, known_values in zip(
            _SIZE_FEATURE_UNITS.values(), query_sizes, known_sizes.T, strict=True
        ):
            minimum, maximum = known_values.min(), known_values.max()
            if size > NOVELTY_SIZE_FACTOR * maximum:
                warnings.append(f"it has {size:,.0f} {unit}, and none has more than {maximum:,.0f}")
            elif size < minimum / NOVELTY_SIZE_FACTOR:
                warnings.append(
                    f"it has {size:,.0f} {unit}, and none has fewer than {minimum:,.0f}"
                )
        if self.compute_distances(query).min() > self._novelty_threshold:
            warnings.append("its meta-features are far from those of every known problem")
        return warnings

    @cached_property
    def _novelty_threshold(self) -> float:
        """The `NOVELTY_QUANTILE` of the distance to the nearest problem of another family."""
        families = self.pool.catalogue.family
        sample_indices: IntArray = self._test_indices
        if not len(sample_indices):
            sample_indices = np.arange(len(families))[:MAX_TEST_DATASETS]
        distances = cdist(self._embeddings[sample_indices], self._embeddings, "cityblock")
        distances[families[sample_indices, None] == families] = np.inf
        return float(np.quantile(distances.min(axis=1), NOVELTY_QUANTILE, method="higher"))
