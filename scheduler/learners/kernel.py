"""The kernel and the label noise model, shared by the default learner and the default strategy.

Variances are relative to the variance of an algorithm's regret between problems.
"""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist, pdist

from ...common.types import FloatArray, IntArray
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from .scaling import fit_scaler

# The variances of the kernel's three terms.
CONSTANT_VARIANCE = 2.0  # an algorithm's offset on all problems
LINEAR_VARIANCE = 0.4  # its regret correlates with that of similar landmarkers
LAPLACE_VARIANCE = 1.0  # its regret is similar on problems with similar meta-features

DATASET_NOISE_VARIANCE = 0.2
# A datasetoid is less representative of users' data, and its landmarkers are noisier.
DATASETOID_NOISE_VARIANCE = 2.0
# A score measured on this many test rows has a sampling variance of 1.
UNIT_NOISE_ROW_COUNT = 50.0

# A landmarker has two meta-features: accuracy or R² under its own name, and a secondary score
# under its name plus one of these suffixes.
_SECONDARY_SCORE_SUFFIXES = (".balanced", ".absolute")
# The length scale is estimated from at most this many problems.
_LENGTH_SCALE_SAMPLE_SIZE = 300


class KernelInputs(NamedTuple):
    """Problems in the kernel's feature space, one per row."""

    ranks: FloatArray  # for the Laplace term: meta-feature ranks divided by the length scale
    landmarker_regrets: FloatArray  # for the linear term: standardized square roots of regrets

    def take(self, problems: IntArray) -> KernelInputs:
        """Return the rows of `problems`."""
        return KernelInputs(self.ranks[problems], self.landmarker_regrets[problems])


class KernelFeatureMap:
    """Maps meta-features to the inputs of the kernel.

    The kernel is linear in the landmarkers' regrets, plus a Laplace kernel on ranked meta-features.
    The Laplace kernel is the limit of a forest of random trees. Scales are fitted on the
    meta-features of `catalogue`, never on scores.
    """

    def __init__(self, catalogue: Catalogue, config: LearningConfig) -> None:
        self._landmarker_names, self._other_names = _split_feature_names(
            config.select_feature_names(catalogue), config.metric
        )
        features, root_regrets = self._derive_features(catalogue)
        self._rank_features = fit_scaler(features)
        with warnings.catch_warnings(action="ignore"):  # all NaN until a problem is described
            self._regret_mean = np.nanmean(root_regrets, axis=0)
            self._regret_scale = np.sqrt(np.nansum(np.nanvar(root_regrets, axis=0))) or 1.0
        ranks = self._rank_features(features[:: len(features) // _LENGTH_SCALE_SAMPLE_SIZE + 1])
        mean_distance = pdist(ranks, "cityblock").mean() if len(ranks) > 1 else 0
        self._length_scale = mean_distance or 1.0

    def embed_problems(self, catalogue: Catalogue) -> KernelInputs:
        """Compute the kernel inputs of the problems in `catalogue`."""
        features, root_regrets = self._derive_features(catalogue)
        return KernelInputs(
            ranks=self._rank_features(features) / self._length_scale,
            landmarker_regrets=np.nan_to_num(
                (root_regrets - self._regret_mean) / self._regret_scale
            ),
        )

    def _derive_features(self, catalogue: Catalogue) -> tuple[FloatArray, FloatArray]:
        """Return the features to rank, and the square roots of the landmarkers' regrets.

        Landmarker scores are centered per problem, because their differences are more informative
        than their level.
        """
        other_features = catalogue.get_features(self._other_names)
        scores = catalogue.get_features(self._landmarker_names)
        if not self._landmarker_names:
            return other_features, scores
        best_scores = scores.max(axis=1, keepdims=True)
        centered_scores = scores - scores.mean(axis=1, keepdims=True)
        features = np.hstack([other_features, centered_scores, best_scores])
        return features, np.sqrt(best_scores - scores + 0.005)


def _split_feature_names(names: list[str], metric: str) -> tuple[list[str], list[str]]:
    """Return the landmarker scores that correspond to `metric`, and the non-landmarker names."""
    secondary_suffix = next(
        (
            suffix
            for suffix in _SECONDARY_SCORE_SUFFIXES
            if any(name.endswith(suffix) for name in names)
        ),
        _SECONDARY_SCORE_SUFFIXES[0],
    )
    landmarkers = [name for name in names if name + secondary_suffix in names]
    other_names = [name for name in names if name.removesuffix(secondary_suffix) not in landmarkers]
    metric_suffix = "" if metric in ("accuracy", "r2") else secondary_suffix
    return [name + metric_suffix for name in landmarkers], other_names


def compute_covariance(a: KernelInputs, b: KernelInputs) -> FloatArray:
    """Compute the kernel matrix, with a row per problem of `a` and a column per problem of `b`."""
    covariance: FloatArray = cdist(a.ranks, b.ranks, "cityblock")
    np.exp(-covariance, out=covariance)
    covariance *= LAPLACE_VARIANCE
    covariance += a.landmarker_regrets @ (LINEAR_VARIANCE * b.landmarker_regrets.T)
    covariance += CONSTANT_VARIANCE
    return covariance


def compute_prior_variance(inputs: KernelInputs) -> FloatArray:
    """Compute the diagonal of `compute_covariance(inputs, inputs)`."""
    squared_norms = (inputs.landmarker_regrets**2).sum(axis=1)
    return np.asarray(CONSTANT_VARIANCE + LAPLACE_VARIANCE + LINEAR_VARIANCE * squared_norms)


def compute_noise_variance(
    catalogue: Catalogue, problems: IntArray, fold_counts: IntArray
) -> FloatArray:
    """Compute the noise variance of the labels of `problems` on their first `fold_counts` folds."""
    untested_to_tested_ratio = catalogue.fold_counts[problems] / fold_counts - 1
    row_counts = np.maximum(catalogue.rows[problems], 1)
    base_variance = np.where(
        catalogue.is_datasetoid[problems], DATASETOID_NOISE_VARIANCE, DATASET_NOISE_VARIANCE
    )
    return np.asarray(base_variance + untested_to_tested_ratio * UNIT_NOISE_ROW_COUNT / row_counts)
