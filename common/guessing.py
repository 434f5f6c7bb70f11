"""The score of guessing without the attributes, and how far chance alone can exceed it."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

lazy from scipy.special import stdtrit

from .metrics import compute_majority_score, get_base_metric

# The name of the winner where no algorithm is clearly better than guessing.
NO_WINNER = "(none)"
# The probability that the best of several algorithms exceeds the margin on random labels.
SIGNIFICANCE_LEVEL = 0.05
# Folds share training rows, which makes a cross-validated score vary more than one on a test set.
_VARIANCE_INFLATION = 1.5
# The normal approximation fails on few rows, where even a perfect score would not suffice. So the
# margin is at most this fraction of the distance from guessing to a perfect score.
_MAX_MARGIN_FRACTION = 0.75


def compute_guessing_score(score_name: str, class_counts: Sequence[int]) -> float:
    """Return the expected score of predictions that ignore the attributes; NaN for a custom metric.

    For macro F1 these are drawn with the class frequencies, which beats the majority class.
    """
    if get_base_metric(score_name) == "macro_f1" and class_counts:
        return 1 / len(class_counts)
    return compute_majority_score(score_name, class_counts)


def compute_critical_value(algorithm_count: int, degrees_of_freedom: int | None = None) -> float:
    """Return the standard errors by which the best of `algorithm_count` scores must lead.

    `degrees_of_freedom` is that of an estimated standard error; None treats it as exact.
    """
    probability = 1 - SIGNIFICANCE_LEVEL / algorithm_count
    if degrees_of_freedom:
        return float(stdtrit(degrees_of_freedom, probability))
    return NormalDist().inv_cdf(probability)


def compute_guessing_margin(
    score_name: str,
    class_counts: Sequence[int],
    row_count: int,
    tested_fraction: float,
    algorithm_count: int,
) -> float:
    """Return by how much the best score must exceed guessing to be unlikely on random labels.

    `score_name` is builtin. The scores are from `tested_fraction` of `row_count` independent rows.
    """
    metric, class_count = get_base_metric(score_name), len(class_counts)
    guessing_score = compute_guessing_score(score_name, class_counts)
    factor = compute_critical_value(algorithm_count) ** 2 * _VARIANCE_INFLATION / tested_fraction
    if metric == "log_loss" or not class_count:
        # A gain in likelihood by chance shrinks with the row count, not with its square root.
        margin = factor / row_count
    elif metric == "accuracy":
        margin = math.sqrt(factor * guessing_score * (1 - guessing_score) / row_count)
    elif metric == "auc":
        # The classes' AUCs are dependent: with two classes they are equal.
        variance = fmean(1 / max(n, 1) + 1 / max(row_count - n, 1) for n in class_counts) / 12
        margin = math.sqrt(factor * variance / max(class_count - 1, 1))
    else:
        variance = fmean(guessing_score * (1 - guessing_score) / max(n, 1) for n in class_counts)
        margin = math.sqrt(factor * variance / class_count)
    perfect_score = 0 if metric == "log_loss" else 1
    return min(margin, _MAX_MARGIN_FRACTION * (perfect_score - guessing_score))
