"""The output of `metaloom pause`, `resume` and `set-budget`."""

from ...reports.console.formatting import format_duration, print_lines
lazy from ...api import Status


def show_control_result(status: Status) -> None:
    """Print the scheduler's state and budget on one line."""
    state = "paused; the jobs already sent will finish" if status.paused else "running"
    label_limit = "" if status.max_labels is None else f" of {status.max_labels:,}"
    cpu_limit = f" of {format_duration(status.cpu_budget)}" if status.cpu_budget else ""
    print_lines(
        f"{state if status.running else 'the scheduler has stopped'} | "
        f"labels {status.labeled:,}{label_limit} | "
        f"CPU {format_duration(status.cpu_seconds)}{cpu_limit}"
    )
