"""The builtin metrics, and the names under which their scores are stored.

Those in `METRICS` take score statistics: confusion matrices, or error sums in regression. They
accept the statistics of one run, or a stack of them along the leading axes. AUC and log loss take
a run's class scores.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .config.settings import DecisionRule, Task
from .types import FloatArray, IntArray

_EPSILON = float(np.finfo(np.float64).eps)


def compute_confusion_matrix(actual: IntArray, predicted: IntArray, class_count: int) -> IntArray:
    """Count each pair of class indices, with a row per actual and a column per predicted class."""
    pair_counts = np.bincount(actual * class_count + predicted, minlength=class_count**2)
    return pair_counts.reshape(class_count, class_count)


def compute_accuracy(confusion: IntArray) -> FloatArray:
    """Return the fraction of correct predictions."""
    return np.asarray(_get_true_positives(confusion).sum(axis=-1) / confusion.sum(axis=(-2, -1)))


def compute_balanced_accuracy(confusion: IntArray) -> FloatArray:
    """Return the mean recall of the classes that occur."""
    return _compute_mean_ratio(_get_true_positives(confusion), confusion.sum(axis=-1))


def compute_macro_f1(confusion: IntArray) -> FloatArray:
    """Return the mean F1 score of the classes that occur or are predicted."""
    denominators = confusion.sum(axis=-1) + confusion.sum(axis=-2)
    return _compute_mean_ratio(2 * _get_true_positives(confusion), denominators)


def _get_true_positives(confusion: IntArray) -> IntArray:
    return confusion.diagonal(axis1=-2, axis2=-1)


def _compute_mean_ratio(numerators: IntArray, denominators: IntArray) -> FloatArray:
    """Return the mean of the per-class ratios whose denominator is not 0."""
    ratios = numerators / np.maximum(denominators, 1)
    return np.asarray(ratios.sum(axis=-1) / (denominators > 0).sum(axis=-1))


def compute_error_sums(
    actual: FloatArray, predicted: FloatArray, train_median: float, center: float
) -> FloatArray:
    """Return the score statistics of a regression run.

    Parameters
    ----------
    actual, predicted : numpy.ndarray
        The target values of the test rows, and their predictions.
    train_median : float
        The baseline prediction of `compute_mae_skill`.
    center : float
        Subtracted from `actual` to keep the sums small. It must be equal for all pooled folds.

    Returns
    -------
    numpy.ndarray of shape (1, 6)
        The row count, then the sums of the centered targets, their squares, the squared errors,
        the absolute errors and the baseline's absolute errors.
    """
    errors, centered = predicted - actual, actual - center
    baseline_errors = abs(actual - train_median)
    terms = np.ones(len(actual)), centered, centered**2, errors**2, abs(errors), baseline_errors
    return np.asarray(np.sum(terms, axis=1)[None])


def compute_r2(error_sums: FloatArray) -> FloatArray:
    """Return the coefficient of determination."""
    row_count, target_sum, square_sum, squared_error = np.moveaxis(error_sums[..., 0, :4], -1, 0)
    total_variation = square_sum - target_sum**2 / row_count
    # A constant target leaves only rounding error, which must count as 0.
    baseline_error = np.where(total_variation > 1e-12 * square_sum, total_variation, 0)
    return _compute_skill_score(squared_error, baseline_error)


def compute_mae_skill(error_sums: FloatArray) -> FloatArray:
    """Return the relative reduction in absolute error, compared with the training median."""
    return _compute_skill_score(error_sums[..., 0, 4], error_sums[..., 0, 5])


def _compute_skill_score(error: FloatArray, baseline_error: FloatArray) -> FloatArray:
    """Return `1 - error / baseline_error`. With an exact baseline, return 1 if exact, else 0."""
    is_defined = baseline_error > 0
    return np.where(is_defined, 1 - error / np.where(is_defined, baseline_error, 1), error == 0)


def compute_macro_auc(actual: IntArray, scores: FloatArray) -> float | None:
    """Return the one-vs-rest AUC, averaged over the classes that occur in `actual`.

    `scores` has one column per class. Return None if only one class occurs or a score is NaN.
    """
    classes = np.bincount(actual).nonzero()[0]
    if len(classes) < 2 or np.isnan(scores).any():
        return None
    if scores.shape[1] == 2:
        # Use only the second column: the first is 1 - p, which rounds small differences away.
        classes = classes[1:]
    total = 0.0
    for index in classes.tolist():
        column, is_positive = scores[:, index], actual == index
        positives, negatives = column[is_positive], column[~is_positive]
        negatives.sort()
        doubled_wins = negatives.searchsorted(positives) + negatives.searchsorted(
            positives, "right"
        )
        total += int(doubled_wins.sum()) / (2 * len(positives) * len(negatives))
    return total / len(classes)


def compute_log_loss(actual: IntArray, probabilities: FloatArray) -> float | None:
    """Return the log loss, clipped as in scikit-learn, or None if a probability is NaN."""
    likelihoods = probabilities[np.arange(len(actual)), actual].clip(_EPSILON, 1 - _EPSILON)
    loss = -float(np.log(likelihoods).sum()) / len(actual)
    return None if math.isnan(loss) else loss


# Sum the statistics of the folds before applying a metric: the mean of per-fold scores is biased
# when a class is rare. The keys are public metric names.
METRICS_BY_TASK: dict[Task, dict[str, Callable[[Any], FloatArray]]] = {
    "classification": {
        "accuracy": compute_accuracy,
        "balanced_accuracy": compute_balanced_accuracy,
        "macro_f1": compute_macro_f1,
    },
    "regression": {"r2": compute_r2, "mae_skill": compute_mae_skill},
}
METRICS = METRICS_BY_TASK["classification"] | METRICS_BY_TASK["regression"]
DEFAULT_METRIC_BY_TASK = {"classification": "balanced_accuracy", "regression": "r2"}
# The classification metrics that need probabilities or decision values.
CLASS_SCORE_METRICS = ("auc", "log_loss")
# Stored and exported as losses, and negated wherever scores are compared.
LOSS_METRICS = ("log_loss",)
# The metrics for which the tuned decision rule chooses classes.
TUNED_METRICS = ("balanced_accuracy", "macro_f1")


def get_score_name(metric: str, decision_rule: DecisionRule) -> str:
    """Return the name of the score that ranks by `metric` under `decision_rule`."""
    return f"tuned_{metric}" if decision_rule == "tuned" and metric in TUNED_METRICS else metric


def get_tuned_accuracy_name(metric: str) -> str:
    """Return the name of the plain accuracy of the classes that were chosen for `metric`."""
    return f"accuracy_tuned_for_{metric}"


# By score name: the metric for which the classes are chosen, and the metric that scores them.
TUNED_SCORES = {get_score_name(name, "tuned"): (name, name) for name in TUNED_METRICS} | {
    get_tuned_accuracy_name(name): (name, "accuracy") for name in TUNED_METRICS
}
BUILTIN_SCORES = (*METRICS, *CLASS_SCORE_METRICS, *TUNED_SCORES)


def get_base_metric(score_name: str) -> str:
    """Return the metric that a score is measured in, whatever its decision rule."""
    return TUNED_SCORES[score_name][1] if score_name in TUNED_SCORES else score_name


def orient_score(score_name: str, value: float | None) -> float | None:
    """Convert a stored value to a score for which higher is better, or back."""
    return -value if value is not None and score_name in LOSS_METRICS else value


def get_custom_metric_name(path: str) -> str:
    """Return the metric name for the function at the import path `path`.

    As in scikit-learn, a loss is negated and gets the prefix `neg_`, so higher is always better.
    """
    name = path.rpartition(".")[2]
    return f"neg_{name}" if name.endswith(("loss", "error", "deviance")) else name


def format_undefined_message(metric: str, reason: str = "") -> str:
    """Return the line of a run's message that says why a custom metric has no value."""
    return f"metric {metric} is undefined: {' '.join(reason.splitlines())}"


def compute_majority_score(score_name: str, class_counts: Sequence[int]) -> float:
    """Return the score of always predicting the majority class, or the class frequencies.

    In regression, where `class_counts` is empty, return the constant baseline's score of 0. For a
    custom metric, return NaN.
    """
    if score_name not in BUILTIN_SCORES:
        return math.nan
    if not class_counts:
        return 0.0
    if score_name == "log_loss":
        frequencies = [count / sum(class_counts) for count in class_counts if count]
        return sum(frequency * math.log(frequency) for frequency in frequencies)
    majority_fraction, class_count = max(class_counts) / sum(class_counts), len(class_counts)
    return {
        "accuracy": majority_fraction,
        "balanced_accuracy": 1 / class_count,
        "macro_f1": 2 * majority_fraction / (1 + majority_fraction) / class_count,
        "auc": 0.5,
    }[get_base_metric(score_name)]
