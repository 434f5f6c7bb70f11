"""The rows that a model is trained on, and samples of them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...common.config.settings import Task
from ...common.data.dataset import Dataset
from ...common.data.split import Split, sample_rows
from ...common.data.table import Column
from ...common.types import FloatArray, IntArray
from ...worker.evaluation.target_scale import find_target_scale

# Up to this many rows are sorted by their content, so that their order does not affect the model.
MAX_SORTED_ROWS = 100_000
# Integer weights up to this mean repeat their rows, which every algorithm can learn from.
MAX_MEAN_REPEAT_COUNT = 5


@dataclass(frozen=True)
class TrainingData:
    """The attributes and targets. `y` holds indices below `class_count`, or floats if that is 0."""

    columns: list[Column]
    y: Any
    class_count: int
    split: Split = field(default_factory=Split)
    weights: FloatArray | None = None

    @property
    def task(self) -> Task:
        return "classification" if self.class_count else "regression"

    @cached_property
    def target_unit(self) -> float:
        """A power of two by which a huge or tiny numeric target is divided, or else 1."""
        return 1.0 if self.class_count else find_target_scale(Column("", self.y)).unit

    def apply_weights(self, weights: FloatArray) -> TrainingData:
        """Return the data with positive `weights`. Repeats of a row stay in one fold."""
        if (weights % 1).any() or weights.mean() > MAX_MEAN_REPEAT_COUNT:
            return replace(self, weights=weights / weights.mean()) if np.ptp(weights) else self
        if weights.max() == 1:
            return self
        rows = np.repeat(np.arange(len(weights)), weights.astype(np.intp))
        split = Split(rows if self.split.groups is None else self.split.groups[rows])
        columns = [column.take(rows) for column in self.columns]
        return TrainingData(columns, self.y[rows], self.class_count, split)

    def sample_dataset(self, max_row_count: int | None) -> Dataset:
        """Return about `max_row_count` rows, or all.

        The target has class indices as its levels, or is in multiples of `target_unit`.
        """
        rows = sample_rows(self.y, self._row_order, max_row_count)
        if self.class_count:
            width = len(str(self.class_count))  # padded, so that the levels sort as numbers
            levels = [f"{index:0{width}}" for index in range(self.class_count)]
            target = Column.from_codes("", self.y[rows], levels)
        else:
            target = Column.from_numbers("", self.y[rows] / self.target_unit)
        split = self.split.take(rows)
        if split.groups is not None:
            split = replace(split, groups=pd.factorize(split.groups)[0])
        weights = None if self.weights is None else self.weights[rows]
        return Dataset([*(column.take(rows) for column in self.columns), target], split, weights)

    @cached_property
    def _row_order(self) -> IntArray:
        if len(self.y) > MAX_SORTED_ROWS or self.split.kind not in ("random", "group"):
            return np.arange(len(self.y))
        hashes = pd.util.hash_array(self.y)
        for column in self.columns:
            hashes = pd.util.hash_array(hashes ^ column.values.view(np.uint64))
        return np.argsort(hashes, kind="stable")
