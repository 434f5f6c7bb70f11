"""Execute a run in the calling process, under the same conditions as in a child process."""

import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

from threadpoolctl import threadpool_limits

from ...common.data.dataset import Dataset
from ...common.messaging.jobs import EvaluateJob
from ...common.messaging.results import RunResult
from .job_execution import execute_steps
from .supervisor import SINGLE_THREAD_ENVIRONMENT

_NOTE_PREFIX = "Raised by the run "


def execute_in_foreground(
    job: EvaluateJob, dataset: Dataset, allowed_packages: Collection[str]
) -> RunResult:
    """Execute the first run of `job` without limits. Show its warnings, and raise its exception."""
    with closing(execute_steps(job, dataset, allowed_packages, raise_errors=True)) as steps:
        next(steps)  # the setup loads the native libraries, which must precede their limit
        with _limit_native_threads(), warnings.catch_warnings(action="default"):
            try:
                run = next(steps)
            except Exception as error:
                error.add_note(_NOTE_PREFIX + job.title)
                raise
    assert isinstance(run, RunResult)
    return run


def is_raised_by_run(error: Exception) -> bool:
    """Return whether `error` comes from a run of `execute_in_foreground`, not from its setup."""
    return any(note.startswith(_NOTE_PREFIX) for note in getattr(error, "__notes__", ()))


@contextmanager
def _limit_native_threads() -> Iterator[None]:
    """Allow one thread to the loaded libraries, and to the processes that the block starts."""
    previous_values = {name: os.environ.get(name) for name in SINGLE_THREAD_ENVIRONMENT}
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    try:
        with threadpool_limits(1):
            yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
