"""Summarize a job's results, for its Celery task."""

from collections import Counter
from dataclasses import dataclass, field

from ...common.messaging.results import JobFinished, JobResult, RunResult, is_failure
from ...common.messaging.status import RunStatus


@dataclass
class JobSummary:
    """The results of one job so far."""

    status_counts: Counter[RunStatus] = field(default_factory=Counter)
    first_failure: RunResult | JobFinished | None = None
    finished: JobFinished | None = None
    is_cancelled: bool = False  # by its scheduler

    def add_result(self, result: JobResult) -> None:
        """Add the job's next result."""
        if isinstance(result, JobFinished):
            self.finished = result
        else:
            self.status_counts[
                result.status if isinstance(result, RunResult) else RunStatus.OK
            ] += 1
        if is_failure(result):
            self.first_failure = self.first_failure or result

    def format_text(self) -> str:
        """Format the counts, the outcome and the first failed run as one line."""
        parts = [f"{count} {status}" for status, count in self.status_counts.items()]
        if finished := self.finished:
            parts.append(": ".join(filter(None, [finished.outcome, finished.message])))
        text = ", ".join(parts)
        if isinstance(run := self.first_failure, RunResult):
            text += f"; {run.algorithm}, fold {run.fold}: {run.message or run.status}"
        return text
