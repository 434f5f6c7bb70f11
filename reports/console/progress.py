"""Show a campaign's progress on standard error: a live bar at a terminal, plain lines elsewhere."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from ...common.text import escape_control_characters, format_count
from ...scheduler.engine.progress import Progress, ProgressListener
from .formatting import create_console, format_duration

logger = logging.getLogger(__name__)

LINE_INTERVAL_SECONDS = 10


def format_progress(progress: Progress) -> str:
    """Format `progress` as one line."""
    slot_count = sum(worker.slot_count for worker in progress.workers)
    budget = f" of {format_duration(progress.cpu_budget)}" if progress.cpu_budget else ""
    parts = [
        f"labels {progress.labeled_count:,}/{progress.label_goal:,}",
        f"CPU {format_duration(progress.cpu_seconds)}{budget}",
        f"{format_count(len(progress.workers), 'worker')} ({format_count(slot_count, 'slot')})",
        format_count(progress.failed_run_count, "failed run"),
    ]
    if progress.described_count < progress.problem_count:
        parts.insert(0, f"meta-features {progress.described_count:,}/{progress.problem_count:,}")
    if holdout := progress.holdout:
        regret, baseline_regret = 100 * holdout.regret.value, 100 * holdout.single_best.value
        parts.append(f"holdout regret {regret:.2f} (single best {baseline_regret:.2f})")
    if progress.seconds_left:
        parts.append(f"about {format_duration(progress.seconds_left)} left")
    return " | ".join(parts)


class NoticePrinter:
    """Prints notices about the user's data and the reason why work is blocked, but no progress."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._blocked_reason: str | None = None
        self.last_progress: Progress | None = None

    def show_notice(self, text: str) -> None:
        """Print `text` on one line."""
        self._console.print(escape_control_characters(text), soft_wrap=True)

    def update_progress(self, progress: Progress) -> None:
        """Record `progress`, and print its `blocked_reason` if that has changed."""
        if progress.blocked_reason and progress.blocked_reason != self._blocked_reason:
            self.show_notice(progress.blocked_reason)
        self._blocked_reason = progress.blocked_reason
        self.last_progress = progress


class ProgressLinePrinter(NoticePrinter):
    """Also prints progress as plain lines."""

    _last_line_timestamp = -math.inf

    def update_progress(self, progress: Progress) -> None:
        """Print a line, unless one was printed in the last `LINE_INTERVAL_SECONDS`."""
        super().update_progress(progress)
        if progress.timestamp - self._last_line_timestamp >= LINE_INTERVAL_SECONDS:
            self.show_notice(format_progress(progress))
            self._last_line_timestamp = progress.timestamp


class ProgressBarPrinter(NoticePrinter):
    """Also draws a live progress bar."""

    def __init__(self, live: Live) -> None:
        super().__init__(live.console)
        self._live = live

    def update_progress(self, progress: Progress) -> None:
        """Redraw the bar, which follows the CPU budget or the labels, whichever is further."""
        super().update_progress(progress)
        cpu_fraction = progress.cpu_seconds / (progress.cpu_budget or math.inf)
        label_fraction = progress.labeled_count / max(progress.label_goal, 1)
        bar = ProgressBar(total=1, completed=max(cpu_fraction, label_fraction))
        self._live.update(Group(Text(format_progress(progress)), bar), refresh=True)


def _can_draw_bar(console: Console) -> bool:
    # At DEBUG level, child processes log straight to the terminal, and would overwrite the bar.
    if logger.isEnabledFor(logging.DEBUG):
        return False
    return console.is_terminal and not console.is_dumb_terminal and not console.is_jupyter


@contextmanager
def show_progress(enabled: bool) -> Iterator[ProgressListener]:
    """Yield a listener that prints notices and, if `enabled`, progress and a final summary."""
    console = create_console(stderr=True)
    if not enabled:
        yield NoticePrinter(console)
        return
    printer: NoticePrinter
    if _can_draw_bar(console):
        with Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False
        ) as live:
            printer = ProgressBarPrinter(live)
            yield printer
    else:
        printer = ProgressLinePrinter(console)
        yield printer
    if printer.last_progress:
        printer.last_progress.seconds_left = None
        printer.show_notice(format_progress(printer.last_progress))
