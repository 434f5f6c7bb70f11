"""Read and file a campaign's predictions.

A run's predictions are committed with it, in the table `staged_predictions`, and later move to the
problem's file. The database decides which runs have predictions: a file is replaced before the
commit, so after a crash it may hold further runs, which are ignored.
"""

import errno
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

from ...common.errors import InputError, MetaloomError
from ...common.files import write_atomically
from ...common.messaging.status import FAILED_STATUSES
from ...common.predictions import (
    Predictions,
    concatenate_predictions,
    decode_predictions,
    normalize_predictions,
)
from .paths import PREDICTION_DIRECTORY_NAME, get_prediction_path
from .prediction_file import NamedRun, PredictionFile, write_prediction_file
from .reader import CampaignReader
from .writer import CampaignWriter

_RUN_KEY = "(problem, algorithm, fold) = (?, ?, ?)"
_TEMPORARY_PATTERN = f".{'[0-9a-f]' * 32}.tmp"  # what a killed `write_atomically` leaves


class RunPredictions:
    """The stored predictions of one problem, run by run. Use it as a context manager.

    Attributes
    ----------
    folds : dict of int to list of int
        By algorithm index, the folds that have predictions. Both are in ascending order.
    lost_runs : list of (int, int)
        The algorithm and fold of each run that is missing from the file, which a user may delete.
    """

    def __init__(self, reader: CampaignReader, problem: int) -> None:
        self._connection, self.problem = reader._connection, problem
        self._names = list(reader.settings.portfolio.algorithms)
        runs = self._connection.execute(
            "SELECT algorithm, fold, s.rowid FROM runs LEFT JOIN staged_predictions s "
            "USING (problem, algorithm, fold) WHERE problem = ? AND has_predictions ORDER BY 1, 2",
            [problem],
        ).fetchall()
        self._staged_ids = {(algorithm, fold): rowid for algorithm, fold, rowid in runs if rowid}
        self._file = None
        if reader.directory and len(self._staged_ids) < len(runs):
            path = locate_prediction_file(reader, problem, reader.directory)
            self._file = PredictionFile(path) if path.exists() else None
        filed_runs = self._file.locations if self._file else {}
        self.folds: dict[int, list[int]] = {}
        self.lost_runs: list[tuple[int, int]] = []
        for algorithm, fold, rowid in runs:
            if rowid or (self._names[algorithm], fold) in filed_runs:
                self.folds.setdefault(algorithm, []).append(fold)
            else:
                self.lost_runs.append((algorithm, fold))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def read_run(self, algorithm: int, fold: int) -> Predictions:
        """Return the predictions of a run in `folds`, with probabilities that sum to 1."""
        return normalize_predictions(self.read_rounded_run(algorithm, fold))

    def read_rounded_run(self, algorithm: int, fold: int) -> Predictions:
        """Return the predictions of a run in `folds`, as they are stored."""
        if rowid := self._staged_ids.get((algorithm, fold)):
            query = "SELECT content FROM staged_predictions WHERE rowid = ?"
            return decode_predictions(self._connection.execute(query, [rowid]).fetchone()[0], fold)
        assert self._file is not None
        return self._file.read_run(self._names[algorithm], fold)

    def read_algorithm(self, algorithm: int) -> Predictions:
        """Return the concatenated runs of an algorithm in `folds`."""
        runs = [self.read_run(algorithm, fold) for fold in self.folds[algorithm]]
        return concatenate_predictions(runs)

    def iter_named_runs(self) -> Iterator[NamedRun]:
        """Yield every run as it is stored, with the name of its algorithm."""
        for algorithm, folds in self.folds.items():
            for fold in folds:
                yield self._names[algorithm], self.read_rounded_run(algorithm, fold)


def iter_problem_predictions(
    reader: CampaignReader, problem: int, algorithms: Collection[int] | None = None
) -> Iterator[tuple[int, Predictions]]:
    """Yield each algorithm's index and predictions on a problem, with the folds concatenated.

    It leaves out the algorithms that failed on a fold, or lack the predictions of a successful
    run. One that racing eliminated, or whose label is pending, has fewer folds than the others.
    """
    rows = reader._connection.execute(
        "SELECT algorithm, status, count(*) FROM runs WHERE problem = ? GROUP BY 1, 2", [problem]
    ).fetchall()
    failed = {algorithm for algorithm, status, _ in rows if status in FAILED_STATUSES}
    run_counts = {algorithm: count for algorithm, status, count in rows if status == "ok"}
    with RunPredictions(reader, problem) as stored:
        for algorithm, folds in stored.folds.items():
            is_requested = algorithms is None or algorithm in algorithms
            if is_requested and algorithm not in failed and len(folds) == run_counts[algorithm]:
                yield algorithm, stored.read_algorithm(algorithm)


def load_problem_predictions(
    reader: CampaignReader, problem: int, algorithms: Collection[int] | None = None
) -> dict[int, Predictions]:
    """Return the result of `iter_problem_predictions` by algorithm index."""
    return dict(iter_problem_predictions(reader, problem, algorithms))


def require_predictions(reader: CampaignReader, purpose: str) -> None:
    """Raise InputError if the campaign has no predictions. `purpose` names what needs them."""
    if not reader.get_problems_with_predictions():
        raise InputError(format_missing_predictions(reader, purpose))


def format_missing_predictions(reader: CampaignReader, purpose: str) -> str:
    """Return the message that `purpose` needs predictions, and why the campaign lacks them."""
    if reader.directory is None:
        cause = "the builtin meta-data has none"
    elif reader.is_imported():
        cause = f"{reader.directory} was imported without them"
    elif not reader.get_successful_algorithms():
        return f"{purpose} needs stored predictions, and {reader.directory} has no successful run"
    elif not reader.stores_predictions():
        cause = f"{reader.directory} was collected with --no-predictions"
    else:
        cause = (
            f"the runs in {reader.directory} have none: they come from an earlier version of "
            "Metaloom, from --no-predictions or from the builtin meta-data"
        )
    return f"{purpose} needs stored predictions, and {cause}; collect a new campaign to get them"


def locate_prediction_file(reader: CampaignReader, problem: int, directory: Path) -> Path:
    """Return the path of a problem's file under `directory`, a campaign or an export."""
    record = reader.get_problem(problem)
    return get_prediction_path(directory, record.dataset_hash, record.target_index)


def write_problem_file(reader: CampaignReader, problem: int, directory: Path) -> Path | None:
    """Write all predictions of a problem under `directory`. Return None if there are none."""
    path = locate_prediction_file(reader, problem, directory)
    with RunPredictions(reader, problem) as stored:
        if not stored.folds:
            return None
        with write_atomically(path) as temporary_path:
            classes = reader.get_classes(problem)
            write_prediction_file(temporary_path, classes, stored.iter_named_runs())
    return path


def file_staged_predictions(writer: CampaignWriter, problem: int) -> None:
    """Move a problem's staged predictions to its file, or discard them if none are kept."""
    connection = writer._connection
    staged_runs = connection.execute(
        "SELECT problem, algorithm, fold FROM staged_predictions WHERE problem = ?", [problem]
    ).fetchall()
    if not staged_runs:
        return
    if not writer.stores_predictions():
        update = f"UPDATE runs SET has_predictions = 0 WHERE {_RUN_KEY}"
        connection.executemany(update, staged_runs)
    else:
        directory = writer.directory / PREDICTION_DIRECTORY_NAME
        try:
            write_problem_file(writer, problem, writer.directory)
        except OSError as error:
            cause = "the disk is full" if error.errno == errno.ENOSPC else error
            raise MetaloomError(
                f"cannot write to {directory}: {cause}; what was saved is intact, so remove the "
                "cause and run the same command again"
            ) from error
        _sync_directory(directory)  # the rename must be durable before the deletion is
    connection.execute("DELETE FROM staged_predictions WHERE problem = ?", [problem])


def file_all_predictions(writer: CampaignWriter) -> None:
    """File the predictions of pending labels too, commit, and release the database's free pages.

    If none are kept they stay staged, because the label's decision rule needs them.
    """
    connection = writer._connection
    if writer.stores_predictions():
        query = "SELECT DISTINCT problem FROM staged_predictions"
        for (problem,) in connection.execute(query).fetchall():
            file_staged_predictions(writer, problem)
    writer.commit()
    connection.execute("PRAGMA incremental_vacuum").fetchall()
    _delete_files(writer.directory, _TEMPORARY_PATTERN)


def delete_unused_predictions(writer: CampaignWriter, *, rewrite_files: bool = False) -> None:
    """Delete the files that no run refers to. Call it after a commit.

    With `rewrite_files`, also delete the predictions of deleted runs from the other files.
    """
    used_paths = {
        write_problem_file(writer, problem, writer.directory)
        if rewrite_files
        else locate_prediction_file(writer, problem, writer.directory)
        for problem in writer.get_problems_with_predictions()
    }
    _delete_files(writer.directory, "[0-9a-f]" * 64 + "-*.parquet", used_paths)
    _delete_files(writer.directory, _TEMPORARY_PATTERN)


def _delete_files(directory: Path, pattern: str, kept_paths: Collection[object] = ()) -> None:
    for path in list((directory / PREDICTION_DIRECTORY_NAME).glob(pattern)):
        if path not in kept_paths:
            path.unlink()


def _sync_directory(directory: Path) -> None:
    with suppress(OSError):  # Windows cannot open a directory
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
