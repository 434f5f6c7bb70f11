"""Publish a running campaign's progress to its listener, its database and its executor."""

import socket
import time
from collections import deque
from contextlib import suppress

import numpy as np

from ...common.messaging.campaign_heartbeat import CampaignHeartbeat
from ..executors.base import Executor
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from .holdout import HoldoutScorer
from .planner import Planner
from .progress import Progress, ProgressListener, RemainingTimeEstimator
from .result_recorder import ResultRecorder

REPORT_INTERVAL_SECONDS = 0.5
THROUGHPUT_WINDOW_SECONDS = 60
PAUSED_REASON = "paused; `metaloom resume` continues"


class ProgressReporter:
    """Reads the other components' state, and changes none of it."""

    def __init__(
        self,
        writer: CampaignWriter,
        executor: Executor,
        planner: Planner,
        recorder: ResultRecorder,
        listener: ProgressListener,
    ) -> None:
        self._writer, self._executor, self._listener = writer, executor, listener
        self._planner, self._recorder = planner, recorder
        self._time_estimator = RemainingTimeEstimator()
        self._holdout_scorer = HoldoutScorer(planner.pool, planner.holdout)
        self._worker_errors: dict[str, str] = {}
        self._suspended_algorithms: dict[str, str] = {}
        self._campaign_name = f"{socket.gethostname()}:{writer.directory.resolve()}"
        self._run_count_history = deque([(time.monotonic(), recorder.run_count)])
        self._last_report_time: float | None = None

    def is_report_due(self) -> bool:
        last_time = self._last_report_time
        return last_time is None or time.monotonic() - last_time > REPORT_INTERVAL_SECONDS

    def report_final_progress(self) -> None:
        """Report with an up-to-date holdout score, and mark the campaign as not running."""
        # After SIGHUP the terminal is gone, and the results must still be committed.
        with suppress(OSError):
            self.report_progress(is_paused=False, is_final=True)
        self._writer.set_attribute(Attribute.PROGRESS, None)

    def report_progress(self, *, is_paused: bool, is_final: bool = False) -> None:
        pool = self._planner.pool
        is_pending = pool.requested_fold_counts > pool.completed_fold_counts
        holdout_score = self._holdout_scorer.get_score(force_update=is_final)
        progress = Progress(
            timestamp=time.time(),
            problem_count=self._planner.description_goal,
            described_count=int(pool.catalogue.is_described.sum()),
            labeled_count=int(np.count_nonzero(pool.completed_fold_counts)),
            pending_count=int(np.count_nonzero(is_pending)),
            label_goal=self._planner.label_goal,
            cpu_seconds=self._recorder.cpu_seconds,
            cpu_budget=self._planner.budget.cpu_seconds,
            failed_run_count=self._recorder.failed_run_count,
            workers=self._executor.get_workers(),
            blocked_reason=PAUSED_REASON if is_paused else self._executor.blocked_reason,
            max_labels=self._planner.budget.max_labels,
            is_paused=is_paused,
            holdout=holdout_score,
        )
        progress.seconds_left = self._time_estimator.estimate_seconds_left(progress)
        self._writer.set_attribute(Attribute.HOLDOUT_SCORE, holdout_score)
        self._writer.set_attribute(Attribute.PROGRESS, progress)
        if self._last_report_time is not None:
            slot_count = sum(worker.slot_count for worker in progress.workers)
            slot_seconds = slot_count * (time.monotonic() - self._last_report_time)
            self._writer.increment_attribute(Attribute.SLOT_SECONDS, slot_seconds)
        self._report_suspended_algorithms()
        self._report_worker_errors()
        self._executor.publish_heartbeat(self._create_heartbeat(progress))
        self._listener.update_progress(progress)
        self._last_report_time = time.monotonic()

    def _report_suspended_algorithms(self) -> None:
        names = list(self._writer.settings.portfolio.algorithms)
        reasons = {names[index]: text for index, text in self._recorder.suspension.reasons.items()}
        self._writer.set_attribute(Attribute.SUSPENDED_ALGORITHMS, reasons)
        for name in reasons.keys() - self._suspended_algorithms.keys():
            self._listener.show_notice(
                f"algorithm {name} suspended: {reasons[name]}; --retry-failed runs it again, and "
                "`metaloom remove` deletes it"
            )
        self._suspended_algorithms = reasons

    def _report_worker_errors(self) -> None:
        """Announce each exclusion. `status` lists it until the worker is online without one."""
        errors = self._executor.get_worker_errors()
        for name, reason in errors.items():
            if name not in self._worker_errors:
                self._listener.show_notice(f"worker {name} excluded: {reason}")
        for worker in self._executor.get_workers():
            self._worker_errors.pop(worker.name, None)
        self._worker_errors |= errors
        self._writer.set_attribute(Attribute.WORKER_ERRORS, self._worker_errors)

    def _create_heartbeat(self, progress: Progress) -> CampaignHeartbeat:
        return CampaignHeartbeat(
            name=self._campaign_name,
            timestamp=progress.timestamp,
            labeled_count=progress.labeled_count,
            pending_count=progress.pending_count,
            label_goal=progress.label_goal,
            run_count=self._recorder.run_count,
            failed_run_count=progress.failed_run_count,
            runs_per_second=self._measure_throughput(),
            cpu_seconds=progress.cpu_seconds,
            cpu_budget=progress.cpu_budget,
            seconds_left=progress.seconds_left,
            is_paused=progress.is_paused,
            blocked_reason=progress.blocked_reason,
            worker_errors=self._worker_errors,
            suspended_algorithms=self._suspended_algorithms,
        )

    def _measure_throughput(self) -> float:
        """Return the runs per second over the last `THROUGHPUT_WINDOW_SECONDS`."""
        now, history = time.monotonic(), self._run_count_history
        while len(history) > 1 and now - history[0][0] > THROUGHPUT_WINDOW_SECONDS:
            history.popleft()
        start_time, start_count = history[0]
        history.append((now, self._recorder.run_count))
        return (self._recorder.run_count - start_count) / max(now - start_time, 1e-9)
