"""Validate algorithms through an executor, until the time is spent or more would not help."""

import math
import threading
import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from ...common.config.portfolio import get_entry_name
from ...common.messaging.jobs import EvaluateJob
from ...common.messaging.results import JobFinished, ResultMessage, RunResult, WorkerInfo
from ...common.messaging.status import JobOutcome
from ...scheduler.engine.dispatcher import Dispatcher
from ...scheduler.executors.base import Executor
from ...scheduler.metadata.catalogue import Catalogue
from ..recommendation.loading import RecommenderData
from .availability import find_unavailability, is_runnable
from .costs import RunTimes
from .leaderboard import Leaderboard
from .policy import SearchPolicy
from .refit import Refitter
from .summary import StopReason
from .time_budget import TimeBudget
from .validation import Candidate
lazy from ...scheduler.executors.blocked_reasons import NO_SUITABLE_WORKER

# An algorithm is validated on a sample if all rows would take more than this share of the time.
MAX_CANDIDATE_SHARE = 0.2
# This share of the time is reserved for a final fit on more rows than were validated on.
MAX_REFIT_SHARE = 0.35
# The assumed learning curve: regret is this factor divided by the cube root of the row count. It
# loses 1.3 points from 1,000 rows to 500, and a tenth of that from a million rows to half of them.
LEARNING_CURVE_FACTOR = 0.5
MIN_TRAIN_ROWS = 200
# The search has converged if no expected gain reaches this, or after this many candidates that did
# not improve the ensemble.
MIN_GAIN = 5e-5
MAX_COUNT_WITHOUT_IMPROVEMENT = 10
# A candidate's gain is divided by its time plus this share of the time that is left.
_OVERHEAD_SHARE = 0.15
_POLL_SECONDS = 0.05


class Search:
    """Fills `leaderboard`. It is also the `ResultHandler` of its jobs."""

    def __init__(
        self,
        recommender: RecommenderData,
        query: Catalogue,
        leaderboard: Leaderboard,
        refitter: Refitter,
        budget: TimeBudget,
        executor: Executor,
    ) -> None:
        self._leaderboard, self._refitter, self._budget = leaderboard, refitter, budget
        self._validation, self._executor = leaderboard.validation, executor
        self._names = recommender.algorithm_names
        self._policy = SearchPolicy(recommender.meta_model.predict_scenarios(query))
        # The sample sizes, in steps of a factor √2 down from all training rows.
        train_row_count = self._validation.train_row_count
        step_count = int(2 * math.log2(max(train_row_count / MIN_TRAIN_ROWS, 1))) + 1
        self._sizes = np.rint(train_row_count / 2 ** (np.arange(step_count) / 2)).astype(np.intp)
        curve = LEARNING_CURVE_FACTOR / np.cbrt(self._sizes)
        self._penalties = curve - curve[0]
        # A fold's time in the meta-data includes predicting, and a sample has as many test rows.
        test_rows = self._validation.test_row_count * (1 - self._sizes / train_row_count)
        self._run_times = RunTimes(recommender, query, self._sizes + (test_rows // 8).astype(int))
        self._size_indices: dict[int, int] = {}  # by started algorithm
        self._is_excluded = np.zeros(len(self._names), bool)
        self._dispatcher = Dispatcher[EvaluateJob](executor, self)

    def run(
        self,
        dataset_name: str,
        stop_requested: threading.Event,
        show_progress: Callable[[str | None], None],
    ) -> StopReason:
        """Search, and return why it ended. `show_progress` gets why jobs cannot start, if so."""
        leaderboard, dispatcher = self._leaderboard, self._dispatcher
        while not stop_requested.is_set():
            if leaderboard.members and self._get_search_seconds() <= 0:
                return "time_budget"
            choice: Candidate | StopReason = "converged"
            while self._count_running() < max(dispatcher.count_slots(), 1):
                if isinstance(choice := self._choose_candidate(), str):
                    break
                job = self._validation.build_job(choice, dataset_name, self._get_timeout())
                dispatcher.enqueue_jobs([job])
            if isinstance(choice, str) and not self._count_running():
                self._drain_finished_jobs()
                return choice
            dispatcher.stage_jobs()
            dispatcher.submit_staged_jobs()
            dispatcher.receive_results(_POLL_SECONDS)
            self._executor.acknowledge()
            show_progress(self._executor.blocked_reason)
            self._abandon_blocked_candidates()
        return "interrupted"

    def _abandon_blocked_candidates(self) -> None:
        """Fail the candidates that every online worker has refused, so that others can run."""
        reason = self._executor.blocked_reason
        if reason and reason.startswith(NO_SUITABLE_WORKER):
            for name, candidate in self._leaderboard.candidates.items():
                if not candidate.outputs and f" {get_entry_name(name)}" in reason:
                    candidate.error = candidate.error or reason

    def _drain_finished_jobs(self) -> None:
        """Wait briefly for the end of the last job, so that its process can be kept."""
        if not self._dispatcher.is_idle:
            self._dispatcher.receive_results(_POLL_SECONDS)

    def _count_running(self) -> int:
        return sum(not (c.outputs or c.error) for c in self._leaderboard.candidates.values())

    def _get_search_seconds(self, refit_share: float = MAX_REFIT_SHARE) -> float:
        """Return the time that is left after the final fit of the current ensemble."""
        leaderboard, budget = self._leaderboard, self._budget
        refit_seconds = 0.0
        if members := leaderboard.members:
            refit_seconds = max(
                min(self._refitter.predict_seconds(members), refit_share * budget.work_seconds),
                self._refitter.predict_seconds(members, row_factor=1),
            )
        finishing_seconds = leaderboard.estimation_seconds + budget.predict_saving_seconds(members)
        return budget.remaining_seconds - refit_seconds - finishing_seconds

    def _get_timeout(self) -> float:
        """Return the limit of one run. It doubles with each failure before the first success."""
        job_seconds = 2.5 * MAX_CANDIDATE_SHARE * self._budget.work_seconds
        timeout = max(job_seconds / len(self._validation.fold_indices), 1)
        failure_count = sum(bool(item.error) for item in self._leaderboard.candidates.values())
        return float(timeout * 2 ** (0 if self._leaderboard.members else min(failure_count, 10)))

    def _choose_candidate(self) -> Candidate | StopReason:
        """Add the most promising algorithm that can run to the leaderboard, and return it."""
        if self._leaderboard.count_since_improvement >= MAX_COUNT_WITHOUT_IMPROVEMENT:
            return "converged"
        workers, settings = self._executor.get_workers(), self._validation.settings
        while not isinstance(choice := self._choose_algorithm(), str):
            algorithm, size_index = choice
            name, self._is_excluded[algorithm] = self._names[algorithm], True
            if is_runnable(settings, name, workers, self._validation.dataset.weights is not None):
                candidate = Candidate(name, int(self._sizes[size_index]))
                candidate.error = find_unavailability(settings, name)
                self._leaderboard.candidates[name] = candidate
                self._size_indices[algorithm] = size_index
                if not candidate.error:
                    return candidate
        return choice

    def _choose_algorithm(self) -> tuple[int, int] | StopReason:
        """Return the algorithm with the best gain per second, and the index of its sample size."""
        fold_count, search_seconds = len(self._validation.fold_indices), self._get_search_seconds()
        fold_seconds = self._run_times.predict_cautious_seconds()
        # A good candidate also needs a final fit.
        is_affordable = (fold_count + 1.2) * fold_seconds <= self._get_search_seconds(0)
        is_affordable &= fold_count * fold_seconds <= search_seconds
        is_affordable &= (
            fold_count * fold_seconds <= MAX_CANDIDATE_SHARE * self._budget.work_seconds
        )
        started = {
            algorithm: candidate
            for algorithm in self._size_indices
            if not (candidate := self._leaderboard.candidates[self._names[algorithm]]).error
        }
        size_indices = np.where(is_affordable.any(axis=1), is_affordable.argmax(axis=1), -1)
        size_indices[list(self._size_indices)] = list(self._size_indices.values())
        scores = {index: item.score for index, item in started.items() if item.score is not None}
        penalties = self._penalties[size_indices]
        gains = self._policy.compute_gains(penalties, list(started), scores)
        seconds = fold_count * fold_seconds[np.arange(len(gains)), size_indices]
        utilities = (gains + 1e-9) / (seconds + _OVERHEAD_SHARE * max(search_seconds, 0))
        is_open = ~self._is_excluded
        if started:
            is_open &= (size_indices >= 0) & (gains >= MIN_GAIN)
        if is_open.any():
            algorithm = int(np.where(is_open, utilities, -1).argmax())
            return algorithm, int(size_indices[algorithm])
        penalties[~self._is_excluded] = 0
        unlimited_gains = self._policy.compute_gains(penalties, list(started), scores)
        has_gain = (unlimited_gains[~self._is_excluded] >= MIN_GAIN).any()
        return "time_budget" if has_gain else "converged"

    def _measure_time(self, name: str, fold_seconds: float) -> None:
        algorithm = self._names.index(name)
        self._run_times.add_measurement(algorithm, self._size_indices[algorithm], fold_seconds)

    # Called by the dispatcher

    def get_remaining_job(self, job: EvaluateJob) -> EvaluateJob | None:
        candidate = self._leaderboard.candidates[job.runs[0][0]]
        runs = [(name, fold) for name, fold in job.runs if fold not in candidate.runs]
        return replace(job, runs=runs) if runs and not candidate.error else None

    def skip_failed_algorithms(self, job: EvaluateJob) -> None:
        """Do nothing: `get_remaining_job` drops the job of a failed algorithm."""

    def record_result(self, job: EvaluateJob | None, message: ResultMessage) -> None:
        if isinstance(run := message.result, RunResult):
            candidate = self._leaderboard.candidates[run.algorithm]
            was_complete = bool(candidate.outputs)
            self._leaderboard.add_run(run)
            if candidate.outputs and not was_complete:
                self._budget.start_work(time.monotonic() - candidate.seconds)
                self._measure_time(run.algorithm, candidate.seconds / len(candidate.runs))

    def record_retry(self, finished: JobFinished) -> None:
        """Do nothing: the budget is wall time."""

    def record_failure(
        self, job: EvaluateJob, finished: JobFinished, worker: WorkerInfo | None
    ) -> None:
        name = job.runs[0][0]
        self._leaderboard.candidates[name].error = finished.message or str(finished.outcome)
        if finished.outcome == JobOutcome.TIMEOUT:
            self._measure_time(name, 2 * finished.wall_seconds)
