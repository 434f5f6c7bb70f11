"""Divide a label into stages, between which racing may eliminate algorithms."""

from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from ...common.config.campaign_settings import CampaignSettings
from ...common.messaging.status import FAILED_STATUSES
from ...common.metrics import TUNED_SCORES
from ..metadata.aggregation import ProblemResults, get_statistics_metric, stack_fold_statistics
from ..metadata.racing import MIN_FOLDS_BEFORE_ELIMINATION, find_dominated_algorithms
from .planner import LabelRequest


class Stage(NamedTuple):
    """Run the first `fold_count` folds, except those of the eliminated algorithms."""

    fold_count: int
    eliminated_algorithms: Set[int] | None  # None keeps the stored eliminations


def iter_stages(
    request: LabelRequest,
    results: ProblemResults,
    settings: CampaignSettings,
    total_fold_count: int,
    tune_results: Callable[[ProblemResults], object],
) -> Iterator[Stage]:
    """Yield a label's stages. The caller adds each stage's runs to `results` before the next.

    `tune_results` gives results the statistics of a decision rule that is fitted on them alone.
    """
    if not request.use_racing or request.fold_count <= MIN_FOLDS_BEFORE_ELIMINATION:
        yield Stage(request.fold_count, set())
        return
    yield Stage(MIN_FOLDS_BEFORE_ELIMINATION, None)
    # A suspended algorithm may lack some of the first folds.
    first_folds = range(MIN_FOLDS_BEFORE_ELIMINATION)
    first_results = {
        algorithm: {fold: folds[fold] for fold in first_folds}
        for algorithm, folds in results.items()
        if all(fold in folds for fold in first_folds)
    }
    if settings.score_name in TUNED_SCORES:
        # A rule that was fitted on the first folds alone stays. The dicts are updated in place.
        tune_results(
            {
                algorithm: folds
                for algorithm, folds in first_results.items()
                if len(results[algorithm]) > len(folds)
                or not all(result.tuned_statistics for result in folds.values())
            }
        )
    statistics = stack_fold_statistics(first_results, settings.score_name)
    metric = get_statistics_metric(settings.score_name)
    tie_margin, compared_algorithms = settings.portfolio.tie_margin or 0, None
    # An algorithm that fails later may be the leader, so each failure repeats the comparison.
    while (candidates := statistics.keys() - _find_failed(results)) != compared_algorithms:
        compared_algorithms = candidates
        compared = {index: statistics[index] for index in sorted(candidates)}
        dominated = find_dominated_algorithms(compared, metric, total_fold_count, tie_margin)
        yield Stage(request.fold_count, dominated)


def _find_failed(results: ProblemResults) -> set[int]:
    return {
        algorithm
        for algorithm, folds in results.items()
        if any(result.status in FAILED_STATUSES for result in folds.values())
    }
