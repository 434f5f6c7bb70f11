"""Store each result that a campaign is waiting for exactly once, and drop all others."""

import logging
from collections import deque
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import compress

from msgspec.structs import replace

from ...common.errors import MetaloomError
from ...common.messaging.jobs import DescribeJob, EvaluateJob, Job
from ...common.messaging.results import (
    DescribeResult,
    JobFinished,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from ...common.messaging.status import FAILED_STATUSES, JobOutcome, RunStatus
from ...common.score_statistics import decode_statistics
from ..metadata.aggregation import FoldResult, PooledScore
from ..storage.labels import complete_label, tune_results
from ..storage.records import ProblemRecord
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from .pending_label import PendingLabel
from .planner import LabelRequest
from .retry import MAX_ATTEMPTS
from .suspension import SuspensionPolicy

logger = logging.getLogger(__name__)

CampaignJob = DescribeJob | EvaluateJob


class ResultRecorder:
    """A campaign's `ResultHandler`. It writes to the database, and leaves committing to the loop.

    The loop consumes two queues: `new_descriptions`, with a problem and its meta-features, and
    `idle_labels`, with the labels that have no pending run.
    """

    def __init__(
        self,
        writer: CampaignWriter,
        problems: Sequence[ProblemRecord],
        suspension: SuspensionPolicy,
    ) -> None:
        self._writer, self._problems, self.suspension = writer, problems, suspension
        self._problem_ids = {(p.dataset_hash, p.target_index): p.id for p in problems}
        names = writer.settings.portfolio.algorithms
        self._algorithm_indices = {name: index for index, name in enumerate(names)}
        # The tuned rule needs the predictions even if they are not kept.
        self._needs_predictions = (
            writer.stores_predictions() or writer.settings.decision_rule == "tuned"
        )
        self._ignored_job_ids: set[str] = set()
        self._undescribed_problems: set[int] = set()
        self._labels: dict[int, PendingLabel] = {}
        self.new_descriptions: deque[tuple[int, dict[str, float]]] = deque()
        self.idle_labels: deque[PendingLabel] = deque()
        self.cpu_seconds = writer.get_total_cpu_seconds()
        self.run_count = writer.get_counts().run_count
        self.failed_run_count = writer.count_failed_runs()

    # Called by the loop

    def expect_descriptions(self, problems: Iterable[int]) -> None:
        self._undescribed_problems.update(problems)

    def open_label(self, request: LabelRequest) -> None:
        """Start collecting a label, from the runs that earlier requests stored."""
        label = self._labels[request.problem] = PendingLabel(
            request,
            self._writer.get_fold_results(request.problem),
            self._writer.settings,
            self._problems[request.problem].fold_count,
            partial(tune_results, self._writer, request.problem),
        )
        self.idle_labels.append(label)

    def advance_label(self, label: PendingLabel) -> dict[int, PooledScore] | None:
        """Start an idle label's next stage or, if it is complete, store and return its scores."""
        problem, has_next_stage = label.request.problem, label.start_next_stage()
        self._writer.replace_dropped_runs(problem, label.list_dropped_runs())
        if has_next_stage:
            return None
        del self._labels[problem]
        return complete_label(self._writer, problem, label.results)

    def filter_recovered_jobs(self, jobs: Iterable[Job]) -> list[CampaignJob]:
        """Return the jobs that fit the campaign, and ignore the results of the others.

        After a backup is restored, a cluster may hold jobs from the campaign's later state.
        """
        known_jobs = []
        for job in jobs:
            if isinstance(job, CampaignJob) and self._is_known_job(job):
                known_jobs.append(job)
            else:
                self._ignored_job_ids.add(job.id)
        return known_jobs

    def _is_known_job(self, job: CampaignJob) -> bool:
        if isinstance(job, DescribeJob):
            return all((job.dataset_hash, i) in self._problem_ids for i in job.target_indices)
        algorithms = self._writer.settings.portfolio.algorithms
        has_problem = (job.dataset_hash, job.target_index) in self._problem_ids
        has_same_metrics = job.protocol.metrics == self._writer.settings.protocol.metrics
        return (
            has_problem
            and has_same_metrics
            and all(
                name in algorithms and algorithms[name].spec == algorithm.spec
                for name, algorithm in job.algorithms.items()
            )
        )

    def list_problems(self, job: CampaignJob) -> list[int]:
        """Return the ids of the problems that `job` works on."""
        indices = job.target_indices if isinstance(job, DescribeJob) else [job.target_index]
        return [self._problem_ids[job.dataset_hash, index] for index in indices]

    def list_runs(self, job: EvaluateJob) -> list[tuple[int, int]]:
        """Return the job's runs as pairs of an algorithm index and a fold."""
        return [(self._algorithm_indices[name], fold) for name, fold in job.runs]

    # Called by the dispatcher

    def get_remaining_job(self, job: CampaignJob) -> CampaignJob | None:
        if isinstance(job, DescribeJob):
            indices = [
                self._problems[problem].target_index
                for problem in self.list_problems(job)
                if problem in self._undescribed_problems
            ]
            return replace(job, target_indices=indices) if indices else None
        if (label := self._find_label(job)) is None:
            return None
        is_pending = [run in label.pending_runs for run in self.list_runs(job)]
        if not any(is_pending):
            return None
        job = replace(job, runs=list(compress(job.runs, is_pending)))
        can_tune = self._writer.settings.task == "classification" and self._needs_predictions
        return replace(
            job,
            return_predictions=self._needs_predictions,
            tune_decision_rule=can_tune and label.is_whole_stage(self.list_runs(job)),
        )

    def skip_failed_algorithms(self, job: CampaignJob) -> None:
        if isinstance(job, EvaluateJob) and (label := self._find_label(job)):
            for name, fold in job.runs:
                algorithm = self._algorithm_indices[name]
                if algorithm in label.failed_algorithms:
                    self._store_run(
                        RunResult(job.dataset_hash, job.target_index, name, fold, RunStatus.SKIPPED)
                    )
                elif (
                    algorithm in self.suspension.reasons and (algorithm, fold) in label.pending_runs
                ):
                    # Nothing is stored: it is unknown whether the algorithm would fail here.
                    label.pending_runs.remove((algorithm, fold))
                    if not label.pending_runs:
                        self.idle_labels.append(label)

    def record_result(self, job: CampaignJob | None, message: ResultMessage) -> None:
        if message.job_id in self._ignored_job_ids:
            return
        if isinstance(message.result, RunResult):
            self._store_run(message.result, message.worker)
        elif isinstance(message.result, DescribeResult):
            self._store_description(message.result)

    def record_retry(self, finished: JobFinished) -> None:
        self._writer.increment_attribute(Attribute.WASTED_SECONDS, finished.cpu_seconds)
        self.cpu_seconds += finished.cpu_seconds

    def record_failure(
        self, job: CampaignJob, finished: JobFinished, worker: WorkerInfo | None
    ) -> None:
        """Store the failure. Raises MetaloomError for a lost job, which no algorithm caused."""
        if finished.outcome == JobOutcome.LOST:
            raise MetaloomError(
                f"a job on dataset {job.dataset_name!r} was lost {MAX_ATTEMPTS[JobOutcome.LOST]} "
                f"times (last cause: {finished.message}); remove the cause, then run the same "
                "command again"
            )
        if isinstance(job, DescribeJob):
            undefined = {"all": f"{finished.outcome}: {finished.message}"}
            self._store_description(
                DescribeResult(
                    job.dataset_hash, job.target_indices[0], {}, undefined, finished.cpu_seconds
                )
            )
        else:
            run = RunResult(
                *(job.dataset_hash, job.target_index, *job.runs[0], RunStatus(finished.outcome)),
                cpu_seconds=finished.cpu_seconds,
                wall_seconds=finished.wall_seconds,
                message=finished.message,
                traceback=finished.traceback,
                warnings=finished.warnings,
            )
            self._store_run(run, worker)

    def _find_label(self, source: EvaluateJob | RunResult) -> PendingLabel | None:
        return self._labels.get(self._problem_ids[source.dataset_hash, source.target_index])

    def _store_description(self, result: DescribeResult) -> None:
        problem = self._problem_ids[result.dataset_hash, result.target_index]
        if problem in self._undescribed_problems:
            self._undescribed_problems.remove(problem)
            self._writer.add_description(problem, result)
            self.cpu_seconds += result.cpu_seconds
            self.new_descriptions.append((problem, result.features))

    def _store_run(self, run: RunResult, worker: WorkerInfo | None = None) -> None:
        """Store a run if it is pending. Any other run is a duplicate."""
        label, algorithm = self._find_label(run), self._algorithm_indices[run.algorithm]
        if label is None or (algorithm, run.fold) not in label.pending_runs:
            return
        problem = self._problems[label.request.problem]
        worker_id, speed = self._writer.register_worker(worker) if worker else (None, 1.0)
        self._writer.add_run(problem.id, algorithm, run, worker_id)
        label.add_result(algorithm, run.fold, _to_fold_result(run, speed))
        self._store_tuned_statistics(label, algorithm, run)
        self.cpu_seconds += run.cpu_seconds
        self.run_count += 1
        if run.status == RunStatus.OK:
            self.suspension.record_success(algorithm)
        elif run.status in FAILED_STATUSES:
            self.failed_run_count += 1
            self.suspension.record_failure(algorithm, problem.id, run.message)
            logger.debug(
                "run failed: dataset=%s, target=%s, algorithm=%s, fold=%d, status=%s, message=%s",
                *(problem.dataset_name, problem.target_name),
                *(run.algorithm, run.fold, run.status, run.message),
            )
        if not label.pending_runs:
            self.idle_labels.append(label)

    def _store_tuned_statistics(self, label: PendingLabel, algorithm: int, run: RunResult) -> None:
        """Store what the worker computed, unless another job has since added or lost a fold."""
        results = label.results[algorithm]
        if run.tuned_statistics.keys() != results.keys():
            return
        for fold, encoded in run.tuned_statistics.items():
            if results[fold].status == RunStatus.OK:
                confusions = {name: decode_statistics(value) for name, value in encoded.items()}
                results[fold] = results[fold]._replace(tuned_statistics=confusions)
                self._writer.save_tuned_statistics(
                    label.request.problem, algorithm, fold, confusions
                )


def _to_fold_result(run: RunResult, speed: float) -> FoldResult:
    return FoldResult(
        run.status,
        run.cpu_seconds * speed,
        run.fit_seconds and run.fit_seconds * speed,
        run.score_statistics and decode_statistics(run.score_statistics),
        run.auc,
        run.custom_metrics,
        log_loss=run.log_loss,
        predict_seconds=run.predict_seconds and run.predict_seconds * speed,
        has_predictions=run.predictions is not None,
    )
