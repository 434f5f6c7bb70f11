"""An executor that answers jobs from a script, without processes or waiting."""

from collections import deque

from metaloom.common.messaging.jobs import DescribeJob
from metaloom.common.messaging.results import (
    DescribeResult,
    JobFinished,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from metaloom.common.messaging.status import JobOutcome, RunStatus

MAX_POLL_COUNT = 10_000


def create_run(job, algorithm, fold, accuracy=0.8):
    """Return a successful run on 200 test rows that costs one CPU second."""
    hit_count = round(100 * accuracy)
    confusion = [[hit_count, 100 - hit_count], [100 - hit_count, hit_count]]
    key = job.dataset_hash, job.target_index, algorithm, fold
    return RunResult(*key, RunStatus.OK, 1.0, 1.0, 0.5, confusion)


def complete_job(job, get_run=create_run):
    """Yield a job's results. If `get_run` returns a JobFinished, the job ends there."""
    if isinstance(job, DescribeJob):
        for index in job.target_indices:
            yield DescribeResult(job.dataset_hash, index, {"class_entropy": index}, {}, 0.0)
    else:
        for algorithm, fold in job.runs:
            yield (result := get_run(job, algorithm, fold))
            if isinstance(result, JobFinished):
                return
    yield JobFinished(JobOutcome.DONE)


class FakeExecutor:
    """Each poll finishes the oldest job, with the results that `script(job)` yields."""

    blocked_reason = None

    def __init__(self, script=complete_job, slot_count=1, recovered_jobs=()):
        self._script, self._recovered_jobs = script, list(recovered_jobs)
        self._poll_count = 0
        self.worker = WorkerInfo("fake@host", slot_count, {}, 1.0)
        self.worker_errors = {}
        self.running_jobs = deque(recovered_jobs)
        self.submitted_jobs = []
        self.heartbeats = []
        self.max_running_count = 0
        self.is_cancelled = False

    def recover_jobs(self):
        return self._recovered_jobs

    def get_workers(self):
        return [self.worker]

    def get_worker_errors(self):
        return self.worker_errors

    def submit(self, job):
        self.submitted_jobs.append(job)
        self.running_jobs.append(job)
        self.max_running_count = max(self.max_running_count, len(self.running_jobs))

    def poll(self, timeout):
        self._poll_count += 1
        assert self._poll_count < MAX_POLL_COUNT, "the caller polls without making progress"
        if not self.running_jobs:
            return []
        job = self.running_jobs.popleft()
        return [ResultMessage(job.id, self.worker, result) for result in self._script(job)]

    def acknowledge(self):
        pass

    def publish_heartbeat(self, heartbeat):
        self.heartbeats.append(heartbeat)

    def cancel_jobs(self):
        self.is_cancelled = True

    def close(self):
        pass
