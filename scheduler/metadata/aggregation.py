"""Pool the results of folds into scores. Live campaigns, merges and replays all use this."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...common.config.settings import Task
from ...common.messaging.status import FAILED_STATUSES, SCORED_STATUSES, RunStatus
from ...common.metrics import (
    BUILTIN_SCORES,
    CLASS_SCORE_METRICS,
    METRICS,
    METRICS_BY_TASK,
    TUNED_SCORES,
    get_base_metric,
)
from ...common.types import FloatArray
from .racing import MetricFunction, estimate_dropped_scores

_SCORE_NAMES_BY_TASK = {
    "classification": (*METRICS_BY_TASK["classification"], *CLASS_SCORE_METRICS, *TUNED_SCORES),
    "regression": (*METRICS_BY_TASK["regression"],),
}


class FoldResult(NamedTuple):
    """The part of a run that pooling needs. Seconds are scaled to the campaign's first machine."""

    status: RunStatus
    cpu_seconds: float = 0.0
    fit_seconds: float | None = None
    score_statistics: Any = None  # a confusion matrix or error sums, as an array or nested lists
    auc: float | None = None
    custom_metrics: Mapping[str, float] = {}
    tuned_statistics: Mapping[str, Any] = {}  # by metric: the confusion matrix under its rule
    log_loss: float | None = None
    predict_seconds: float | None = None
    has_predictions: bool = False


class PooledScore(NamedTuple):
    """One algorithm's result on one problem. `scores` has the defined ones; higher is better."""

    status: RunStatus
    fold_count: int  # of successful runs
    cpu_seconds: float
    fit_seconds: float | None = None
    scores: Mapping[str, float] = {}
    predict_seconds: float | None = None


# One problem's results, by algorithm index and then by fold.
ProblemResults = dict[int, dict[int, FoldResult]]


def pool_problem_results(results: ProblemResults, task: Task) -> dict[int, PooledScore]:
    """Return the pooled score of each algorithm that has a result for every fold.

    After a merge or a suspension some algorithms have fewer folds. They get no score, so that all
    scores of a problem come from the same folds.
    """
    fold_count = max(map(len, results.values()), default=0)
    pooled = {
        algorithm: _pool_folds(sort_by_fold(results[algorithm]), task)
        for algorithm in sorted(results)
        if len(results[algorithm]) == fold_count > 0
    }
    dropped = [index for index, score in pooled.items() if score.status == RunStatus.DROPPED]
    for name in _SCORE_NAMES_BY_TASK[task] if dropped else ():
        statistics, metric = stack_fold_statistics(results, name), get_statistics_metric(name)
        # An estimate is relative to an algorithm that has this score on all folds.
        if any(len(stack) == fold_count for stack in statistics.values()):
            estimates = estimate_dropped_scores(statistics, statistics.keys() & dropped, metric)
            for algorithm, estimate in estimates.items():
                scores = {**pooled[algorithm].scores, name: estimate}
                pooled[algorithm] = pooled[algorithm]._replace(scores=scores)
    return pooled


def _pool_folds(folds: Sequence[FoldResult], task: Task) -> PooledScore:
    """Pool one algorithm's folds. One failed fold leaves it without scores."""
    statuses = [fold.status for fold in folds]
    success_count = statuses.count(RunStatus.OK)
    cpu_seconds = sum(fold.cpu_seconds for fold in folds)
    if failure := next((status for status in statuses if status in FAILED_STATUSES), None):
        return PooledScore(failure, success_count, cpu_seconds)
    pooled = PooledScore(
        RunStatus.DROPPED,
        success_count,
        cpu_seconds,
        fit_seconds=_average_defined(fold.fit_seconds for fold in folds),
        predict_seconds=_average_defined(fold.predict_seconds for fold in folds),
    )
    if RunStatus.DROPPED in statuses:
        return pooled
    custom_names = sorted({name for fold in folds for name in fold.custom_metrics})
    scores = score_first_folds(folds, [*_SCORE_NAMES_BY_TASK[task], *custom_names], [len(folds)])
    values = {name: score.item() for name, score in scores.items()}
    defined_scores = {name: value for name, value in values.items() if not math.isnan(value)}
    return pooled._replace(status=RunStatus.OK, scores=defined_scores)


def score_first_folds(
    folds: Sequence[FoldResult], score_names: Collection[str], fold_counts: Sequence[int]
) -> dict[str, FloatArray]:
    """Return, for each name, the pooled score of the first n folds for each n in `fold_counts`.

    All `folds` must be successful. A builtin metric is computed from the sum of the folds'
    statistics, because a mean of fold scores is wrong for rare classes, and is NaN if a fold lacks
    them. AUC and a custom metric are the mean over the folds that define them, or else NaN.
    """
    scores, sums_by_source = {}, {}
    for name in score_names:
        if name == "auc" or name not in BUILTIN_SCORES:
            values = [
                fold.auc if name == "auc" else fold.custom_metrics.get(name) for fold in folds
            ]
            scores[name] = np.array([_average_defined(values[:n]) for n in fold_counts], float)
            continue
        # Several scores come from the same statistics.
        source = None if name in METRICS else TUNED_SCORES.get(name, [name])[0]
        if source not in sums_by_source:
            stack = _stack_statistics(folds, name)
            sums_by_source[source] = (
                None if stack is None else stack.cumsum(axis=0)[np.subtract(fold_counts, 1)]
            )
        if (sums := sums_by_source[source]) is None:
            scores[name] = np.full(len(fold_counts), np.nan)
        else:
            scores[name] = get_statistics_metric(name)(sums)
    return scores


def stack_fold_statistics(results: ProblemResults, score_name: str) -> dict[int, FloatArray]:
    """Return the stacked statistics of a builtin score, for each algorithm that has them all."""
    stacks = {}
    for algorithm in sorted(results):
        folds = [f for f in sort_by_fold(results[algorithm]) if f.status != RunStatus.DROPPED]
        is_successful = folds and all(fold.status == RunStatus.OK for fold in folds)
        if is_successful and (stack := _stack_statistics(folds, score_name)) is not None:
            stacks[algorithm] = stack
    return stacks


def get_statistics_metric(score_name: str) -> MetricFunction:
    """Return the function that computes a builtin score from summed fold statistics."""
    return METRICS.get(get_base_metric(score_name), _compute_weighted_mean)


def _compute_weighted_mean(sums: FloatArray) -> FloatArray:
    return sums[..., 0] / sums[..., 1]


def _stack_statistics(folds: Sequence[FoldResult], score_name: str) -> FloatArray | None:
    statistics = []
    for fold in folds:
        statistics.append(_get_statistics(fold, score_name))
        if statistics[-1] is None:
            return None
    return np.array(statistics, np.float64)


def _get_statistics(fold: FoldResult, score_name: str) -> Any:
    """Return what a fold adds to a builtin score. For a mean, that is a sum and its weight."""
    if score_name in TUNED_SCORES:
        return fold.tuned_statistics.get(TUNED_SCORES[score_name][0])
    if score_name == "auc":
        return None if fold.auc is None else (fold.auc, 1)
    if score_name == "log_loss":
        if fold.log_loss is None:
            return None
        row_count = int(np.asarray(fold.score_statistics).sum())
        return -fold.log_loss * row_count, row_count
    return fold.score_statistics


def sort_by_fold(results: Mapping[int, FoldResult]) -> list[FoldResult]:
    """Return one algorithm's results in fold order."""
    return [results[fold] for fold in sorted(results)]


def to_pool_score(status: str, score: float | None) -> float:
    """Encode a score as `Pool.scores` does: -inf for a failure, and NaN if it is undefined."""
    if status not in SCORED_STATUSES:
        return -math.inf
    return math.nan if score is None else score


def _average_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
