"""The `remove` command, which shows what it would delete and asks before it does."""

import sys

from .. import api
from ..common.errors import InputError
from ..common.text import escape_control_characters, format_count
from ..reports.console.formatting import format_duration, print_lines
from .arguments import Options
from .views.json_output import show_json


def run_remove(options: Options) -> None:
    as_json, is_confirmed = options.pop("json", False), options.pop("yes", False)
    is_dry_run = options.pop("dry_run", False)
    if not is_dry_run and not is_confirmed:
        _confirm_removal(api.remove(dry_run=True, **options))
    removal = api.remove(dry_run=is_dry_run, **options)
    if as_json:
        show_json(removal)
    else:
        print_lines(_format_removal(removal))


def _confirm_removal(removal: api.Removal) -> None:
    """Ask on standard error, to keep --json output clean, and raise unless the answer is yes."""
    print(escape_control_characters(_format_removal(removal)), file=sys.stderr)
    print("This cannot be undone. Delete them? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().casefold() not in ("y", "yes"):
        raise InputError("not confirmed, so nothing was deleted; --yes skips the question")


def _format_removal(removal: api.Removal) -> str:
    parts = [f"algorithm {name}" for name in removal.algorithms]
    parts += [f"dataset {name}" for name in removal.datasets]
    problems = f"{format_count(removal.problems, 'problem')}, " if removal.datasets else ""
    return (
        f"{'deleted' if removal.deleted else 'would delete'} {', '.join(parts)}: {problems}"
        f"{format_count(removal.runs, 'run')}, {format_duration(removal.cpu_seconds)} of CPU"
    )
