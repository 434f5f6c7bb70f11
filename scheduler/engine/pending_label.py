"""The in-memory state of a label that is being collected."""

from collections.abc import Callable, Collection
from itertools import product

from ...common.config.campaign_settings import CampaignSettings
from ...common.messaging.status import FATAL_STATUSES, RunStatus
from ..metadata.aggregation import FoldResult, ProblemResults
from ..metadata.racing import MIN_FOLDS_BEFORE_ELIMINATION
from .planner import LabelRequest
from .racing import Stage, iter_stages


class PendingLabel:
    """A request, its results so far, and the runs that its current stage still needs.

    A run is a pair of an algorithm index and a fold.
    """

    def __init__(
        self,
        request: LabelRequest,
        stored_results: ProblemResults,
        settings: CampaignSettings,
        total_fold_count: int,
        tune_results: Callable[[ProblemResults], object],
    ) -> None:
        self.request = request
        requested_algorithms = request.algorithms or range(len(settings.portfolio.algorithms))
        self._algorithms = sorted({*requested_algorithms, *stored_results})
        self.results = {index: stored_results.get(index, {}) for index in self._algorithms}
        self.pending_runs: set[tuple[int, int]] = set()
        self._stage_fold_count = 0
        self.failed_algorithms = {
            algorithm
            for algorithm, folds in self.results.items()
            if any(result.status in FATAL_STATUSES for result in folds.values())
        }
        self._stages = iter_stages(request, self.results, settings, total_fold_count, tune_results)

    def start_next_stage(self) -> bool:
        """Advance to the next stage that lacks runs. Returns False if the label is complete."""
        for stage in self._stages:
            self._stage_fold_count = stage.fold_count
            self._apply_eliminations(stage)
            self.pending_runs = {
                (algorithm, fold)
                for algorithm, fold in product(self._algorithms, range(stage.fold_count))
                if fold not in self.results[algorithm]
            }
            if self.pending_runs:
                return True
        return False

    def is_whole_stage(self, runs: Collection[tuple[int, int]]) -> bool:
        """Return whether `runs` have every fold so far, for each of their algorithms."""
        return len(runs) == len({algorithm for algorithm, _ in runs}) * self._stage_fold_count

    def add_result(self, algorithm: int, fold: int, result: FoldResult) -> None:
        """Record the result of one of `pending_runs`."""
        self.pending_runs.remove((algorithm, fold))
        self.results[algorithm][fold] = result
        if result.status in FATAL_STATUSES:
            self.failed_algorithms.add(algorithm)

    def list_dropped_runs(self) -> list[tuple[int, int]]:
        return [
            (algorithm, fold)
            for algorithm, folds in self.results.items()
            for fold, result in folds.items()
            if result.status == RunStatus.DROPPED
        ]

    def _apply_eliminations(self, stage: Stage) -> None:
        if stage.eliminated_algorithms is None:
            return
        for algorithm, fold in self.list_dropped_runs():
            del self.results[algorithm][fold]
        later_folds = range(MIN_FOLDS_BEFORE_ELIMINATION, stage.fold_count)
        for algorithm, fold in product(stage.eliminated_algorithms, later_folds):
            self.results[algorithm].setdefault(fold, FoldResult(RunStatus.DROPPED))
