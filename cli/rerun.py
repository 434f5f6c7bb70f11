"""The command `metaloom rerun`: repeat a run, and show its scores or its traceback."""

import faulthandler
import sys
import traceback
from bdb import BdbQuit
from contextlib import suppress
lazy import pdb

from .. import api
from ..common.errors import MetaloomError, format_exception
from ..common.text import escape_control_characters
from ..reports.console.formatting import format_duration, print_lines, print_table
from .arguments import Options
lazy from ..api._rerun import Rerun
lazy from ..worker.process.foreground import is_raised_by_run


def run_rerun(options: Options) -> None:
    """Repeat the run that `options` name. Raise `MetaloomError` if it fails."""
    should_debug = options.pop("pdb", False)
    if not faulthandler.is_enabled():
        with suppress(OSError):  # standard error may have no file descriptor
            faulthandler.enable()  # shows the stack of a run that segfaults
    try:
        result = api.rerun(**options)
    except BdbQuit:
        raise KeyboardInterrupt from None
    except Exception as error:
        if not is_raised_by_run(error):
            raise
        lines = "".join(traceback.format_exception(error)).splitlines()
        print(*map(escape_control_characters, lines), sep="\n", file=sys.stderr)
        if should_debug:
            pdb.post_mortem(error)  # type: ignore[arg-type]
        hint = "" if should_debug else "; pass --pdb to debug it"
        raise MetaloomError(f"the run raised {format_exception(error)}{hint}") from None
    _show_rerun(result)


def _show_rerun(result: Rerun) -> None:
    print_lines(
        f"{result.algorithm} on {result.dataset}, target {result.target}, fold {result.fold}: "
        f"ok in {format_duration(result.cpu_seconds)} of CPU",
        f"stored status: {result.stored_status or 'none; the campaign has not made this run'}",
        *filter(None, [result.message]),
    )
    print_table(
        ["metric", ">rerun", ">stored"],
        [
            [
                name,
                *(
                    _format_score(scores.get(name))
                    for scores in (result.scores, result.stored_scores)
                ),
            ]
            for name in result.scores | result.stored_scores
        ],
    )


def _format_score(score: float | None) -> str:
    return "-" if score is None else f"{score:.6f}"
