"""The output of `metaloom report`."""

from pathlib import Path

from ...reports.console.formatting import print_lines


def show_report_path(path: Path) -> None:
    """Print only the path, so that a script can open it."""
    print_lines(str(path))
