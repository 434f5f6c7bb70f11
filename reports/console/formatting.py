"""Format text and tables for a terminal.

Names from data files are printed literally: markup is off and control characters are escaped.
"""

from collections.abc import Iterable

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from ...common.text import escape_control_characters
from ...scheduler.metadata.bootstrap import Estimate


def create_console(*, stderr: bool = False) -> Console:
    """Create a console that interprets no markup, on standard output or standard error."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal and not console.is_jupyter:
        console.width = 200  # a pipe or a log file has no width to wrap at
    return console


def print_lines(*lines: str) -> None:
    """Print each line to standard output, without wrapping it."""
    if lines:
        create_console().print("\n".join(map(escape_control_characters, lines)), soft_wrap=True)


def print_table(
    headings: Iterable[str], rows: list[list[object]], max_rows: int | None = None
) -> None:
    """Print a table to standard output, or nothing if `rows` is empty.

    A heading that starts with `>` right-aligns its column. Rows beyond `max_rows` are only counted.
    """
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        alignment: JustifyMethod = "right" if heading.startswith(">") else "left"
        header = Text(escape_control_characters(heading.removeprefix(">")))
        table.add_column(header, justify=alignment, overflow="fold")
    for row in rows[:max_rows]:
        table.add_row(*(Text(escape_control_characters(cell)) for cell in row))
    create_console().print("", table)
    if max_rows and len(rows) > max_rows:
        print_lines(f"and {len(rows) - max_rows} more; --json lists them all")


def format_points(estimate: Estimate) -> str:
    """Format an estimate and its interval in percentage points, as in `1.50 [1.10, 2.00]`."""
    return f"{100 * estimate.value:.2f} [{100 * estimate.low:.2f}, {100 * estimate.high:.2f}]"


def format_duration(seconds: float) -> str:
    """Format a duration, as in `40ms`, `2.5s`, `3m 05s` or `1h 30m`."""
    if 0 < seconds < 0.095:
        return f"{max(1, 1000 * seconds):.0f}ms"
    if seconds < 59.5:
        return f"{seconds:.1f}s" if seconds < 10 else f"{seconds:.0f}s"
    minutes, remaining_seconds = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {remaining_seconds:02}s"
    return f"{minutes // 60}h {minutes % 60:02}m"
