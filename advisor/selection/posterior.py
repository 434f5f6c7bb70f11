"""The posterior of each model's score on the pool, given a few labels. No I/O.

The label model gives each unlabeled row a class distribution, and so each model its expected
counts and its score. The score is linearized in the unknown labels, which makes its posterior
normal, with variance from the labels themselves and from the label model's coefficients.
"""

from functools import cache, cached_property

import numpy as np

from ...common.types import FloatArray, IntArray
from .label_model import LabelPosterior, factor_covariances
from .metrics import ClassCounts, Metric

DRAW_COUNT = 1000
# The information gain considers only this many models, those most likely to be the best.
MAX_TOP_MODELS = 12
# The label model is an approximation, and labeling stops at the first confident moment. Without
# this factor on the standard deviations, the stated confidence is too high on some pools.
SD_INFLATION = 1.6
# Rows are chosen to separate the models that could be the best at this multiple of the standard
# deviations, so that a model that started badly is still tested.
EXPLORATION_SD_FACTOR = 2
# Retrained models differ slightly from those that were scored. This adds the variance of a
# sample of this many rows.
DRIFT_SAMPLE_SIZE = 500


def compute_expected_counts(
    labels: LabelPosterior, votes: IntArray, row_counts: FloatArray, class_count: int
) -> ClassCounts:
    """Return the expected counts of `votes`, by entry and model, on `row_counts` rows per entry."""
    hits = labels.compute_hit_probabilities(votes)
    return ClassCounts.from_hits(
        votes, hits, row_counts, labels.count_classes(row_counts, class_count)
    )


class ScorePosterior:
    """A normal approximation of the joint posterior of the models' scores.

    Parameters
    ----------
    metric
        The metric, for the classes of `labels`.
    labels
        The class distribution of each entry of the unlabeled pool.
    votes
        The predicted classes, by entry and model.
    row_counts
        Number of unlabeled rows that each entry represents.
    counts
        The observed counts of the labeled rows plus the expected counts of the unlabeled ones.
    is_retrained
        Whether the models change as labels arrive.
    """

    def __init__(
        self,
        metric: Metric,
        labels: LabelPosterior,
        votes: IntArray,
        row_counts: FloatArray,
        counts: ClassCounts,
        *,
        is_retrained: bool,
    ) -> None:
        self._labels, self.counts = labels, counts
        self.scores = metric.compute_scores(counts)
        classes, probabilities = labels.pool_rows.classes, labels.probabilities
        hit_gradients, class_gradients = (
            # The mean is for class -1.
            np.vstack([gradients, gradients.mean(axis=0)]).astype(np.float32).take(classes, axis=0)
            for gradients in metric.compute_gradients(counts)
        )
        # The change in each model's score if a row is in a group, by entry, group and model.
        gains = (votes[:, None] == classes[..., None]) * hit_gradients + class_gradients
        gain_factors = factor_covariances(gains, probabilities)
        self._gains = gain_factors.reshape(-1, gains.shape[2])
        features = labels.pool_rows.features
        self._features = factor_covariances(features, probabilities).reshape(len(self._gains), -1)
        weighted_gains = self._gains.T * row_counts.astype(np.float32).repeat(gain_factors.shape[1])
        # The derivative of the scores by the label model's coefficients.
        self._jacobian = (weighted_gains @ self._features).astype(float)
        label_variance_factor = 1 + is_retrained * counts.actual.sum() / DRIFT_SAMPLE_SIZE
        self._covariance = (
            label_variance_factor * (weighted_gains @ self._gains).astype(float)
            + self._jacobian @ labels.covariance @ self._jacobian.T
        )
        # The covariance is singular if two models agree on every row.
        self._covariance += (1e-16 + 1e-5 * self._covariance.trace()) * np.eye(len(self.scores))

    @cached_property
    def _deviations(self) -> FloatArray:
        """Draws of the scores minus their means, by draw and model."""
        factor = np.linalg.cholesky(self._covariance).astype(np.float32)
        deviations = _draw_standard_normals(len(self.scores)) @ factor.T
        return np.vstack([deviations, -deviations])

    def compute_probability_within(self, margin: float) -> FloatArray:
        """Return each model's probability of being within `margin` of the best score."""
        draws = self.scores + SD_INFLATION * self._deviations
        return np.asarray((draws >= draws.max(axis=1, keepdims=True) - margin - 1e-6).mean(axis=0))

    def compute_information_gain(self) -> FloatArray:
        """Return, for each pool entry, how informative its label is about the best model.

        The measure is a chi-square approximation of the mutual information.
        """
        winners = (self.scores + self._deviations).argmax(axis=1)
        win_counts = np.bincount(winners)
        top_models = np.argsort(-win_counts)[: min(MAX_TOP_MODELS, np.count_nonzero(win_counts))]
        is_winner = winners == top_models[:, None]
        shifts = is_winner @ self._deviations.astype(float) / np.sqrt(win_counts[top_models, None])
        return self._compute_update_variances(np.linalg.solve(self._covariance, shifts.T))

    def compute_score_separation(self) -> FloatArray:
        """Return, for each pool entry, how far its label should move the likely winners apart.

        The measure is the expected variance of the updates of the models' scores, with each model
        weighted by its probability of being the best.
        """
        model_count = len(self.scores)
        winners = (self.scores + EXPLORATION_SD_FACTOR * self._deviations).argmax(axis=1)
        # The small term ranks the rows even when one model wins every draw.
        win_counts = np.bincount(winners, minlength=model_count) + 0.01 / model_count
        weights = win_counts / win_counts.sum()
        contrasts = (np.eye(model_count) - weights[:, None]) * np.sqrt(weights)
        return self._compute_update_variances(contrasts)

    def _compute_update_variances(self, contrasts: np.ndarray) -> FloatArray:
        """Return the total variance that each entry's label induces in `scores @ contrasts`."""
        entry_count = len(self._labels.probabilities)
        coefficient_updates = self._features @ self._labels.covariance.astype(np.float32)
        leverages = np.einsum(
            "ei,ei->e",
            coefficient_updates.reshape(entry_count, -1),
            self._features.reshape(entry_count, -1),
        )
        updates = coefficient_updates @ (self._jacobian.T @ contrasts).astype(np.float32)
        updates /= (1 + leverages).repeat(len(updates) // entry_count)[:, None]
        updates += self._gains @ contrasts.astype(np.float32)
        return np.asarray(np.square(updates).reshape(entry_count, -1).sum(axis=1), float)


@cache
def _draw_standard_normals(model_count: int) -> np.ndarray:
    """Return half of the draws, with a fixed seed, so that equal labels give equal standings."""
    return np.random.default_rng(0).standard_normal((DRAW_COUNT // 2, model_count), np.float32)
