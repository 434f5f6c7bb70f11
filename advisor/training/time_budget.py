"""The clock of a fit with a time budget."""

import time
from collections.abc import Sized

# However long imports and reading take, training gets this share of the budget, up to this limit.
MIN_WORK_SHARE = 0.8
MAX_GUARANTEED_SECONDS = 2
_SAVING_SECONDS_PER_MEMBER = 0.1


class TimeBudget:
    """`seconds` of wall time from `start_time`, which is a value of `time.monotonic`."""

    def __init__(self, seconds: float, start_time: float, *, includes_saving: bool = False) -> None:
        self.seconds, self._includes_saving = seconds, includes_saving
        self._deadline = start_time + seconds
        self._guaranteed_seconds = min(MIN_WORK_SHARE * seconds, MAX_GUARANTEED_SECONDS)
        self._work_start_time: float | None = None

    @property
    def deadline(self) -> float:
        return max(self._deadline, self._get_work_start_time() + self._guaranteed_seconds)

    @property
    def remaining_seconds(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def work_seconds(self) -> float:
        """The time from the start of the first successful candidate to the deadline."""
        return self.deadline - self._get_work_start_time()

    def start_work(self, start_time: float) -> None:
        """Record when the first successful candidate started. Later calls have no effect."""
        self._work_start_time = self._work_start_time or start_time

    def predict_saving_seconds(self, members: Sized) -> float:
        return _SAVING_SECONDS_PER_MEMBER * len(members) * self._includes_saving

    def _get_work_start_time(self) -> float:
        return self._work_start_time or time.monotonic()
