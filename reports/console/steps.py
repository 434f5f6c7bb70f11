"""Report the progress of a fixed number of steps, as lines that also suit a log file."""

import sys
import time

from .formatting import format_duration

REPORT_INTERVAL_SECONDS = 5


class StepReporter:
    """Writes a line to standard error at most once per `REPORT_INTERVAL_SECONDS`."""

    def __init__(self, title: str, *, enabled: bool) -> None:
        self._title, self._enabled = title, enabled
        self._start_time = self._last_report_time = time.monotonic()

    def __call__(self, done_count: int, total_count: int) -> None:
        now = time.monotonic()
        if self._enabled and now - self._last_report_time >= REPORT_INTERVAL_SECONDS:
            self._last_report_time = now
            remaining_seconds = (now - self._start_time) * (total_count / done_count - 1)
            remaining_text = f"about {format_duration(remaining_seconds)} left"
            print(
                f"{self._title} {done_count}/{total_count} | {remaining_text}",
                file=sys.stderr,
                flush=True,
            )
