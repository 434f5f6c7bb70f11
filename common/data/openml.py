"""Download datasets, tasks and suites from OpenML through its Python client, which caches them."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
lazy from unittest.mock import patch

from msgspec.structs import replace

from ..errors import InputError
from ..types import IntArray
from ..units import parse_duration
from .read_options import ReadOptions, has_split_option

logger = logging.getLogger(__name__)

OPENML_ADDRESS = re.compile(r"openml(-task)?(-suite)?:(.*)")
TIMEOUT_VARIABLE = "METALOOM_OPENML_TIMEOUT"
DEFAULT_TIMEOUT = "30s"


class TaskId(int):
    """The ID of a task. A plain `int` is the ID of a dataset."""


class OpenMLDownload(NamedTuple):
    """A dataset's cached file, with OpenML's target, ignored columns and, for a task, folds.

    `target` is a comma-separated list if there are several. `ignored_columns` includes those
    several targets, and may include names that the file lacks.
    """

    name: str
    path: Path
    target: str | None
    ignored_columns: tuple[str, ...]
    folds: tuple[tuple[IntArray, IntArray], ...] | None

    def apply_defaults(self, options: ReadOptions) -> ReadOptions:
        """Return `options` with OpenML's target and folds, unless they have their own.

        Raises `InputError` if `options` do not choose among several targets.
        """
        if options.target is None and len(targets := _split_names(self.target)) > 1:
            raise InputError(
                f"OpenML lists {len(targets)} targets ({', '.join(map(repr, targets[:10]))}"
                f"{', ...' if len(targets) > 10 else ''}); choose one with --target"
            )
        splitter = options.splitter if has_split_option(options) else self.folds
        return replace(options, target=options.target or self.target, splitter=splitter)


def format_address(openml_id: int) -> str:
    """Return the address of one dataset or task."""
    return f"openml{'-task' if isinstance(openml_id, TaskId) else ''}:{openml_id}"


def resolve_dataset_ids(address: str) -> list[int]:
    """Return the ID in `openml:31` or `openml-task:31`, or the IDs of a suite's datasets or tasks.

    Raises `InputError` if the ID is not a number or the suite cannot be downloaded.
    """
    task_marker, suite_marker, id_text = OPENML_ADDRESS.findall(address)[0]
    if not id_text.isdecimal():
        raise InputError(
            f"{address}: expected a number, as in openml:31, openml-task:31 or openml-suite:99"
        )
    ids = [int(id_text)]
    if suite_marker:
        try:
            with _open_client() as openml:
                suite = openml.study.get_suite(int(id_text))
                ids = list(dict.fromkeys(suite.tasks if task_marker else suite.data))
        except InputError as error:
            raise InputError(f"{address}: {error}") from None
    return list(map(TaskId, ids)) if task_marker else ids


def download_dataset(openml_id: int) -> OpenMLDownload:
    """Download a dataset or a task unless it is cached. Raises `InputError` on any failure."""
    logger.info("fetching %s", format_address(openml_id))
    dataset_id, task, folds = openml_id, None, None
    with _open_client() as openml:
        if isinstance(openml_id, TaskId):
            task = openml.tasks.get_task(int(openml_id))
            dataset_id, folds = task.dataset_id, _download_folds(task)
        dataset = openml.datasets.get_dataset(dataset_id, download_data=True)
    target = task.target_name if task else dataset.default_target_attribute
    name_lists = [dataset.row_id_attribute, *(dataset.ignore_attribute or ())]
    if len(_split_names(dataset.default_target_attribute)) > 1:
        name_lists.append(dataset.default_target_attribute)  # the others would leak the chosen one
    return OpenMLDownload(
        dataset.name,
        Path(dataset.parquet_file or dataset.data_file),
        target,
        tuple(name for names in name_lists for name in _split_names(names)),
        folds,
    )


def _split_names(names: str | None) -> list[str]:
    stripped_names = (name.strip().strip("\"'") for name in (names or "").split(","))
    return [name for name in stripped_names if name]


def _download_folds(task: Any) -> tuple[tuple[IntArray, IntArray], ...]:
    """Return the folds of every repeat; of a learning curve, those with all training rows."""
    if not hasattr(task, "target_name"):
        raise InputError(f"a task of the type {task.task_type!r} has no target")
    repeat_count, fold_count, sample_count = task.get_split_dimensions()
    return tuple(
        task.get_train_test_split_indices(fold=fold, repeat=repeat, sample=sample_count - 1)
        for repeat in range(repeat_count)
        for fold in range(fold_count)
    )


@contextmanager
def _open_client() -> Iterator[Any]:
    """Yield the `openml` module, and convert any exception in the block to `InputError`."""
    try:
        import openml
    except ImportError:
        raise InputError("package openml is not installed; run `pip install openml`") from None
    timeout_seconds = parse_duration(os.environ.get(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT))
    try:
        with _apply_timeout(timeout_seconds):
            yield openml
    except InputError:
        raise
    except Exception as error:  # the client propagates those of requests, MinIO and its parser
        cause = " ".join(str(getattr(error, "message", error)).split())[:300]
        if "timed out" in str(error):
            cause = f"timed out after {timeout_seconds:g} s of silence; {TIMEOUT_VARIABLE} sets it"
        raise InputError(f"OpenML download failed ({cause})") from None


@contextmanager
def _apply_timeout(timeout_seconds: float) -> Iterator[None]:
    """Limit each wait for the server. The client has no such setting.

    Both of its HTTP libraries, requests and MinIO, call the method that is replaced here.
    """
    from urllib3 import HTTPConnectionPool, Retry  # a dependency of the optional client

    urlopen = HTTPConnectionPool.urlopen

    def open_with_timeout(*arguments: Any, **keywords: Any) -> Any:
        limits: dict[str, Any] = {"timeout": timeout_seconds, "retries": Retry(0, read=False)}
        return urlopen(*arguments, **keywords | limits)

    with patch.object(HTTPConnectionPool, "urlopen", open_with_timeout):
        yield
