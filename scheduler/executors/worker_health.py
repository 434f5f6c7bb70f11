"""Confirm a failure on a second worker before it is stored, and exclude faulty workers."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from ...common.messaging.jobs import DescribeJob, Job
from ...common.messaging.results import JobFinished, ResultMessage, RunResult, WorkerInfo
from ...common.messaging.status import JobOutcome, RunStatus

logger = logging.getLogger(__name__)

# One failure of a step that then succeeds elsewhere may be transient. This many in a row exclude
# the worker from jobs that require the same capability.
MAX_CONSECUTIVE_FAILURES = 3
# An excluded worker receives one probe job after a backoff, which doubles with each probe.
INITIAL_BACKOFF_SECONDS = 2
MAX_BACKOFF_SECONDS = 120
# A timeout is accepted without confirmation, which would double the most expensive runs.
_OUTCOMES_TO_CONFIRM = (JobOutcome.ERROR, JobOutcome.CRASH, JobOutcome.MEMOUT)
# Identical machines report slightly different memory. Sizes within this ratio count as equal.
_MEMORY_TOLERANCE = 1.01

type StepKey = tuple[object, ...]


class Requirements(NamedTuple):
    """What determines the workers that may run a job."""

    capability: str
    tags: frozenset[str]
    has_memory_limit: bool
    failed_worker_names: frozenset[str]
    memout_bytes: int | None  # the largest memory with which a step had a memout


class _Failure(NamedTuple):
    message: str
    memout_bytes: int | None  # the worker's memory, if the failure is a memout


@dataclass
class Exclusion:
    """Why a worker gets no jobs of one capability, and when it is probed."""

    reason: str
    is_declined: bool  # the worker refused a job, as opposed to failing it
    is_for_descriptions: bool
    probe_time: float
    backoff_seconds: float


def _get_memory_bytes(worker: WorkerInfo, has_memory_limit: bool) -> int:
    return worker.memory_bytes if has_memory_limit else worker.memory_limit_bytes


def _is_larger(memory_bytes: int, other_bytes: int) -> bool:
    return memory_bytes > other_bytes * _MEMORY_TOLERANCE


class WorkerHealthTracker:
    """Distinguishes the failures that a worker causes from those that an algorithm causes."""

    def __init__(self) -> None:
        # By worker name and then by required capability.
        self.exclusions: dict[str, dict[str, Exclusion]] = {}
        self.revision = 0  # incremented when an exclusion is added or removed
        self._known_workers: dict[str, WorkerInfo] = {}
        self._step_failures: dict[StepKey, dict[str, _Failure]] = {}  # then by worker name
        self._consecutive_failure_counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._successful_worker_names: set[str] = set()
        # By job ID: the number of results received, and the CPU time of the withheld ones.
        self._result_counts: Counter[str] = Counter()
        self._withheld_cpu_seconds: dict[str, float] = defaultdict(float)

    def track_workers(self, workers: list[WorkerInfo]) -> None:
        """Forget the history of each worker that has restarted under the same name."""
        for worker in workers:
            # Each process measures its own `calibration_seconds`.
            if self._known_workers.get(worker.name, worker) != worker:
                for capability in list(self.exclusions.get(worker.name, ())):
                    self._readmit_worker(worker.name, capability)
                self._consecutive_failure_counts.pop(worker.name, None)
                self._successful_worker_names.discard(worker.name)
            self._known_workers[worker.name] = worker

    def get_exclusion(self, worker_name: str, capability: str) -> Exclusion | None:
        """Return the worker's exclusion from `capability`, if it has one."""
        return self.exclusions.get(worker_name, {}).get(capability)

    def get_requirements(self, job: Job) -> Requirements:
        """Return the requirements of `job`, including those that follow from its failures."""
        step_keys = job.step_keys if self._step_failures else []
        failures = [item for key in step_keys for item in self._step_failures.get(key, {}).items()]
        memout_sizes = [f.memout_bytes for _, f in failures if f.memout_bytes is not None]
        return Requirements(
            job.required_capability,
            frozenset(job.required_tags),
            job.limits.memory_bytes is not None,
            frozenset(worker_name for worker_name, _ in failures),
            max(memout_sizes, default=None),
        )

    def select_workers(
        self, requirements: Requirements, workers: list[WorkerInfo]
    ) -> list[WorkerInfo]:
        """Return the `workers` that may run a job.

        After a memout, those with the most memory are preferred. After any other failure, those
        that have not failed the job are.
        """
        eligible_workers = list(self._iter_eligible_workers(requirements, workers))
        failed_names = requirements.failed_worker_names
        return (
            self._select_larger_workers(requirements, eligible_workers)
            or [worker for worker in eligible_workers if worker.name not in failed_names]
            or eligible_workers
        )

    def start_probe(self, worker_name: str, capability: str) -> bool:
        """Return whether an excluded worker is due for a probe job. If so, double its backoff."""
        exclusion, now = self.get_exclusion(worker_name, capability), time.monotonic()
        if exclusion is None or now < exclusion.probe_time:
            return False
        exclusion.backoff_seconds = min(2 * exclusion.backoff_seconds, MAX_BACKOFF_SECONDS)
        exclusion.probe_time = now + exclusion.backoff_seconds
        return True

    def filter_message(
        self, message: ResultMessage, job: Job, workers: list[WorkerInfo]
    ) -> ResultMessage | None:
        """Record a result of `job`, and return the message to forward to the scheduler.

        While another of the online `workers` has yet to confirm a failure, a failed run is withheld
        (the result is None) and a failed job is forwarded as declined. In both cases the step
        stays pending, so the scheduler submits it again.
        """
        result, worker = message.result, message.worker
        step_keys = job.step_keys
        step_key = step_keys[min(self._result_counts[job.id], len(step_keys) - 1)]
        self._result_counts[job.id] += 1
        has_withheld_run = job.id in self._withheld_cpu_seconds
        if isinstance(result, JobFinished):
            del self._result_counts[job.id]
            result.cpu_seconds += self._withheld_cpu_seconds.pop(job.id, 0)
            if result.outcome in (JobOutcome.DONE, JobOutcome.LOST):
                return message
            if worker and result.outcome == JobOutcome.DECLINED:
                self._exclude_worker(worker.name, job, result.message or "", is_declined=True)
                return message
        if worker is None:
            return message
        exclusion = self.get_exclusion(worker.name, job.required_capability)
        if exclusion and exclusion.is_declined:  # it accepted this job, whatever the result
            self._readmit_worker(worker.name, job.required_capability)
        if isinstance(result, JobFinished):
            # The scheduler would attribute the failure to the job's first pending run, which is
            # the withheld one.
            should_decline = has_withheld_run
            if result.outcome in _OUTCOMES_TO_CONFIRM:
                self._record_failure(job, step_key, worker, result)
                should_decline |= self._needs_confirmation(job, step_key, worker.name, workers)
            if should_decline:
                return replace(message, result=replace(result, outcome=JobOutcome.DECLINED))
        elif isinstance(result, RunResult) and result.status != RunStatus.OK:
            self._record_failure(job, step_key, worker, result)
            if self._needs_confirmation(job, step_key, worker.name, workers):
                self._withheld_cpu_seconds[job.id] += result.cpu_seconds
                return None
        else:
            self._record_success(job, step_key, worker)
        return message

    def _iter_eligible_workers(
        self, requirements: Requirements, workers: list[WorkerInfo]
    ) -> Iterator[WorkerInfo]:
        for worker in workers:
            is_excluded = self.get_exclusion(worker.name, requirements.capability)
            if not is_excluded and requirements.tags.issubset(worker.tags):
                yield worker

    def _select_larger_workers(
        self, requirements: Requirements, workers: list[WorkerInfo]
    ) -> list[WorkerInfo]:
        """Return the `workers` with the most memory, if that is more than any memout had.

        Workers that have failed the job are left out.
        """
        if requirements.memout_bytes is None:
            return []
        workers = [item for item in workers if item.name not in requirements.failed_worker_names]
        sizes = [_get_memory_bytes(worker, requirements.has_memory_limit) for worker in workers]
        max_size = max(sizes, default=0)
        return [
            worker
            for worker, size in zip(workers, sizes, strict=True)
            if _is_larger(size, requirements.memout_bytes) and not _is_larger(max_size, size)
        ]

    def _needs_confirmation(
        self, job: Job, step_key: StepKey, worker_name: str, workers: list[WorkerInfo]
    ) -> bool:
        """Return whether the failure of a step on `worker_name` must be retried elsewhere.

        A failure is accepted from a second worker that has had a success, or if no eligible worker
        is left to try. It is never accepted from an excluded worker, nor is a memout while an
        eligible worker has more memory.
        """
        if self.get_exclusion(worker_name, job.required_capability):
            return True
        failures, requirements = self._step_failures[step_key], self.get_requirements(job)
        if failures[worker_name].memout_bytes is not None and self._select_larger_workers(
            requirements, list(self._iter_eligible_workers(requirements, workers))
        ):
            return True
        if len(failures) > 1 and worker_name in self._successful_worker_names:
            return False
        eligible_workers = self._iter_eligible_workers(requirements, workers)
        return any(worker.name not in failures for worker in eligible_workers)

    def _record_failure(
        self, job: Job, step_key: StepKey, worker: WorkerInfo, result: JobFinished | RunResult
    ) -> None:
        logger.debug("step %s failed on worker %s", step_key, worker.name)
        memout_bytes = None
        if isinstance(result, JobFinished) and result.outcome == JobOutcome.MEMOUT:
            memout_bytes = _get_memory_bytes(worker, job.limits.memory_bytes is not None)
        failure = _Failure(result.message or "", memout_bytes)
        self._step_failures.setdefault(step_key, {})[worker.name] = failure

    def _record_success(self, job: Job, step_key: StepKey, worker: WorkerInfo) -> None:
        """Readmit `worker`, and count a failure for each one on which the step failed before."""
        capability = job.required_capability
        self._successful_worker_names.add(worker.name)
        memory_bytes = _get_memory_bytes(worker, job.limits.memory_bytes is not None)
        for failed_name, failure in self._step_failures.pop(step_key, {}).items():
            if failure.memout_bytes is not None and _is_larger(memory_bytes, failure.memout_bytes):
                continue  # that worker is small, not faulty
            self._consecutive_failure_counts[failed_name][capability] += 1
            failure_count = self._consecutive_failure_counts[failed_name][capability]
            if failed_name != worker.name and failure_count >= MAX_CONSECUTIVE_FAILURES:
                reason = (
                    f"{failure_count} consecutive attempts failed on it but succeeded on other "
                    f"workers; last error: {failure.message}"
                )
                self._exclude_worker(failed_name, job, reason, is_declined=False)
        del self._consecutive_failure_counts[worker.name][capability]
        for name, exclusion in list(self.exclusions.get(worker.name, {}).items()):
            # Descriptions come first in a campaign, so no job may be left to probe with.
            is_obsolete = exclusion.is_for_descriptions and time.monotonic() > exclusion.probe_time
            if name == capability or is_obsolete:
                self._readmit_worker(worker.name, name)

    def _exclude_worker(
        self, worker_name: str, job: Job, reason: str, *, is_declined: bool
    ) -> None:
        """Add an exclusion. An existing one keeps its reason and its backoff."""
        capability = job.required_capability
        if self.get_exclusion(worker_name, capability) is None:
            logger.debug("excluding worker %s from %s", worker_name, capability)
            self.exclusions.setdefault(worker_name, {})[capability] = Exclusion(
                reason,
                is_declined,
                is_for_descriptions=isinstance(job, DescribeJob),
                probe_time=time.monotonic() + INITIAL_BACKOFF_SECONDS,
                backoff_seconds=INITIAL_BACKOFF_SECONDS,
            )
            self.revision += 1

    def _readmit_worker(self, worker_name: str, capability: str) -> None:
        logger.debug("readmitting worker %s to %s", worker_name, capability)
        del self.exclusions[worker_name][capability]
        if not self.exclusions[worker_name]:
            del self.exclusions[worker_name]
        self.revision += 1
