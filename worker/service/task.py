"""The Celery task that runs a job. Flower shows and counts its state."""

from collections.abc import Callable
from typing import Any

from celery import Celery, Task
from celery.exceptions import Retry, Terminated

from ...common.messaging.celery_app import TASK_NAME
from ...common.messaging.status import JobOutcome
from .job_summary import JobSummary


class JobFailedError(Exception):
    """A job has a failed run, or has failed itself. `run_traceback` is the child process's."""

    def __init__(self, message: str, run_traceback: str = "") -> None:
        super().__init__(message)
        self.run_traceback = run_traceback


class JobReturned(Retry):
    """A job was lost or declined. It only sets the state: the scheduler sends the work again."""

    def __repr__(self) -> str:
        return f"JobReturned({self.message!r})"


class _JobTask(Task):
    """Replaces the traceback in a task's event, which would show only this module's frames."""

    throws = (JobFailedError, Terminated)  # Celery logs no traceback for these

    def on_failure(self, error: Exception, _id: str, _args: Any, _kwargs: Any, info: Any) -> None:
        """Report the traceback of the failed run."""
        if isinstance(error, JobFailedError):
            info.traceback = error.run_traceback

    def on_retry(self, error: Exception, _id: str, _args: Any, _kwargs: Any, info: Any) -> None:
        """Report no traceback for a returned job."""
        info.traceback = ""


def register_job_task(app: Celery, process_job: Callable[[str, str], JobSummary]) -> None:
    """Register the task that calls `process_job` with a campaign ID and a job ID.

    Its state is FAILURE if a run or the job failed, SUCCESS if the job is otherwise done, REVOKED
    if the scheduler cancelled it, and RETRY if it was lost or declined.
    """

    def run_task(campaign_id: str, job_id: str) -> str:
        summary = process_job(campaign_id, job_id)
        text = summary.format_text()
        if failure := summary.first_failure:
            raise JobFailedError(text, failure.traceback or failure.message or text)
        if summary.finished and summary.finished.outcome == JobOutcome.DONE:
            return text
        if summary.is_cancelled:
            raise Terminated("cancelled")
        raise JobReturned(text)

    app.task(run_task, name=TASK_NAME, base=_JobTask, shared=False)
