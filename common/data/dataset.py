"""`Dataset`, with its content hash and Parquet encoding, and the `Problem`s derived from it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from ..config.settings import EvaluationProtocol
from ..errors import InputError
from ..types import FloatArray, IntArray
from .split import Fold, Split, encode_target
from .table import Column
from .target_copies import CopyIndex

# A class with one row is never in both the training and the test set, so it cannot be predicted.
MIN_CLASS_ROWS = 2
MAX_DATASETOID_CLASSES = 30
MIN_DATASETOID_VALUES = 10
_SPLIT_PREFIX = "metaloom.split."
_WEIGHTS_KEY = b"metaloom.weights"


@dataclass(frozen=True, eq=False)
class Problem:
    """A view of a dataset with one column as the target."""

    dataset: Dataset
    target_index: int
    attribute_indices: list[int]
    row_indices: IntArray
    y: Any  # indices into `classes`, or floats in regression
    classes: list[str]  # empty in regression

    def to_pandas(self) -> tuple[pd.DataFrame, pd.Series]:
        """Return the attributes and the target."""
        columns = [
            self.dataset.columns[i].take(self.row_indices)
            for i in (*self.attribute_indices, self.target_index)
        ]
        frame = pd.DataFrame({column.name: column.to_pandas() for column in columns})
        return frame.iloc[:, :-1], frame.iloc[:, -1]

    @cached_property
    def split(self) -> Split:
        """The dataset's split, restricted to the rows of this problem."""
        return self.dataset.split.take(self.row_indices)

    def iter_folds(self, protocol: EvaluationProtocol) -> Iterator[Fold]:
        """Yield the folds of all repeats, as indices into the rows of this problem."""
        fold_count = self._limit_fold_count(protocol.folds)
        return self.split.iter_folds(self.y, fold_count, protocol.repeats, protocol.seed)

    def count_folds(self, requested_count: int, repeat_count: int = 1) -> int:
        """Return the number of folds under a protocol with these `folds` and `repeats`."""
        return self.split.count_folds(self.y, self._limit_fold_count(requested_count), repeat_count)

    def _limit_fold_count(self, requested_count: int) -> int:
        """Cap the count at the size of the largest class or, in regression, two rows per fold."""
        max_fold_count = int(np.bincount(self.y).max()) if self.classes else len(self.y) // 2
        return min(requested_count, max_fold_count)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The attribute columns in the file's order, followed by the target column.

    `split` applies to every problem of the dataset. Estimators are fitted with `weights`, if any.
    """

    columns: list[Column]
    split: Split = field(default_factory=Split)
    weights: FloatArray | None = None

    @property
    def target_index(self) -> int:
        return len(self.columns) - 1

    @cached_property
    def hash(self) -> str:
        """The SHA-256 of types, levels, values and split. Column names affect no score."""
        digest = hashlib.sha256()
        for column in self.columns:
            header = [len(column.values), column.levels, *(["text"] if column.is_text else [])]
            digest.update(json.dumps(header).encode())
            values = column.values
            if not column.is_present.all():
                values = np.where(column.is_present, values, np.inf)
            digest.update(np.ascontiguousarray(values, "<f8").data)
        for name, arrays in self.split.to_arrays().items():
            digest.update(json.dumps([name, *map(len, arrays)]).encode())
            for array in arrays:
                digest.update(np.ascontiguousarray(array, "<i8").data)
        if self.weights is not None:
            digest.update(_WEIGHTS_KEY + self.weights.astype("<f8").tobytes())
        return digest.hexdigest()

    @cached_property
    def _copy_index(self) -> CopyIndex:
        return CopyIndex(self.columns)

    def get_problem(self, target_index: int) -> Problem:
        """Return the problem of predicting the column at `target_index`.

        It omits copies of that column, rows where its value is missing, and classes with fewer
        than `MIN_CLASS_ROWS` rows.
        """
        column = self.columns[target_index]
        row_indices = _find_usable_rows(column)
        target = column.take(row_indices)
        excluded_indices = {target_index}
        # `build_dataset` removed the copies of the dataset's own target, except those in `keep`.
        if target_index != self.target_index:
            excluded_indices.update(self._copy_index.iter_copies(target_index))
        attribute_indices = [i for i in range(len(self.columns)) if i not in excluded_indices]
        y, classes = encode_target(target), list(target.levels or ())
        return Problem(self, target_index, attribute_indices, row_indices, y, classes)

    def check_datasetoid_targets(self) -> dict[int, str | None]:
        """Check which attributes can be the target of a datasetoid.

        The result maps the index of each attribute of the target's type (numeric or nominal) to
        None if it can, and otherwise to the reason.
        """
        reasons: dict[int, str | None] = {}
        is_target = np.arange(len(self.columns)) == self.target_index
        for i, column in enumerate(self.columns[:-1]):
            if column.is_text or (column.levels is None) != (self.columns[-1].levels is None):
                continue
            if reason := _get_unsuitable_target_reason(column) or self._check_folds(column):
                reasons[i] = reason
                continue
            original = next(self._copy_index.iter_copies(i, among=is_target), None)
            is_target[i] = original is None
            reasons[i] = None if original is None else f"a copy of {self.columns[original].name!r}"
        return reasons

    def _check_folds(self, target: Column) -> str | None:
        """Return why the split leaves no usable fold for predicting `target`, or None."""
        if self.split.kind == "random":
            return None
        rows = _find_usable_rows(target)
        if self.split.take(rows).can_evaluate(encode_target(target)[rows]):
            return None
        return "too few of its values would be in both the training and the test rows"

    def to_parquet(self) -> bytes:
        """Serialize to Parquet, with nominal columns dictionary-encoded and text as strings.

        Each attribute of the split is a further column, whose first cell holds its arrays.
        """
        arrays = [_to_arrow(column) for column in self.columns]
        sink = pa.BufferOutputStream()
        table = pa.table(arrays, names=[column.name for column in self.columns])
        list_type = pa.list_(pa.list_(pa.int32()))
        for name, indices in self.split.to_arrays().items():
            cells = [pa.array([indices], list_type), pa.nulls(len(table) - 1, list_type)]
            table = table.append_column(_SPLIT_PREFIX + name, pa.chunked_array(cells))
        if self.weights is not None:
            weight_field = pa.field("weights", pa.float64(), metadata={_WEIGHTS_KEY: b""})
            table = table.append_column(weight_field, pa.array(self.weights))
        pyarrow.parquet.write_table(table, sink, compression="zstd")
        return bytes(sink.getvalue())

    @classmethod
    def load(cls, path: Path, expected_hash: str) -> Dataset:
        """Load a stored dataset.

        Raises `InputError` if `path` is unreadable or its content does not have `expected_hash`.
        """
        try:
            dataset = cls.from_parquet(path.read_bytes())
        except (OSError, ValueError, pa.ArrowException) as error:
            raise InputError(f"the stored dataset {path} cannot be read ({error})") from None
        if dataset.hash != expected_hash:
            raise InputError(f"the stored dataset {path} does not match its hash")
        return dataset

    @classmethod
    def from_parquet(cls, content: bytes) -> Dataset:
        """Deserialize the result of `to_parquet`."""
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        columns, split_arrays, weights = [], {}, None
        for column_field, chunks in zip(table.schema, table.columns, strict=True):
            name, array = column_field.name, chunks.combine_chunks()
            if _WEIGHTS_KEY in (column_field.metadata or ()):
                weights = array.to_numpy()
                continue
            if pa.types.is_list(array.type):
                split_arrays[name.removeprefix(_SPLIT_PREFIX)] = [
                    indices.values.to_numpy().astype(np.intp) for indices in array[0].values
                ]
                continue
            if pa.types.is_floating(array.type):
                columns.append(Column.from_numbers(name, array.to_numpy(zero_copy_only=False)))
                continue
            encoded = array.dictionary_encode()
            codes = encoded.indices.fill_null(-1).to_numpy().astype(np.intp)
            column = Column.from_codes(name, codes, encoded.dictionary.to_pylist())
            columns.append(replace(column, is_text=pa.types.is_string(array.type)))
        return cls(columns, Split.from_arrays(split_arrays), weights)


def _find_usable_rows(target: Column) -> IntArray:
    """Return the rows that have a value, and whose class has at least `MIN_CLASS_ROWS` rows."""
    if target.levels is None:
        return np.flatnonzero(target.is_present)
    return np.flatnonzero(np.append(target.level_counts >= MIN_CLASS_ROWS, False)[target.codes])


def _to_arrow(column: Column) -> pa.Array:
    if column.levels is None:
        return pa.array(column.values, from_pandas=True)
    codes = pa.array(column.codes, pa.int32(), mask=~column.is_present)
    array = pa.DictionaryArray.from_arrays(codes, list(column.levels))
    return array.dictionary_decode() if column.is_text else array


def _get_unsuitable_target_reason(column: Column) -> str | None:
    """Return why `column` has too few or too many values for a datasetoid's target, or None."""
    if column.levels is None:
        if column.distinct_count < MIN_DATASETOID_VALUES:
            return f"fewer than {MIN_DATASETOID_VALUES} different values"
        return None
    class_count = int((column.level_counts >= MIN_CLASS_ROWS).sum())
    if class_count < 2:
        return f"nearly constant: fewer than two levels have {MIN_CLASS_ROWS} rows"
    if class_count > MAX_DATASETOID_CLASSES:
        return f"too many classes: {class_count}, above {MAX_DATASETOID_CLASSES}"
    return None
