"""The output of --watch: a result that is read and shown again until the user interrupts."""

import io
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from typing import override

import msgspec
from rich.live import Live
from rich.text import Text

from ...common.errors import MetaloomError
from ...reports.console.formatting import create_console, print_lines

logger = logging.getLogger(__name__)

WATCH_INTERVAL_SECONDS = 2


class _TerminalBuffer(io.StringIO):
    """Captures output that is formatted for the terminal's width and styles."""

    @override
    def isatty(self) -> bool:
        return True


def watch_json(read_result: Callable[[], object]) -> None:
    """Print each result as one line of JSON, in ASCII. Errors go to the log."""
    for result in _poll_results(read_result):
        if isinstance(result, MetaloomError):
            logger.warning("%s", result)
        else:
            # The round trip through msgspec converts structs to objects and NaN to null.
            document = msgspec.json.decode(msgspec.json.encode(result, enc_hook=str))
            print(json.dumps(document), flush=True)


def watch_text[Result](
    read_result: Callable[[], Result], show_result: Callable[[Result], None]
) -> None:
    """Redraw each result in place at a terminal, and append it to any other output."""

    def show_frame(result: Result | MetaloomError) -> None:
        print_lines(time.strftime("%Y-%m-%d %H:%M:%S"))
        if isinstance(result, MetaloomError):
            print_lines(f"error: {result}; retrying")
        else:
            show_result(result)

    console = create_console()
    if not console.is_terminal or console.is_dumb_terminal:
        for result in _poll_results(read_result):
            show_frame(result)
            print(flush=True)
        return
    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        for result in _poll_results(read_result):
            with redirect_stdout(_TerminalBuffer()) as buffer:
                show_frame(result)
            live.update(Text.from_ansi(buffer.getvalue().rstrip()), refresh=True)


def _poll_results[Result](read_result: Callable[[], Result]) -> Iterator[Result | MetaloomError]:
    """Yield a result at every interval, without end.

    An error of the first read is raised. A later one is yielded, as it may be a transient outage.
    """
    result: Result | MetaloomError = read_result()
    while True:
        yield result
        time.sleep(WATCH_INTERVAL_SECONDS)
        try:
            result = read_result()
        except MetaloomError as error:
            result = error
