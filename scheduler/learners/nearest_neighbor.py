"""The 1-NN meta-learner of Prudêncio, Soares and Ludermir (2011)."""

import numpy as np
from scipy.spatial.distance import cdist

from ...common.regret import compute_regrets
from ...common.types import FloatArray
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from .scaling import fit_scaler


class NearestNeighbor:
    """Assigns each query the regrets of the nearest labeled problem, by Euclidean distance."""

    def __init__(self, catalogue: Catalogue, config: LearningConfig, queries: Catalogue) -> None:
        feature_names = config.select_feature_names(catalogue)
        features = catalogue.get_features(feature_names)
        scale_features = fit_scaler(features, config.scaling)
        self._distances = cdist(
            scale_features(queries.get_features(feature_names)), scale_features(features)
        )

    def predict(self, pool: Pool) -> FloatArray:
        """Predict the regret per query and algorithm."""
        labeled_problems = pool.get_labeled_problems()
        if not len(labeled_problems):
            return np.zeros((len(self._distances), pool.config.algorithm_count))
        neighbors = labeled_problems[self._distances[:, labeled_problems].argmin(axis=1)]
        regrets = compute_regrets(pool.scores[neighbors], pool.catalogue.baseline_scores[neighbors])
        # The maximum regret keeps an algorithm with no score there from being recommended.
        regrets[np.isnan(regrets)] = 1
        return regrets
