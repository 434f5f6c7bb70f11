"""The output of `metaloom export`."""

from pathlib import Path

from ...reports.console.formatting import print_lines


def show_exported_paths(paths: list[Path]) -> None:
    """Print one path per line."""
    print_lines(*map(str, paths))
