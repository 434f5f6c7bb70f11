"""Queued and in-flight jobs. Campaigns and `select` both send their jobs through a dispatcher."""

import logging
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from typing import Protocol

from msgspec.structs import replace

from ...common.errors import MetaloomError
from ...common.messaging.jobs import Job
from ...common.messaging.results import JobFinished, ResultMessage, WorkerInfo
from ..executors.base import Executor
from .retry import RetryPolicy

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2


class ResultHandler[J: Job](Protocol):
    """Receives the results of a dispatcher's jobs, and knows which steps still lack one."""

    def get_remaining_job(self, job: J) -> J | None:
        """Return `job` reduced to the steps that lack a result, or None if there are none."""

    def skip_failed_algorithms(self, job: J) -> None:
        """Resolve the steps of a queued job whose algorithm has had a fatal failure."""

    def record_result(self, job: J | None, message: ResultMessage) -> None:
        """Record one step's result. `job` is None if the job is no longer in flight."""

    def record_retry(self, finished: JobFinished) -> None:
        """Account for an attempt that gave no result and will be repeated."""

    def record_failure(self, job: J, finished: JobFinished, worker: WorkerInfo | None) -> None:
        """Resolve the first step of `job`, which has no attempts left."""


class Dispatcher[J: Job]:
    """Keeps an executor's slots supplied, and queues again whatever a job leaves unfinished."""

    def __init__(self, executor: Executor, handler: ResultHandler[J]) -> None:
        self._executor, self._handler = executor, handler
        self._retry_policy = RetryPolicy()
        self._queue: deque[J] = deque()
        self._staged: list[J] = []
        self._in_flight: dict[str, J] = {}  # by id; includes the staged jobs

    @property
    def is_idle(self) -> bool:
        return not self._queue and not self._in_flight

    def count_slots(self) -> int:
        return sum(worker.slot_count for worker in self._executor.get_workers())

    def get_capacity(self) -> int:
        """Return the number of jobs to keep in flight.

        Each slot has one running and one waiting, so that choices are made as late as possible.
        One more lets an executor without workers report what it is waiting for.
        """
        return 2 * self.count_slots() + 1

    def is_in_flight(self, job: J) -> bool:
        return job.id in self._in_flight

    def adopt_jobs(self, jobs: Iterable[J]) -> None:
        """Track jobs that an earlier process submitted."""
        self._in_flight |= {job.id: job for job in jobs}

    def enqueue_jobs(self, jobs: Iterable[J]) -> None:
        self._queue.extend(jobs)

    def stage_jobs(self, refill_queue: Callable[[], bool] = lambda: False) -> None:
        """Take jobs from the queue up to the capacity, for `submit_staged_jobs`.

        `refill_queue` is called whenever the queue is empty, until it returns False.
        """
        capacity = self.get_capacity()
        while len(self._in_flight) < capacity:
            if self._queue:
                self._stage_job(self._queue.popleft())
            elif not refill_queue():
                return

    def submit_staged_jobs(self, max_cpu_seconds: float | None = None) -> None:
        """Submit the staged jobs. Workers stop a step that uses more than `max_cpu_seconds`."""
        for job in self._staged:
            self._executor.submit(replace(job, max_cpu_seconds=max_cpu_seconds))
        self._staged.clear()

    def receive_results(self, timeout: float = POLL_SECONDS) -> None:
        """Wait up to `timeout` seconds for messages, and pass them to the handler."""
        for message in self._executor.poll(timeout):
            if not isinstance(message.result, JobFinished):
                self._handler.record_result(self._in_flight.get(message.job_id), message)
                continue
            job = self._in_flight.pop(message.job_id, None)
            if job and (remaining_job := self._handler.get_remaining_job(job)):
                self._handle_incomplete_job(remaining_job, message.result, message.worker)

    def run_jobs(
        self,
        jobs: Iterable[J],
        show_notice: Callable[[str], None],
        cancelled: threading.Event | None = None,
    ) -> None:
        """Run a batch whose results need no commit, and show each new reason why it is blocked.

        Raises MetaloomError once `cancelled` is set.
        """
        self.enqueue_jobs(jobs)
        while True:
            self.stage_jobs()
            if self.is_idle:
                return
            if cancelled and cancelled.is_set():
                raise MetaloomError("the jobs were cancelled, because the session was closed")
            previous_reason = self._executor.blocked_reason
            self.submit_staged_jobs()
            self.receive_results()
            self._executor.acknowledge()
            if (reason := self._executor.blocked_reason) and reason != previous_reason:
                show_notice(reason)

    def _stage_job(self, job: J) -> None:
        self._handler.skip_failed_algorithms(job)
        if remaining_job := self._handler.get_remaining_job(job):
            self._in_flight[remaining_job.id] = remaining_job
            self._staged.append(remaining_job)

    def _handle_incomplete_job(
        self, job: J, finished: JobFinished, worker: WorkerInfo | None
    ) -> None:
        """Attribute the outcome to the job's first remaining step, and queue the job again."""
        should_retry = self._retry_policy.record_attempt(job.step_keys[0], finished.outcome)
        logger.debug(
            "job %s ended early: outcome=%s, retry=%s, message=%s",
            *(job.title, finished.outcome, should_retry, finished.message),
        )
        if should_retry:
            self._handler.record_retry(finished)
        else:
            self._handler.record_failure(job, finished, worker)
        self._queue.appendleft(replace(job, id=str(uuid.uuid4())))
