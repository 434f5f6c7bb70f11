"""Racing: eliminate the algorithms that are clearly behind after a problem's first folds."""

from collections.abc import Callable, Iterable, Mapping
from itertools import compress
from typing import Any

import numpy as np

from ...common.metrics import METRICS_BY_TASK
from ...common.types import FloatArray

MIN_FOLDS_BEFORE_ELIMINATION = 3
# Three folds say little about a rare class, so a gap's error includes this many of its rows.
RARE_CLASS_ERROR_ROWS = 2
# A metric without a confusion matrix has no such term, and multiplies
# the standard error by this factor instead.
REGRESSION_ERROR_FACTOR = 1.5
# A gap that eliminates an algorithm is partly noise. On the builtin runs, this fraction persists.
PERSISTENT_GAP_FRACTION = 0.8
_MIN_GAP = 1e-6

# By algorithm index: the score statistics of its folds, stacked on the first axis.
FoldStatistics = Mapping[int, FloatArray]
MetricFunction = Callable[[Any], FloatArray]


def find_dominated_algorithms(
    statistics: FoldStatistics, metric: MetricFunction, fold_count: int, tie_margin: float = 0
) -> set[int]:
    """Return the algorithms that trail the leader by more than the other folds may change.

    `fold_count` is the problem's total. The standard error of a gap comes from a paired jackknife
    over folds, because a pooled score is not a mean of the folds' scores.
    """
    if not statistics:
        return set()
    first_folds = np.array([stack[:MIN_FOLDS_BEFORE_ELIMINATION] for stack in statistics.values()])
    pooled = first_folds.sum(axis=1)
    scores, jackknife_scores = metric(pooled), metric(pooled[:, None] - first_folds)
    leader = scores.argmax()
    jackknife_gaps = jackknife_scores[leader] - jackknife_scores
    variance = (MIN_FOLDS_BEFORE_ELIMINATION - 1) * jackknife_gaps.var(axis=1)
    if metric in METRICS_BY_TASK["classification"].values():
        variance += (RARE_CLASS_ERROR_ROWS * _compute_rare_row_effect(pooled[leader], metric)) ** 2
    else:
        variance *= REGRESSION_ERROR_FACTOR**2
    standard_error = np.sqrt(variance * (1 - MIN_FOLDS_BEFORE_ELIMINATION / fold_count))
    is_dominated = scores[leader] - scores > standard_error + tie_margin + 1e-12
    return set(compress(statistics, is_dominated))


def _compute_rare_row_effect(confusion: FloatArray, metric: MetricFunction) -> float:
    """Return the score difference between a correct and a wrong extra row of the rarest class."""
    rarest_class = confusion.sum(axis=1).argmin()
    with_correct_row, with_wrong_row = confusion.copy(), confusion.copy()
    with_correct_row[rarest_class, rarest_class] += 1
    with_wrong_row[rarest_class, rarest_class - 1] += 1
    return float(metric(with_correct_row) - metric(with_wrong_row))


def estimate_dropped_scores(
    statistics: FoldStatistics, dropped_algorithms: Iterable[int], metric: MetricFunction
) -> dict[int, float]:
    """Return for each the leader's final score minus the persistent part of the early gap to it.

    The leader is the best on the first folds among the algorithms that ran all folds. A score on
    the first folds alone would be too high wherever those folds are easy.
    """
    early_sums = [stack[:MIN_FOLDS_BEFORE_ELIMINATION].sum(axis=0) for stack in statistics.values()]
    early_scores = dict(zip(statistics, metric(np.array(early_sums)).tolist(), strict=True))
    max_fold_count = max(map(len, statistics.values()))
    finishers = (index for index, stack in statistics.items() if len(stack) == max_fold_count)
    leader = max(finishers, key=early_scores.__getitem__)
    final_score, estimates = float(metric(statistics[leader].sum(axis=0))), {}
    for algorithm in dropped_algorithms:
        early_gap = early_scores[leader] - early_scores[algorithm]
        estimate = final_score - max(PERSISTENT_GAP_FRACTION * early_gap, _MIN_GAP)
        is_nonnegative = early_scores[algorithm] >= 0 and final_score > 0
        estimates[algorithm] = max(estimate, 0) if is_nonnegative else estimate
    return estimates
