"""Capture the traceback, the warnings and the stack of a run that fails.

A campaign stores each distinct text once, so the texts are bounded, and leave out what differs
between processes, machines and folds: addresses, installation paths and the calling frames.
"""

import faulthandler
import os
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from ...common.errors import MAX_MESSAGE_LENGTH, normalize_error_text

MAX_TRACEBACK_LENGTH = 8000
MAX_WARNING_COUNT = 10  # per run

_WORKER_DIRECTORY = Path(__file__).parents[1]
# The code that calls an estimator. Its frames depend on the fold and on the type of job.
_CALLER_DIRECTORIES = tuple(
    f"{_WORKER_DIRECTORY / name}{os.sep}"
    for name in ("process", "evaluation", "fast_paths", "sharing")
)
_FRAME_PATH_PATTERN = re.compile(r'(?<=File ")[^"\n]+(?=", line )')
# A computed number in a warning, such as a duality gap.
_COMPUTED_NUMBER_PATTERN = re.compile(r"\b\d+\.(?:\d+e[-+]\d+|\d{5,})\b")


def format_traceback(error: BaseException) -> str:
    """Format `error` as Python does, from the first frame of the estimator."""
    entry = error.__traceback__
    while entry and entry.tb_next and _is_caller(entry.tb_frame.f_code.co_filename):
        entry = entry.tb_next
    return _normalize_traceback("".join(traceback.format_exception(type(error), error, entry)))


def enable_stack_dumps(stack_pipe: Connection) -> None:
    """Write this process's Python stack to `stack_pipe` if it crashes or `abort_process` is called.

    This works while native code holds the GIL, and costs nothing until then.
    """
    if sys.platform == "win32":
        return
    signal.signal(signal.SIGUSR2, signal.SIG_DFL)  # `chain` then makes the signal fatal
    faulthandler.enable(stack_pipe.fileno(), all_threads=False, c_stack=False)
    faulthandler.register(signal.SIGUSR2, stack_pipe.fileno(), all_threads=False, chain=True)
    os.register_at_fork(after_in_child=faulthandler.disable)


def abort_process(process: psutil.Process) -> None:
    """Make a process that has called `enable_stack_dumps` write its stack and die."""
    with suppress(psutil.Error):
        process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGUSR2)


def read_stack_dump(stack_pipe: Connection) -> str | None:
    """Return the stack that a dead process wrote, in the order of a traceback, or None."""
    if sys.platform == "win32" or not stack_pipe.poll():
        return None
    dump = os.read(stack_pipe.fileno(), 2**16).decode(errors="replace")
    frames = [line for line in dump.splitlines() if _FRAME_PATH_PATTERN.search(line)][::-1]
    is_caller = [_is_caller(_FRAME_PATH_PATTERN.findall(frame)[0]) for frame in frames]
    start_index = is_caller.index(True) if any(is_caller) else 0  # skips loky's frames
    while start_index < len(frames) - 1 and is_caller[start_index]:
        start_index += 1
    lines = ["Stack (most recent call last):", *frames[start_index:]]
    return _normalize_traceback("\n".join(lines)) if frames else None


class WarningRecorder:
    """Passes the text of each distinct warning of this process to `record`, and prints none."""

    pid: int | None = None  # of the process that has a recorder

    def __init__(self, record: Callable[[str], None]) -> None:
        self._record = record
        self._texts: set[str] = set()

    def install(self) -> None:
        """Replace the warning filters, which an estimator or an import may have changed."""
        WarningRecorder.pid = os.getpid()
        warnings.resetwarnings()
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", _RecordedWarning)
        warnings.simplefilter("ignore", ResourceWarning)  # the garbage collector's, at any time
        warnings.showwarning = self._show_warning  # type: ignore[assignment]

    def reset(self) -> None:
        """Start the next run, whose warnings may repeat earlier ones."""
        self._texts.clear()

    def _show_warning(self, message: Warning | str, category: type[Warning], *_: object) -> None:
        if len(self._texts) < MAX_WARNING_COUNT and os.getpid() == self.pid:
            text = _format_warning(category.__name__, str(message)[: 2 * MAX_MESSAGE_LENGTH])
            if text not in self._texts:
                self._texts.add(text)
                self._record(text)


class _RecordedWarningType(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return os.getpid() == WarningRecorder.pid


class _RecordedWarning(Warning, metaclass=_RecordedWarningType):
    """A category that matches every warning in the recorder's process, and none in any other.

    scikit-learn copies the filters to the processes of `n_jobs`, which would print their warnings.
    """


@lru_cache  # estimators repeat a warning thousands of times
def _format_warning(category_name: str, message: str) -> str:
    message = _COMPUTED_NUMBER_PATTERN.sub("<number>", " ".join(message.split()))
    return normalize_error_text(f"{category_name}: {message}")[:MAX_MESSAGE_LENGTH]


def _is_caller(path: str) -> bool:
    return path.startswith(_CALLER_DIRECTORIES)


def _normalize_traceback(text: str) -> str:
    text = _FRAME_PATH_PATTERN.sub(lambda match: _remove_import_root(match[0]), text)
    text = normalize_error_text(text).rstrip()
    if len(text) <= MAX_TRACEBACK_LENGTH:
        return text
    marker = "\n[truncated]\n"
    part_length = (MAX_TRACEBACK_LENGTH - len(marker)) // 2
    return text[:part_length] + marker + text[-part_length:]


def _remove_import_root(path: str) -> str:
    """Return `path` relative to its entry in `sys.path`, as in sklearn/svm/_base.py."""
    roots = [*sys.path, _WORKER_DIRECTORY.parent]
    return min((path.removeprefix(f"{root}{os.sep}") for root in roots if root), key=len)
