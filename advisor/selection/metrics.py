"""The metrics that `select` compares by, as differentiable functions of per-class counts."""

from typing import NamedTuple, Self

import numpy as np

from ...common.errors import InputError
from ...common.types import FloatArray, IntArray

# The keys are the public values of `metric` and `--metric`, besides `f1:CLASS`.
METRIC_TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
}
CLASS_F1_PREFIX = "f1:"


class ClassCounts(NamedTuple):
    """The diagonal and the margins of each model's confusion matrix. They may be expectations."""

    true_positives: FloatArray  # by class and model
    predicted: FloatArray  # by class and model
    actual: FloatArray  # by class

    @classmethod
    def from_labels(cls, votes: IntArray, y: IntArray, class_count: int) -> Self:
        """Count `votes`, the predicted classes by row and model, against the true classes `y`."""
        actual = np.bincount(y, minlength=class_count).astype(float)
        return cls.from_hits(votes, votes == y[:, None], np.ones(len(y)), actual)

    @classmethod
    def from_hits(
        cls, votes: IntArray, hits: np.ndarray, row_weights: FloatArray, actual: FloatArray
    ) -> Self:
        """Count `votes`, each of which is correct with the probability in `hits`."""
        shape = len(actual), votes.shape[1]
        cells = (votes * shape[1] + np.arange(shape[1])).ravel()
        true_positives, predicted = (
            np.bincount(cells, weights.ravel(), shape[0] * shape[1]).reshape(shape).astype(float)
            for weights in (hits * row_weights[:, None], np.repeat(row_weights, shape[1]))
        )
        return cls(true_positives, predicted, actual)

    def add(self, other: ClassCounts, weight: float) -> ClassCounts:
        """Return the sum of these counts and `weight` times `other`."""
        return ClassCounts(*(a + weight * b for a, b in zip(self, other, strict=True)))


class Metric(NamedTuple):
    """A key of `METRIC_TITLES`, or "f1" with the index of its class."""

    kind: str
    positive_class: int | None = None

    def compute_scores(self, counts: ClassCounts) -> FloatArray:
        """Return each model's score."""
        hit_gradients, _ = self.compute_gradients(counts)
        return np.asarray((hit_gradients * counts.true_positives).sum(axis=0))

    def score_votes(self, votes: IntArray, y: IntArray, class_count: int) -> FloatArray:
        """Return the score of each column of `votes` against the true classes `y`."""
        return self.compute_scores(ClassCounts.from_labels(votes, y, class_count))

    def compute_gradients(self, counts: ClassCounts) -> tuple[FloatArray, FloatArray]:
        """Return the derivatives of the scores by `true_positives` and by `actual`.

        Both are by class and model. A mean over classes omits a class that does not occur, and
        counts one with an expected count below 1 in proportion.
        """
        actual = np.broadcast_to(counts.actual[:, None], counts.predicted.shape)
        if self.kind == "accuracy":
            return np.full(actual.shape, 1 / max(counts.actual.sum(), 1)), np.zeros(actual.shape)
        is_recall = self.kind == "balanced_accuracy"
        totals = actual if is_recall else actual + counts.predicted
        if self.positive_class is None:
            class_weights = 1 / np.minimum(totals, 1).sum(axis=0).clip(1)
        else:
            class_weights = np.arange(len(totals))[:, None] == self.positive_class
        hit_gradients = (1 if is_recall else 2) * class_weights / totals.clip(1)
        return hit_gradients, -hit_gradients * counts.true_positives / totals.clip(1)


ACCURACY, BALANCED_ACCURACY = Metric("accuracy"), Metric("balanced_accuracy")


def validate_metric_name(name: str | None) -> None:
    """Raise `InputError` unless `name` is None, a key of `METRIC_TITLES` or `f1:CLASS`."""
    if name is None or (isinstance(name, str) and (name in METRIC_TITLES or get_f1_class(name))):
        return
    raise InputError(
        f"metric must be {', '.join(METRIC_TITLES)}, or {CLASS_F1_PREFIX}CLASS for the F1 of one "
        f"class; got {name!r}"
    )


def get_f1_class(name: str) -> str | None:
    """Return the class in the metric name `f1:CLASS`, or None for any other name."""
    return name.removeprefix(CLASS_F1_PREFIX).strip() if name.startswith(CLASS_F1_PREFIX) else None


def get_metric_title(name: str) -> str:
    """Return the metric `name` as it is written in a sentence."""
    return METRIC_TITLES.get(name) or f"F1 of {get_f1_class(name)!r}"
