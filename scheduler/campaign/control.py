"""Pause, resume or change the budget of a campaign whose scheduler runs in another process."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...common.errors import InputError, MetaloomError
from ..engine.progress import Progress
from ..storage.connection import is_locked, open_reader
from ..storage.control_file import read_control_state, write_control_state
from ..storage.schema import Attribute

CONFIRMATION_TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 0.1
_GET_APPLIED_VALUE: dict[str, Callable[[Progress], object]] = {
    "is_paused": lambda progress: progress.is_paused,
    "max_labels": lambda progress: progress.max_labels,
    "cpu_seconds": lambda progress: progress.cpu_budget,
}


def change_control_state(directory: Path, **changes: Any) -> None:
    """Set fields of `ControlState`, and return once the scheduler has applied them or has exited.

    Raises InputError if no scheduler is running, and MetaloomError if it does not respond.
    """
    _read_progress(directory)  # raises unless it is a campaign
    if not is_locked(directory):
        raise InputError(
            f"no scheduler is running on {directory}; `metaloom collect` starts one, and takes "
            "the budget as options"
        )
    write_control_state(directory, replace(read_control_state(directory), **changes))
    deadline = time.monotonic() + CONFIRMATION_TIMEOUT_SECONDS
    while is_locked(directory):
        progress = _read_progress(directory)
        if progress and all(_GET_APPLIED_VALUE[name](progress) == x for name, x in changes.items()):
            return
        if time.monotonic() > deadline:
            raise MetaloomError(
                f"the scheduler of {directory} has not responded in {CONFIRMATION_TIMEOUT_SECONDS} "
                "s; it applies the change when it does, for example after reading its data"
            )
        time.sleep(_POLL_INTERVAL_SECONDS)


def _read_progress(directory: Path) -> Progress | None:
    with open_reader(directory, snapshot=False) as reader:
        return reader.get_attribute(Attribute.PROGRESS, Progress)
