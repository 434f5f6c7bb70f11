"""Uncertainty sampling for a 1-NN meta-learner, with roulette-wheel selection.

Prudêncio, Soares and Ludermir (2011), Combining Meta-learning and Active Selection of
Datasetoids for Algorithm Selection, equations 1 and 2.
"""

import numpy as np

from ...common.regret import find_best_algorithm
from ...common.types import FloatArray
from ..learners.scaling import fit_scaler
from ..metadata.pool import Pool

# Added to every distance, so that a problem that coincides with labeled problems of two classes
# has the maximum uncertainty instead of 0/0.
_DISTANCE_EPSILON = 1e-12


class UncertaintySampling:
    """Chooses a problem with probability proportional to its uncertainty.

    A labeled problem's class is its best algorithm, or a tie. The uncertainty is the distance to
    the nearest labeled problem, divided by the sum of the distances to the nearest of each class.
    A class with no labeled problem is omitted from the sum, so the choice is uniform until two
    classes have one.
    """

    def __init__(self, pool: Pool) -> None:
        catalogue = pool.catalogue
        features = catalogue.get_features(pool.config.select_feature_names(catalogue))
        is_usable = catalogue.is_described & ~pool.is_excluded
        reference_features = features[is_usable] if is_usable.any() else features
        scale_features = fit_scaler(reference_features, pool.config.scaling)
        self._pool = pool
        self._features = np.ascontiguousarray(scale_features(features).T)  # a column per problem
        self._distances_by_class: dict[int, FloatArray] = {}
        self._min_distances = np.full(len(catalogue), np.inf)
        self._distance_sums = np.zeros(len(catalogue))
        self._processed_result_count = 0

    def choose(self, rng: np.random.Generator) -> int | None:
        cumulative_weights = self.compute_weights().cumsum()
        total_weight = cumulative_weights[-1]
        if not total_weight > 0:
            return None
        return int(cumulative_weights.searchsorted(rng.random() * total_weight, "right"))

    def compute_weights(self) -> FloatArray:
        """Compute each problem's uncertainty, or 0 if it is unavailable or not described."""
        pool = self._pool
        for problem in pool.completed_problems[self._processed_result_count :]:
            if pool.catalogue.is_described[problem] and not pool.is_excluded[problem]:
                self._update_distances(problem)
        self._processed_result_count = len(pool.completed_problems)
        is_candidate = pool.available & pool.catalogue.is_described
        uncertainty = self._min_distances / self._distance_sums if self._distances_by_class else 1.0
        return np.asarray(is_candidate * uncertainty)

    def _update_distances(self, labeled_problem: int) -> None:
        pool = self._pool
        label = find_best_algorithm(pool.scores[labeled_problem].tolist(), pool.config.tie_margin)
        if label < 0:  # no algorithm has a score
            return
        offsets = self._features - self._features[:, labeled_problem, None]
        distances = np.sqrt(np.einsum("ij,ij->j", offsets, offsets)) + _DISTANCE_EPSILON
        np.minimum(self._min_distances, distances, out=self._min_distances)
        class_distances = self._distances_by_class.get(label, distances)
        self._distances_by_class[label] = np.minimum(class_distances, distances)
        first_distances, *other_distances = self._distances_by_class.values()
        self._distance_sums = sum(other_distances, first_distances)
