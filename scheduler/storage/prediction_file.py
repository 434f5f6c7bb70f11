"""The Parquet file of one problem's predictions. It has a row per run and tested row.

docs/predictions.md describes its columns. A row group holds whole runs, so neither writing nor
reading needs more memory than one group.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ...common.errors import MetaloomError
from ...common.export_signatures import PREDICTION_COLUMNS
from ...common.predictions import Predictions

_ROW_GROUP_VALUES = 2**21

NamedRun = tuple[str, Predictions]  # an algorithm's name, and its predictions on one fold


def write_prediction_file(path: Path, classes: Sequence[str], runs: Iterable[NamedRun]) -> None:
    """Write at least one run. `classes` is empty in regression."""
    score_columns = [f"score_{name}" for name in classes]
    tables = (_to_table(batch, score_columns) for batch in _batch_runs(runs, len(classes)))
    first_table = next(tables)
    with pyarrow.parquet.ParquetWriter(
        path,
        first_table.schema,
        compression="zstd",
        compression_level=6,
        use_dictionary=["algorithm", "response", *(["y_true", "y_pred"] if classes else [])],
        # Rounded numbers end in zero bytes, which vanish once each byte has its own stream.
        column_encoding=dict.fromkeys(["row", *(score_columns or ["y_pred"])], "BYTE_STREAM_SPLIT"),
        # `row` and `y_true` repeat for each algorithm, which costs nothing within one page.
        data_page_size=8 * _ROW_GROUP_VALUES,
        max_rows_per_page=_ROW_GROUP_VALUES,
        write_page_checksum=True,
        write_statistics=False,
        store_schema=False,
    ) as writer:
        for table in chain([first_table], tables):
            writer.write_table(table, row_group_size=len(table))


def _batch_runs(runs: Iterable[NamedRun], class_count: int) -> Iterator[list[NamedRun]]:
    batch: list[NamedRun] = []
    value_count = 0
    for named_run in runs:
        batch.append(named_run)
        value_count += len(named_run[1].rows) * (class_count + 3)
        if value_count >= _ROW_GROUP_VALUES:
            yield batch
            batch, value_count = [], 0
    if batch:
        yield batch


def _to_table(batch: list[NamedRun], score_columns: list[str]) -> pa.Table:
    names, runs = zip(*batch, strict=True)
    run_indices = pa.array(np.repeat(np.arange(len(runs)), [len(run.rows) for run in runs]))
    target_dtype = np.int32 if score_columns else np.float64
    arrays = [
        pa.array(names).take(run_indices),
        np.concatenate([run.folds for run in runs], dtype=np.int32),
        np.concatenate([run.rows for run in runs], dtype=np.int32),
        np.concatenate([run.y_true for run in runs], dtype=target_dtype),
        np.concatenate([run.y_pred for run in runs], dtype=target_dtype),
        pa.array([run.response for run in runs], pa.string()).take(run_indices),
        pa.array([run.is_rounded for run in runs]).take(run_indices),
    ]
    blocks = [
        np.full((len(score_columns), len(run.rows)), np.nan) if run.scores is None else run.scores.T
        for run in runs
    ]
    arrays += list(np.concatenate(blocks, axis=1))
    return pa.table(arrays, names=[*PREDICTION_COLUMNS, *score_columns])


class PredictionFile:
    """Reads runs from the file at `path`. Raises MetaloomError if the file is damaged."""

    def __init__(self, path: Path) -> None:
        self._path = path
        # By algorithm name and fold: the row group, and the run's rows in it.
        self.locations: dict[tuple[str, int], tuple[int, slice]] = {}
        self._group_index = -1
        with self._convert_errors():
            self._file = pyarrow.parquet.ParquetFile(
                path, read_dictionary=["algorithm", "response"], page_checksum_verification=True
            )
            for group_index in range(self._file.num_row_groups):
                self._index_group(group_index)

    def read_run(self, algorithm_name: str, fold: int) -> Predictions:
        """Return one of the runs in `locations`. Reading them in that order is fastest."""
        group_index, rows = self.locations[algorithm_name, fold]
        if group_index != self._group_index:
            with self._convert_errors():
                self._load_group(group_index)
        row_indices, folds, y_true, y_pred = (array[rows] for array in self._arrays)
        response = self._responses[rows.start].as_py()
        scores = self._scores[:, rows].T if response else None
        is_rounded = self._is_rounded[rows.start].as_py()
        return Predictions(row_indices, folds, y_true, y_pred, scores, response, is_rounded)

    def close(self) -> None:
        self._file.close()

    def _index_group(self, group_index: int) -> None:
        table = self._file.read_row_group(group_index, ["algorithm", "fold"], use_threads=False)
        algorithms, folds = table["algorithm"].combine_chunks(), table["fold"].to_numpy()
        names, codes = algorithms.dictionary.to_pylist(), algorithms.indices.to_numpy()
        starts = np.flatnonzero((codes[1:] != codes[:-1]) | (folds[1:] != folds[:-1])) + 1
        for start, stop in pairwise([0, *starts.tolist(), len(table)]):
            key = names[codes[start]], folds.item(start)
            self.locations[key] = group_index, slice(start, stop)

    def _load_group(self, group_index: int) -> None:
        table = self._file.read_row_group(group_index, use_threads=False)
        arrays = (table[name].to_numpy() for name in ("row", "fold", "y_true", "y_pred"))
        self._arrays: list[Any] = [a.astype(np.intp) if a.dtype.kind == "i" else a for a in arrays]
        self._responses, self._is_rounded = table["response"], table["is_rounded"]
        self._scores = np.array([c.to_numpy() for c in table.columns[len(PREDICTION_COLUMNS) :]])
        self._group_index = group_index

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, pa.ArrowException) as error:
            raise MetaloomError(
                f"the stored predictions in {self._path} cannot be read ({error}); restore the "
                "file, or delete it to continue without them"
            ) from None
