"""Run jobs in child processes on this machine, without a broker."""

import logging
import socket
import threading
from collections import deque
from collections.abc import Collection
from pathlib import Path
from queue import SimpleQueue

from ...common.errors import MetaloomError
from ...common.messaging.campaign_heartbeat import CampaignHeartbeat
from ...common.messaging.jobs import Job
from ...common.messaging.results import JobFinished, ResultMessage, RunResult, WorkerInfo
from ...common.messaging.status import JobOutcome
from ...worker.process.resources import create_worker_info
from ...worker.process.supervisor import ProcessSupervisor
from ..storage.paths import get_dataset_path
from .process_pool import open_supervisor

logger = logging.getLogger(__name__)

# With more predictions than this waiting for `poll`, the slots wait too.
MAX_QUEUED_PREDICTION_BYTES = 2**24


class LocalExecutor:
    """An `Executor` with one thread and one supervised child process per slot."""

    blocked_reason: str | None = None

    def __init__(
        self,
        campaign_directory: Path,
        slot_count: int,
        allowed_packages: Collection[str],
        tags: Collection[str] = (),
    ) -> None:
        self._campaign_directory = campaign_directory.resolve()
        self._allowed_packages = allowed_packages
        self._worker = create_worker_info(
            f"local@{socket.gethostname()}", slot_count, allowed_packages, tags
        )
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()  # None stops one thread
        self._messages: deque[ResultMessage] = deque()
        self._queued_bytes = 0
        self._queue_changed = threading.Condition()
        self._job_finished = threading.Event()
        self._cancelled = threading.Event()
        self._thread_error: Exception | None = None
        self._threads = [
            threading.Thread(target=self._consume_jobs, daemon=True) for _ in range(slot_count)
        ]
        logger.debug("starting %d local processes", slot_count)
        for thread in self._threads:
            thread.start()

    def recover_jobs(self) -> list[Job]:
        """Return no jobs: local processes exit with their scheduler."""
        return []

    def get_workers(self) -> list[WorkerInfo]:
        """Return this machine as the only worker."""
        return [self._worker]

    def get_worker_errors(self) -> dict[str, str]:
        """Return no errors: the only worker is never excluded."""
        return {}

    def submit(self, job: Job) -> None:
        """Queue `job` for the next idle slot."""
        self._jobs.put(job)

    def poll(self, timeout: float) -> list[ResultMessage]:
        """Wait up to `timeout` seconds for a job to finish, and return all new results.

        Raises `MetaloomError` if this machine cannot run the jobs.
        """
        # Waiting for a whole job lets the results of several folds share one commit.
        self._job_finished.wait(timeout)
        self._job_finished.clear()
        if self._thread_error and not self._messages:
            raise MetaloomError(f"cannot run jobs on this machine: {self._thread_error}")
        with self._queue_changed:
            self._queued_bytes = 0
            self._queue_changed.notify_all()
            return [self._messages.popleft() for _ in range(len(self._messages))]

    def acknowledge(self) -> None:
        """Do nothing: `poll` keeps no copy of the results."""

    def publish_heartbeat(self, heartbeat: CampaignHeartbeat) -> None:
        """Do nothing: no other machine takes part."""

    def cancel_jobs(self) -> None:
        """Kill the running jobs, and start no more."""
        with self._queue_changed:
            self._cancelled.set()
            self._queue_changed.notify_all()

    def close(self) -> None:
        """Cancel all jobs, and wait for the threads. Idle child processes are kept for a while."""
        self.cancel_jobs()
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _consume_jobs(self) -> None:
        """Run queued jobs in one child process until the executor is cancelled."""
        try:
            with open_supervisor(self._allowed_packages, self._worker.slot_count) as supervisor:
                while (job := self._jobs.get()) and not self._cancelled.is_set():
                    self._run_job(supervisor, job)
        except Exception as error:
            logger.debug("a local slot stopped with an error", exc_info=True)
            self._thread_error = error

    def _run_job(self, supervisor: ProcessSupervisor, job: Job) -> None:
        dataset_path = get_dataset_path(self._campaign_directory, job.dataset_hash)
        for result in supervisor.run_job(job, dataset_path, self._cancelled):
            if isinstance(result, JobFinished) and result.outcome == JobOutcome.DECLINED:
                raise MetaloomError(result.message)  # there is no other worker to try
            self._queue_message(ResultMessage(job.id, self._worker, result))
        self._job_finished.set()

    def _queue_message(self, message: ResultMessage) -> None:
        with self._queue_changed:
            self._messages.append(message)
            if isinstance(message.result, RunResult):
                self._queued_bytes += len(message.result.predictions or b"")
            while self._queued_bytes > MAX_QUEUED_PREDICTION_BYTES and not self._cancelled.is_set():
                self._job_finished.set()  # it wakes `poll`
                self._queue_changed.wait()
