"""Run a command, and convert its outcome to a message and an exit status."""

import atexit
import gc
import logging
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
lazy from importlib.metadata import version

from .arguments import Options, build_parser
lazy from .. import api
lazy from ..common.errors import InputError, MetaloomError
lazy from ..common.logging import log_to_stderr
lazy from ..common.text import escape_control_characters
lazy from .drain import run_drain
lazy from .fit import run_fit, run_predict
lazy from .remove import run_remove
lazy from .rerun import run_rerun
lazy from .select import run_select
lazy from .status import run_status
lazy from .views.collect import show_campaign_summary
lazy from .views.control import show_control_result
lazy from .views.demo import show_demo_introduction, show_demo_result
lazy from .views.export import show_exported_paths
lazy from .views.inspect import show_inspection
lazy from .views.json_output import show_json
lazy from .views.recommend import show_recommendations
lazy from .views.replay import show_replay
lazy from .views.report import show_report_path

logger = logging.getLogger(__name__)

EXIT_FAILURE = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130

# Each entry is a function, so that only the lazy imports of the selected command are resolved.
COMMANDS: dict[str, Callable[[Options], None]] = {
    "demo": lambda options: _run_demo(options),
    "inspect": lambda options: _run_inspect(options),
    "collect": lambda options: _call_and_show(api.collect, show_campaign_summary, options),
    "status": lambda options: run_status(options),
    "recommend": lambda options: _call_and_show(api.recommend, show_recommendations, options),
    "fit": lambda options: run_fit(options),
    "predict": lambda options: run_predict(options),
    "select": lambda options: run_select(options),
    "report": lambda options: _call_and_show(api.report, show_report_path, options),
    "replay": lambda options: _call_and_show(api.replay, show_replay, options),
    "export": lambda options: _call_and_show(api.export, show_exported_paths, options),
    "import": lambda options: _run_import(options),
    "merge": lambda options: _call_and_show(api.merge, show_campaign_summary, options),
    "remove": lambda options: run_remove(options),
    "rerun": lambda options: run_rerun(options),
    "pause": lambda options: show_control_result(api.pause(**options)),
    "resume": lambda options: show_control_result(api.resume(**options)),
    "set-budget": lambda options: show_control_result(api.set_budget(**options)),
    "drain": lambda options: run_drain(options),
    "worker": lambda options: api.worker(**options),
    "monitor": lambda options: api.monitor(**options),
}
_RESUMABLE_COMMANDS = ("collect", "demo")
_SERVICE_COMMANDS = ("worker", "monitor")  # their only output is their log


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's arguments, and return its exit status."""
    atexit.register(gc.freeze)  # the final garbage collection would take a tenth of a second
    argv = sys.argv[1:] if argv is None else argv
    parser = build_parser(argv)
    options = vars(parser.parse_args(argv))
    command = options.pop("command")
    if options.pop("version"):
        print("metaloom", version("metaloom"))
        return 0
    if command is None:
        parser.print_help(sys.stderr)
        return EXIT_INVALID_INPUT
    # For the user's own estimators and metrics; last, so that it shadows no installed package.
    sys.path.append(str(Path.cwd()))
    is_service = command in _SERVICE_COMMANDS
    default_level = "INFO" if is_service else "WARNING"
    level_name = "DEBUG" if options.pop("verbose") else default_level
    with log_to_stderr(level_name, include_libraries=is_service):
        return _run_command(command, options)


def _run_command(command: str, options: Options) -> int:
    """Run `command`, report an expected exception as one line, and return the exit status."""
    # Only the names: the value of --broker may contain a password.
    logger.debug("running %s with options: %s", command, ", ".join(options) or "none")
    start_time = time.perf_counter()
    try:
        COMMANDS[command](options)
    except KeyboardInterrupt:
        message = "stopped"
        if command in _RESUMABLE_COMMANDS:
            message += "; finished runs are saved, and the same command resumes"
        _report_failure(message)
        return EXIT_INTERRUPTED
    except BrokenPipeError:  # as with `| head`; the flush at exit would raise it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILURE
    except MetaloomError as error:
        _report_failure(f"error: {error}")
        return EXIT_INVALID_INPUT if isinstance(error, InputError) else EXIT_FAILURE
    except OSError as error:
        prefix = f"{error.filename}: " if error.filename else ""
        _report_failure(f"error: {prefix}{error.strerror or error}")
        return EXIT_FAILURE
    logger.debug("%s finished in %.2f s", command, time.perf_counter() - start_time)
    return 0


def _report_failure(message: str) -> None:
    """Print `message`, after the current exception's traceback if --verbose is set."""
    logger.debug("the command did not finish", exc_info=True)
    print(f"metaloom: {escape_control_characters(message)}", file=sys.stderr)


def _call_and_show[Result](
    api_function: Callable[..., Result], show_result: Callable[[Result], None], options: Options
) -> None:
    """Call `api_function` with `options`, and print its result as text or, with --json, as JSON."""
    as_json = options.pop("json", False)
    result = api_function(**options)
    if as_json:
        show_json(result)
    else:
        show_result(result)


def _run_demo(options: Options) -> None:
    show_demo_introduction()
    show_demo_result(api.demo(**options))


def _run_inspect(options: Options) -> None:
    _call_and_show(api.inspect, partial(show_inspection, path=options["data"]), options)


def _run_import(options: Options) -> None:
    importer = {"aslib": api.import_aslib, "csv": api.import_csv}[options.pop("format")]
    _call_and_show(partial(importer, options.pop("path")), show_campaign_summary, options)
