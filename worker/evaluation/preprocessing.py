"""Encode columns as a matrix, with statistics from the training rows only.

Campaigns, landmarkers and recommended pipelines all use `Encoding`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ...common.config.portfolio import Preprocessing
from ...common.data.table import Column
from ...common.types import FloatArray, IntArray
from .indicators import LevelEncoding, RowSelector, WordEncoding
from .scaling import NumberEncoding


class EncodedColumns(NamedTuple):
    """The result of `encode_columns`."""

    matrices: list[FloatArray]  # one per row subset
    source_indices: IntArray  # for each matrix column, the index of the column that it encodes


@dataclass(frozen=True)
class Encoding:
    """A fitted encoding: the imputed and scaled numeric columns, then indicators for the others.

    Unless a column is text or has extreme values, the result is bit-identical to that of
    scikit-learn's SimpleImputer, StandardScaler and OneHotEncoder, without their overhead per
    column. Only the order of the levels differs: it is case-insensitive.
    """

    numeric_indices: list[int]
    numbers: NumberEncoding | None
    indicators: dict[int, LevelEncoding | WordEncoding]  # by column index

    @classmethod
    def fit(
        cls,
        columns: Sequence[Column],
        rows: RowSelector,
        max_levels: int,
        preprocessing: Preprocessing,
    ) -> tuple[Self, FloatArray]:
        """Fit an encoding on `rows`, and return it with the matrix of those rows."""
        numeric_indices = [i for i, column in enumerate(columns) if column.levels is None]
        numbers, block = None, _gather_numbers(columns, numeric_indices, rows)
        if numeric_indices:
            numbers, block = NumberEncoding.fit(block, preprocessing)
        indicators = {
            i: WordEncoding.fit(column, rows)
            if column.is_text
            else LevelEncoding.fit(column, rows, max_levels)
            for i, column in enumerate(columns)
            if column.levels is not None
        }
        encoding = cls(numeric_indices, numbers, indicators)
        return encoding, encoding._append_indicators(block, columns, rows)

    @property
    def source_indices(self) -> IntArray:
        """For each column of a matrix, the index of the column that it encodes."""
        widths = [len(encoding.names) for encoding in self.indicators.values()]
        indices = [*self.numeric_indices, *self.indicators]
        return np.repeat(indices, [1] * len(self.numeric_indices) + widths)

    def encode(self, columns: Sequence[Column], rows: RowSelector) -> FloatArray:
        """Return the matrix of `rows`. `columns` have the kinds and the order that `fit` got."""
        block = _gather_numbers(columns, self.numeric_indices, rows)
        if self.numbers:
            block = self.numbers.encode(block)
        return self._append_indicators(block, columns, rows)

    def _append_indicators(
        self, block: FloatArray, columns: Sequence[Column], rows: RowSelector
    ) -> FloatArray:
        matrix, offset = np.zeros((len(block), len(self.source_indices))), block.shape[1]
        matrix[:, :offset] = block
        for i, encoding in self.indicators.items():
            row_indices, indicator_indices = encoding.find_indicators(columns[i], rows)
            matrix[row_indices, offset + indicator_indices] = 1
            offset += len(encoding.names)
        return matrix


def build_estimator_inputs(
    columns: Sequence[Column],
    row_subsets: Sequence[IntArray],
    max_levels: int,
    preprocessing: Preprocessing,
) -> list[Any]:
    """Return an estimator's input for each of `row_subsets`, of which the first is for training.

    The inputs are DataFrames if `preprocessing` is "none", and encoded matrices otherwise.
    """
    if preprocessing == "none":
        arrays = {column.name: column.to_pandas() for column in columns}
        return [
            pd.DataFrame({name: array[rows] for name, array in arrays.items()})
            for rows in row_subsets
        ]
    return encode_columns(columns, row_subsets, max_levels, preprocessing).matrices


def encode_columns(
    columns: Sequence[Column],
    row_subsets: Sequence[IntArray],
    max_levels: int,
    preprocessing: Preprocessing = "standard",
) -> EncodedColumns:
    """Encode each of `row_subsets` as a matrix, with an encoding fitted on the first subset."""
    train_rows, *other_subsets = row_subsets
    encoding, train_matrix = Encoding.fit(columns, train_rows, max_levels, preprocessing)
    matrices = [train_matrix, *(encoding.encode(columns, rows) for rows in other_subsets)]
    return EncodedColumns(matrices, encoding.source_indices)


def _gather_numbers(columns: Sequence[Column], indices: list[int], rows: RowSelector) -> FloatArray:
    # Column-major, like a DataFrame: the summation order affects the last bit of the result.
    block = np.empty((len(columns[0].values[rows]), len(indices)), order="F")
    for block_index, column_index in enumerate(indices):
        block[:, block_index] = columns[column_index].values[rows]
    return block
