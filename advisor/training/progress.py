"""Report a search's progress, as lines that also suit a log file."""

import time
from collections.abc import Callable

from ...common.metrics import orient_score
from ...common.text import format_count
from .leaderboard import Leaderboard

REPORT_INTERVAL_SECONDS = 2


class SearchProgress:
    """Shows why jobs cannot start and, if `enabled`, the best candidate as results arrive."""

    def __init__(
        self,
        leaderboard: Leaderboard,
        start_time: float,
        show_notice: Callable[[str], None],
        *,
        enabled: bool,
    ) -> None:
        self._leaderboard, self._start_time = leaderboard, start_time
        self._show_notice, self._enabled = show_notice, enabled
        self._blocked_reason: str | None = None
        self._reported_count, self._next_report_time = 0, 0.0

    def update(self, blocked_reason: str | None) -> None:
        if blocked_reason and blocked_reason != self._blocked_reason:
            self._show_notice(blocked_reason)
        self._blocked_reason = blocked_reason
        scores = {c.name: c.score for c in self._leaderboard.validated if c.score is not None}
        now = time.monotonic()
        if self._enabled and len(scores) > self._reported_count and now >= self._next_report_time:
            self._reported_count, self._next_report_time = (
                len(scores),
                now + REPORT_INTERVAL_SECONDS,
            )
            metric, best = (
                self._leaderboard.validation.settings.metric,
                max(scores, key=scores.__getitem__),
            )
            self._show_notice(
                f"{now - self._start_time:.0f}s | {format_count(len(scores), 'algorithm')} "
                f"validated | best {metric} {orient_score(metric, scores[best]):.4f}, by {best}"
            )
