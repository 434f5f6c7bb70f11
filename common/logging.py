"""Send the `metaloom` logger's records to standard error, for the command line.

The library installs no handlers: in a Python program, the standard logging configuration applies.
"""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, override

from .text import escape_control_characters

CHILD_LEVEL_VARIABLE = "METALOOM_CHILD_LOG_LEVEL"

_FORMATS = {
    "DEBUG": "%(asctime)s.%(msecs)03d %(levelname)s %(name)s[%(process)d]: %(message)s",
    "INFO": "%(asctime)s %(message)s",
    "WARNING": "%(message)s",
}


class _EscapingFormatter(logging.Formatter):
    """Escapes control characters, as messages contain names from data files."""

    @override
    def formatMessage(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().formatMessage(record))

    @override
    def format(self, record: logging.LogRecord) -> str:
        # The message is one line by now; a traceback keeps its line breaks.
        return "\n".join(map(escape_control_characters, super().format(record).split("\n")))


class _CurrentStderrHandler(logging.StreamHandler[Any]):
    """Looks up `sys.stderr` for each record.

    The live progress bar replaces `sys.stderr` with a proxy that prints above the bar.
    """

    @override
    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)

    @override
    def flush(self) -> None:
        # `logging.shutdown` calls this at exit, when the last record's stream may be closed.
        self.stream = sys.stderr
        super().flush()


def _install_handler(level_name: str) -> logging.Handler:
    handler = _CurrentStderrHandler()
    handler.setFormatter(_EscapingFormatter(_FORMATS[level_name], datefmt="%H:%M:%S"))
    package_logger = logging.getLogger("metaloom")
    package_logger.addHandler(handler)
    package_logger.setLevel(level_name)
    package_logger.propagate = False  # a handler on the root logger would repeat each record
    return handler


@contextmanager
def log_to_stderr(level_name: str, *, include_libraries: bool = False) -> Iterator[None]:
    """Log to standard error within the block, and restore the configuration afterwards.

    `level_name` is DEBUG, INFO or WARNING, and also selects the format. Processes started within
    the block inherit it through `configure_child_logging`. With `include_libraries`, the warnings
    of other libraries, such as Celery, go through the same handler.
    """
    package_logger = logging.getLogger("metaloom")
    with ExitStack() as cleanup:
        cleanup.callback(package_logger.setLevel, package_logger.level)
        cleanup.callback(setattr, package_logger, "propagate", package_logger.propagate)
        handler = _install_handler(level_name)
        cleanup.callback(package_logger.removeHandler, handler)
        if include_libraries:
            logging.root.addHandler(handler)
            cleanup.callback(logging.root.removeHandler, handler)
        os.environ[CHILD_LEVEL_VARIABLE] = level_name
        cleanup.callback(os.environ.pop, CHILD_LEVEL_VARIABLE, None)
        yield


def configure_child_logging() -> None:
    """Log at the level of the command that started this process, if a command did.

    Call it at the start of a child process. Further calls have no effect.
    """
    level_name = os.environ.get(CHILD_LEVEL_VARIABLE)
    if level_name in _FORMATS and not logging.getLogger("metaloom").handlers:
        _install_handler(level_name)
