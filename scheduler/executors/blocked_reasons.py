"""Explain why a cluster's jobs cannot start, and what would start them."""

import math
import shlex
import time

from ...common.messaging.broker import Broker
from .dataset_uploads import Upload
from .worker_health import Requirements, WorkerHealthTracker
from .worker_registry import WorkerRegistry

_MAX_LISTED_WORKERS = 3
# A shorter transfer is not reported.
_MIN_TRANSFER_SECONDS = 2
# How the reason starts if workers are online, but none can run a job. It names the algorithms.
NO_SUITABLE_WORKER = "waiting for a worker"
# Each change of the reason is printed, so progress changes in steps, and at most at this interval.
_PROGRESS_INTERVAL_SECONDS = 5
_PROGRESS_STEP_PERCENT = 5


class BlockedReasonFormatter:
    """Formats the value of `Executor.blocked_reason` from the state of the cluster."""

    def __init__(
        self, broker: Broker, registry: WorkerRegistry, health: WorkerHealthTracker
    ) -> None:
        self._broker, self._registry, self._health = broker, registry, health
        self._progress_text: str | None = None
        self._progress_time = -math.inf

    def format_reason(self, unmet: Requirements | None, upload: Upload | None) -> str | None:
        """Return the reason, or None if jobs can start. No worker satisfies `unmet`."""
        if not self._registry.workers:
            return self._format_missing_workers()
        if unmet:
            return self._format_unmet_requirements(unmet)
        text = self._format_upload(upload) or self._format_downloads()
        if text is None:
            self._progress_text = None
        elif (
            text != self._progress_text
            and time.monotonic() - self._progress_time >= _PROGRESS_INTERVAL_SECONDS
        ):
            self._progress_text, self._progress_time = text, time.monotonic()
        return self._progress_text

    def _format_missing_workers(self) -> str:
        state = "every worker is draining" if self._registry.heartbeats else "no worker is online"
        exclusions = [
            f"; worker {worker_name} excluded: {reason}"
            for worker_name, reason in self._registry.incompatible_workers.items()
        ]
        return (
            f"waiting: {state}; start one on any machine with "
            f"`metaloom worker --broker {self._broker}`"
        ) + "".join(exclusions[:_MAX_LISTED_WORKERS])

    def _format_unmet_requirements(self, unmet: Requirements) -> str:
        for worker in self._registry.workers:
            exclusion = self._health.get_exclusion(worker.name, unmet.capability)
            if exclusion and unmet.tags.issubset(worker.tags):
                return (
                    f"{NO_SUITABLE_WORKER} that can run {unmet.capability}; "
                    f"worker {worker.name} excluded: {exclusion.reason}"
                )
        tags = sorted(unmet.tags)
        options = " ".join(f"--tag {shlex.quote(tag)}" for tag in tags)
        return (
            f"{NO_SUITABLE_WORKER} with the {'tag' if len(tags) == 1 else 'tags'} "
            f"{', '.join(tags)}, which {unmet.capability} requires; other jobs stall behind it, so "
            f"start one with `metaloom worker {options} --broker {self._broker}`"
        )

    def _format_upload(self, upload: Upload | None) -> str | None:
        if upload is None or time.monotonic() - upload.start_time < _MIN_TRANSFER_SECONDS:
            return None
        percentage = _format_percentage(upload.written_count / upload.chunk_count)
        return f"uploading dataset {upload.dataset_name} to Redis: {percentage}"

    def _format_downloads(self) -> str | None:
        """Report the most advanced download, if no worker is doing anything else."""
        fractions = []
        for heartbeat in self._registry.heartbeats:
            for job in heartbeat.running_jobs:
                if job.download_fraction is None:
                    return None
                if job.elapsed_seconds >= _MIN_TRANSFER_SECONDS:
                    fractions.append(job.download_fraction)
        if not fractions:
            return None
        return f"workers are downloading a dataset from Redis: {_format_percentage(max(fractions))}"


def _format_percentage(fraction: float) -> str:
    return f"{100 * fraction // _PROGRESS_STEP_PERCENT * _PROGRESS_STEP_PERCENT:.0f}%"
