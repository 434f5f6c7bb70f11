"""The interface through which the scheduler runs jobs."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from ...common.config.campaign_settings import CampaignSettings
from ...common.messaging.campaign_heartbeat import CampaignHeartbeat
from ...common.messaging.jobs import Job
from ...common.messaging.results import ResultMessage, WorkerInfo


class Executor(Protocol):
    """Runs jobs asynchronously. Every submitted or recovered job ends with a `JobFinished`."""

    # The reason why jobs cannot start, with its remedy or its progress; None if they can.
    blocked_reason: str | None

    def recover_jobs(self) -> list[Job]:
        """Return the jobs that an earlier scheduler of this campaign left in flight."""

    def get_workers(self) -> list[WorkerInfo]:
        """Return the compatible workers that are online and accept jobs."""

    def get_worker_errors(self) -> dict[str, str]:
        """Return the reason for each worker that is excluded from some or all jobs, by name."""

    def submit(self, job: Job) -> None:
        """Queue `job`, without blocking."""

    def poll(self, timeout: float) -> list[ResultMessage]:
        """Return the new results, waiting up to `timeout` seconds for them."""

    def acknowledge(self) -> None:
        """Discard the results that `poll` has returned. Call it once they are committed."""

    def publish_heartbeat(self, heartbeat: CampaignHeartbeat) -> None:
        """Show the campaign's progress to other machines, if there are any. It never raises."""

    def cancel_jobs(self) -> None:
        """Stop all queued and running jobs, and delete their state."""

    def close(self) -> None:
        """Release local resources. Remote jobs continue, for the next scheduler to recover."""


# Creates an executor from a campaign's directory and settings.
ExecutorFactory = Callable[[Path, CampaignSettings], Executor]
