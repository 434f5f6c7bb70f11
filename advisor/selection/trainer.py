"""Retrain a portfolio through the scheduler's dispatcher, locally or on a cluster."""

import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import ResourceLimits
from ...common.data.dataset import Dataset
from ...common.messaging.jobs import PredictJob
from ...common.messaging.results import JobFinished, PredictionResult, ResultMessage, WorkerInfo
from ...common.messaging.status import FATAL_STATUSES
from ...scheduler.campaign.registration import save_dataset
from ...scheduler.engine.dispatcher import Dispatcher
from ...scheduler.engine.job_builder import get_job_package_versions, get_required_tags
from ...scheduler.executors.base import Executor, ExecutorFactory
from .committees import TrainingRequest, TrainingResult


class PredictionCollector:
    """The `ResultHandler` of one batch. Each job gets predictions or a failure message.

    It adds each failure to `failures` by algorithm name, and a fatal one to `fatal_failures` too.
    An algorithm in `fatal_failures` is not run, because it would delay every later retraining.
    """

    def __init__(self, failures: dict[str, str], fatal_failures: dict[str, str]) -> None:
        self._failures, self._fatal_failures = failures, fatal_failures
        self._results: dict[Hashable, PredictionResult | str] = {}

    def get_result(self, job: PredictJob) -> PredictionResult | str:
        return self._results[_get_job_key(job)]

    def get_remaining_job(self, job: PredictJob) -> PredictJob | None:
        return None if _get_job_key(job) in self._results else job

    def skip_failed_algorithms(self, job: PredictJob) -> None:
        if message := self._fatal_failures.get(job.algorithm_name):
            self._results.setdefault(_get_job_key(job), message)

    def record_result(self, job: PredictJob | None, message: ResultMessage) -> None:
        if job and isinstance(message.result, PredictionResult):
            self._results[_get_job_key(job)] = message.result

    def record_retry(self, finished: JobFinished) -> None:
        """Do nothing: retraining has no CPU budget."""

    def record_failure(
        self, job: PredictJob, finished: JobFinished, worker: WorkerInfo | None
    ) -> None:
        message = finished.message or str(finished.outcome)
        self._results[_get_job_key(job)] = self._failures[job.algorithm_name] = message
        if finished.outcome.value in FATAL_STATUSES:
            self._fatal_failures[job.algorithm_name] = message


def _get_job_key(job: PredictJob) -> Hashable:
    """Identify a job by its content, because a retry gets a new id."""
    return job.algorithm_name, job.train_rows, job.train_labels, job.query_rows


class Trainer:
    """Fits every algorithm of a portfolio on subsets of one dataset. Get one from `open_trainer`.

    `failures` has each failed algorithm's latest message. Setting `cancelled` makes a
    `fit_and_predict` in another thread raise MetaloomError.
    """

    def __init__(
        self,
        executor: Executor,
        dataset_hash: str,
        dataset_name: str,
        settings: CampaignSettings,
        limits: ResourceLimits,
        show_notice: Callable[[str], None],
    ) -> None:
        self._dataset_hash, self._dataset_name = dataset_hash, dataset_name
        self._executor, self._settings, self._limits = executor, settings, limits
        self._show_notice = show_notice
        self._fatal_failures: dict[str, str] = {}
        self.failures: dict[str, str] = {}
        self.cancelled = threading.Event()

    def fit_and_predict(
        self, requests: Sequence[TrainingRequest], class_count: int
    ) -> list[TrainingResult]:
        """Return a result per request. A failed algorithm predicts the most frequent class."""
        jobs_by_request = [self._build_jobs(request, class_count) for request in requests]
        collector = PredictionCollector(self.failures, self._fatal_failures)
        Dispatcher[PredictJob](self._executor, collector).run_jobs(
            chain.from_iterable(jobs_by_request), self._show_notice, self.cancelled
        )
        training_results = []
        for request, jobs in zip(requests, jobs_by_request, strict=True):
            probabilities = np.zeros((len(request.query_rows), len(jobs), class_count))
            failures = {}
            for index, result in enumerate(map(collector.get_result, jobs)):
                if isinstance(result, str):
                    failures[index] = result
                    majority_class = np.bincount(request.train_labels, minlength=1).argmax()
                    probabilities[:, index, majority_class] = 1
                else:
                    values = np.frombuffer(result.probabilities, "<f4")
                    probabilities[:, index] = values.reshape(-1, class_count)
            training_results.append(TrainingResult(probabilities, failures))
        return training_results

    def reset_failed_algorithms(self) -> None:
        """Run the algorithms that had a fatal failure again in later requests."""
        self._fatal_failures.clear()

    def _build_jobs(self, request: TrainingRequest, class_count: int) -> list[PredictJob]:
        train_rows, train_labels, query_rows = (
            array.astype("<i4").tobytes()
            for array in (request.train_rows, request.train_labels, request.query_rows)
        )
        return [
            PredictJob(
                dataset_hash=self._dataset_hash,
                dataset_name=self._dataset_name,
                protocol=self._settings.protocol,
                limits=self._limits,
                required_tags=get_required_tags([algorithm]),
                package_versions=get_job_package_versions(self._settings, {name: algorithm}, ()),
                algorithm_name=name,
                algorithm=algorithm,
                train_rows=train_rows,
                train_labels=train_labels,
                query_rows=query_rows,
                class_count=class_count,
            )
            for name, algorithm in self._settings.portfolio.algorithms.items()
        ]


@contextmanager
def open_trainer(
    create_executor: ExecutorFactory,
    dataset: Dataset,
    dataset_name: str,
    settings: CampaignSettings,
    limits: ResourceLimits,
    show_notice: Callable[[str], None],
) -> Iterator[Trainer]:
    """Start an executor on a temporary copy of `dataset`, and cancel its jobs on exit."""
    with TemporaryDirectory(prefix="metaloom-") as directory:
        save_dataset(Path(directory), dataset)
        with closing(create_executor(Path(directory), settings)) as executor:
            try:
                yield Trainer(executor, dataset.hash, dataset_name, settings, limits, show_notice)
            finally:
                executor.cancel_jobs()
