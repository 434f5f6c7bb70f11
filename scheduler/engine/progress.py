"""A running campaign's progress, and an estimate of its remaining time."""

from typing import Protocol

from msgspec import Struct

from ...common.messaging.results import WorkerInfo
from ..metadata.bootstrap import RegretComparison

# The label rate is not extrapolated from fewer labels.
_MIN_LABEL_COUNT = 3


class Progress(Struct):
    """A snapshot of a running campaign. It is stored, so that `status` can show it."""

    timestamp: float
    problem_count: int
    described_count: int
    labeled_count: int
    pending_count: int
    label_goal: int
    cpu_seconds: float
    cpu_budget: float | None
    failed_run_count: int
    workers: list[WorkerInfo]
    blocked_reason: str | None
    holdout: RegretComparison | None = None
    seconds_left: float | None = None
    max_labels: int | None = None
    is_paused: bool = False


class ProgressListener(Protocol):
    """Shows a campaign's progress to the user."""

    def show_notice(self, text: str) -> None: ...

    def update_progress(self, progress: Progress) -> None: ...


class RemainingTimeEstimator:
    """Extrapolates this process's rates to the label goal or the CPU budget, whichever is first."""

    def __init__(self) -> None:
        self._start: Progress | None = None

    def estimate_seconds_left(self, current: Progress) -> float | None:
        """Return the remaining wall time, or None until a rate is known."""
        # Start-up, describing and waiting for workers do not reflect the labeling rate.
        is_describing = current.described_count < current.problem_count
        if self._start is None or current.blocked_reason or is_describing:
            self._start = current
        remaining_ratios = []
        if (label_count := current.labeled_count - self._start.labeled_count) >= _MIN_LABEL_COUNT:
            remaining_ratios.append((current.label_goal - current.labeled_count) / label_count)
        cpu_seconds = current.cpu_seconds - self._start.cpu_seconds
        if current.cpu_budget and cpu_seconds > 0:
            remaining_ratios.append((current.cpu_budget - current.cpu_seconds) / cpu_seconds)
        if not remaining_ratios:
            return None
        return max(0.0, min(remaining_ratios) * (current.timestamp - self._start.timestamp))
