"""Run jobs in a child process, enforce their time and memory limits, and restart the process.

Both executors run every job through a supervisor, so limits and crashes are handled only here.
The limits and the CPU time cover the child and all its descendants.
"""

import logging
import os
import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, cast

import psutil
from loky.backend import get_context

from ...common.config.settings import ResourceLimits
from ...common.messaging.jobs import Job
from ...common.messaging.results import JobFinished, JobResult, is_failure
from ...common.messaging.status import JobOutcome
from .child import serve_jobs
from .diagnostics import abort_process, read_stack_dump
from .reaper import HAS_REAPER, stop_reaper
from .resources import compute_default_memory_limit
from .tree import ProcessTree

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.02
_EXIT_TIMEOUT_SECONDS = 5
_STACK_DUMP_TIMEOUT_SECONDS = 1
# How long descendants may compute after their job, and how many exited orphans may accumulate.
_IDLE_TIMEOUT_SECONDS = 1
_MAX_ZOMBIE_COUNT = 32
# Native libraries would start one thread per core in every process, and the threads would
# busy-wait against each other.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# glibc would return each large temporary array to the system, and page-fault it in again.
_MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(16 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
# loky starts its resource tracker on first use, which is not thread-safe.
_PROCESS_START_LOCK = threading.Lock()
# For imports, loading the dataset and building the estimators, which the job's limits exclude.
_SETUP_LIMITS = ResourceLimits(timeout_seconds=1800, memory_bytes=2**62)


class ProcessSupervisor:
    """The parent's side of one child process. Only one thread may use it at a time.

    Jobs may import from `allowed_packages`. `slot_count` is the number of supervisors that share
    the machine's memory.
    """

    def __init__(self, allowed_packages: Collection[str], slot_count: int) -> None:
        self._allowed_packages = tuple(allowed_packages)
        self._default_memory_bytes = compute_default_memory_limit(slot_count)
        self._start_child()

    @property
    def is_running(self) -> bool:
        """Whether the child is alive, so that a job needs no new one."""
        return not self._pipe.closed and bool(self._process.is_alive())

    def run_job(
        self, job: Job, dataset_path: Path, cancelled: threading.Event
    ) -> Iterator[JobResult]:
        """Run `job`, and yield each result as it arrives. The last is always a `JobFinished`.

        The job's limits apply to each result separately. Setting `cancelled` kills the child and
        finishes the job as lost.
        """
        if not self.is_running:
            self.close()
            self._start_child()
        with suppress(OSError):  # if the child has just died, _receive_result reports that
            self._pipe.send((job, dataset_path))
        result = self._receive_result(_SETUP_LIMITS, cancelled)
        if isinstance(result, JobFinished) and result.outcome == JobOutcome.CRASH:
            result = JobFinished(JobOutcome.LOST, f"{result.message} before the job began")
        self._tree.reset_descendant_baseline()
        while not isinstance(result, JobFinished):
            if result is not None:
                yield result
            result = self._receive_result(job.limits, cancelled, job.max_cpu_seconds)
        if result.outcome != JobOutcome.DONE:
            logger.debug("job %s (%s) finished with outcome %s", job.id, job.title, result.outcome)
        if not self._pipe.closed and not self._wait_until_descendants_idle():
            logger.debug("job %s (%s) left processes running; killing them", job.id, job.title)
            self.close()
        yield result

    def close(self) -> None:
        """Kill the child and all its descendants. The next job starts a new child."""
        self._tree.scan_descendants()
        if HAS_REAPER and self._process.is_alive():
            stop_reaper(self._process.pid)
            self._process.join(_EXIT_TIMEOUT_SECONDS)
        self._tree.kill_processes()  # in case there is no reaper, or it was killed
        self._pipe.close()
        self._stack_pipe.close()
        self._process.join(_EXIT_TIMEOUT_SECONDS)

    def _start_child(self) -> None:
        self._pipe, child_pipe = Pipe()
        self._stack_pipe, child_stack_pipe = Pipe(duplex=False)
        # loky's context does not import the user's script again, so it needs no __main__ guard.
        self._process: Any = get_context("loky").Process(
            target=serve_jobs,
            args=(child_pipe, child_stack_pipe, self._allowed_packages, os.getpid()),
            env=SINGLE_THREAD_ENVIRONMENT | _MALLOC_ENVIRONMENT,
        )
        with _PROCESS_START_LOCK:
            self._process.start()
        child_pipe.close()
        child_stack_pipe.close()
        self._tree = ProcessTree(self._process.pid)  # the reaper's, until the child sends its PID
        logger.debug("started child process %d", self._process.pid)

    def _receive_result(
        self,
        limits: ResourceLimits,
        cancelled: threading.Event,
        max_cpu_seconds: float | None = None,
    ) -> JobResult | None:
        """Return the child's next result, or None when it has finished setting up the job.

        If the child dies, exceeds `limits` or is cancelled, kill it and return a `JobFinished`.
        """
        start_time, start_cpu_seconds = time.perf_counter(), self._tree.cpu_seconds
        warnings: list[str] = []
        result: JobResult | None
        try:
            try:
                result = self._monitor_child(limits, cancelled, warnings, max_cpu_seconds)
            finally:
                wall_seconds = time.perf_counter() - start_time
        except _ChildInterruptedError as error:
            result = self._abort_child(error.result)
        except EOFError, OSError, psutil.NoSuchProcess:
            result = self._collect_crash(cancelled)
        if is_failure(result):
            result.warnings = warnings
        if isinstance(result, JobFinished) and result.outcome != JobOutcome.DONE:
            result.cpu_seconds = max(0.0, self._tree.cpu_seconds - start_cpu_seconds)
            result.wall_seconds = wall_seconds
        return result

    def _monitor_child(
        self,
        limits: ResourceLimits,
        cancelled: threading.Event,
        warnings: list[str],
        max_cpu_seconds: float | None,
    ) -> JobResult | None:
        """Wait for the child's next result, and append the warnings that precede it to `warnings`.

        Raise `_ChildInterruptedError` if the child must be killed, and `EOFError` if it has died.
        """
        memory_bytes = limits.memory_bytes or self._default_memory_bytes
        self._tree.reset_root_baseline()
        elapsed_seconds, last_poll_time = 0.0, time.perf_counter()
        start_cpu_seconds = self._tree.cpu_seconds
        while not cancelled.is_set():
            if self._pipe.poll(min(_POLL_INTERVAL_SECONDS, limits.timeout_seconds)):
                match self._pipe.recv():
                    case (result, cpu_seconds):
                        self._tree.cpu_seconds = cpu_seconds
                        return cast("JobResult | None", result)
                    case str(warning):
                        warnings.append(warning)
                    case int(pid):
                        self._tree = ProcessTree(pid)
                continue
            # Without a reaper, a descendant may keep the pipe of a dead child open.
            if not self._process.is_alive() and not self._pipe.poll():
                raise EOFError
            now = time.perf_counter()
            # A long interval means that the worker was suspended, which must not cause a timeout.
            elapsed_seconds += min(now - last_poll_time, 1)
            last_poll_time = now
            if elapsed_seconds > limits.timeout_seconds:
                message = f"passed the time limit of {limits.timeout_seconds:g} s"
                raise _ChildInterruptedError(JobOutcome.TIMEOUT, message)
            if self._tree.sample_usage(memory_bytes):
                message = f"passed the memory limit of {memory_bytes >> 20} MiB"
                raise _ChildInterruptedError(JobOutcome.MEMOUT, message)
            if max_cpu_seconds and self._tree.cpu_seconds - start_cpu_seconds > max_cpu_seconds:
                raise _ChildInterruptedError(JobOutcome.LOST, "the CPU budget is spent")
        raise _ChildInterruptedError(JobOutcome.LOST, "the worker stopped")

    def _abort_child(self, result: JobFinished) -> JobFinished:
        """Kill the process tree, and return `result`, with the child's stack if it is a failure."""
        self._tree.update_cpu_seconds()
        if is_failure(result):
            self._tree.scan_descendants()  # while they are not yet orphans
            abort_process(self._tree.root)
            self._process.join(_STACK_DUMP_TIMEOUT_SECONDS)
            result.traceback = read_stack_dump(self._stack_pipe)
        self.close()
        return result

    def _collect_crash(self, cancelled: threading.Event) -> JobFinished:
        """Kill the descendants of a child that has died, and return the outcome of its job."""
        self._process.join(_EXIT_TIMEOUT_SECONDS)
        exit_code, stack = self._process.exitcode, read_stack_dump(self._stack_pipe)
        self.close()
        # Preemption kills the children first. In that case the parent is signalled next.
        if exit_code == -signal.SIGKILL and cancelled.wait(1):
            return JobFinished(JobOutcome.LOST, "the worker stopped")
        return JobFinished(JobOutcome.CRASH, _format_exit_code(exit_code), traceback=stack)

    def _wait_until_descendants_idle(self) -> bool:
        """Return whether the descendants of a finished job may stay, as an idle pool does.

        One that keeps computing would be charged to the next job.
        """
        deadline = time.monotonic() + _IDLE_TIMEOUT_SECONDS
        while (statuses := self._tree.count_descendant_statuses())[psutil.STATUS_RUNNING]:
            if time.monotonic() > deadline:
                return False
            time.sleep(_POLL_INTERVAL_SECONDS)
        return statuses[psutil.STATUS_ZOMBIE] <= _MAX_ZOMBIE_COUNT


class _ChildInterruptedError(Exception):
    """The child must be killed, and its job finishes with `result`."""

    def __init__(self, outcome: JobOutcome, message: str) -> None:
        self.result = JobFinished(outcome, message)


def _format_exit_code(exit_code: int | None) -> str:
    if exit_code is not None and exit_code < 0:
        return f"the process died of signal {-exit_code} ({signal.strsignal(-exit_code)})"
    return f"the process exited with status {exit_code}"
