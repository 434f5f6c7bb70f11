"""`Column` and `Table`: a file's content as typed columns, before the target is chosen."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import numpy.typing as npt
import pandas as pd
from msgspec import Struct

from ..types import BoolArray, FloatArray, IntArray
from .raw_table import DecimalMark
from .words import WordIndex, index_words

MIN_ROWS_FOR_THREADS = 50_000
MAX_THREADS = 8
_BLOCK_SIZE = 2**16

ColumnKind = Literal["numeric", "nominal", "text"]
DateOrder = Literal["dmy", "mdy"]


def sort_names(names: Iterable[str]) -> list[str]:
    """Sort the distinct `names` case-insensitively. Levels and classes use this order."""
    return sorted(set(names), key=lambda name: (name.casefold(), name))


def to_typed_labels(names: Sequence[str]) -> npt.NDArray[Any]:
    """Convert class `names` to integers or booleans if all of them spell such values."""
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in names):
        return np.array([int(name) for name in names], np.int64)
    if sorted(name.lower() for name in names) in (["false", "true"], ["false"], ["true"]):
        return np.array([name.lower() == "true" for name in names])
    return np.array(names, object)


def iter_blocks(row_count: int, block_size: int = _BLOCK_SIZE) -> Iterator[slice]:
    """Yield consecutive ranges of rows, which bound the size of temporary arrays."""
    return (slice(start, start + block_size) for start in range(0, row_count, block_size))


def _find_distinct_numbers(values: FloatArray) -> FloatArray:
    """Return the sorted distinct `values`, without NaN."""
    if len(values) > _BLOCK_SIZE and len(np.unique(values[:1000])) <= 100:
        values = np.concatenate([np.unique(values[block]) for block in iter_blocks(len(values))])
    numbers = np.unique(values)
    return numbers[: np.searchsorted(numbers, np.nan)]


def count_codes(codes: npt.NDArray[Any], code_count: int) -> IntArray:
    """Count the occurrences of each index below `code_count`, ignoring -1 and NaN."""
    counts = np.zeros(code_count + 1, np.intp)
    for block in iter_blocks(len(codes), max(_BLOCK_SIZE, code_count)):
        indices = np.fmax(codes[block], -1).astype(np.intp)
        counts += np.bincount(indices + 1, minlength=code_count + 1)
    return counts[1:]


def map_columns[T](
    function: Callable[..., T], *iterables: Iterable[Any], row_count: int
) -> list[T]:
    """Apply `function` to each column like `map`, in a thread pool if `row_count` is large.

    Threads help on long columns because NumPy and PyArrow release the GIL.
    """
    if row_count < MIN_ROWS_FOR_THREADS:
        return list(map(function, *iterables, strict=True))
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_THREADS)) as executor:
        return list(executor.map(function, *iterables))


class NumberFormat(Struct, frozen=True, omit_defaults=True):
    """What the values of a numeric column measure, and how its cells spelled them.

    Dates are days since 1970. Times of day and durations are days.
    """

    quantity: Literal["number", "date", "duration"] = "number"
    unit: str | None = None
    decimal_mark: DecimalMark = "point"
    date_order: DateOrder | None = None
    has_minutes_first: bool = False  # `12:30` is 12 minutes, not 12 hours


@dataclass(frozen=True, eq=False)
class Column:
    """A numeric, nominal or text column.

    `values` holds numbers if `levels` is None, and otherwise indices into `levels`. NaN is a
    missing value. `note` tells the user how the cells were interpreted. If `is_text`, the levels
    are free text, which is encoded by its words. `warnings` report what was merged or read as
    missing. `written` is a numeric column's nominal reading, if the numbers cannot name its levels.
    """

    name: str
    values: FloatArray
    levels: tuple[str, ...] | None = None
    note: str | None = None
    is_text: bool = False
    warnings: tuple[str, ...] = ()
    number_format: NumberFormat = field(default_factory=NumberFormat)
    written: Column | None = None
    unreadable_reason: str | None = None  # if set, every value is missing

    @classmethod
    def from_numbers(cls, name: str, values: FloatArray, note: str | None = None) -> Self:
        """Build a numeric column. Infinite values become missing."""
        # Adding zero turns -0.0 into 0.0, which would otherwise hash differently.
        values = values + 0.0
        values[np.isinf(values)] = np.nan
        return cls(name, values, None, note)

    @classmethod
    def from_codes(
        cls,
        name: str,
        codes: npt.NDArray[np.signedinteger],
        labels: Sequence[str | None],
        note: str | None = None,
    ) -> Self:
        """Build a nominal column from indices into `labels`, which may contain duplicates.

        The code -1 and the label None are missing values. Levels are sorted and unused ones are
        dropped, so that scores do not depend on the file format.
        """
        used_codes = np.flatnonzero(count_codes(codes, len(labels))).tolist()
        used_labels = {labels[code] for code in used_codes}
        levels = sort_names(label for label in used_labels if label is not None)
        level_indices: dict[str | None, float] = {level: i for i, level in enumerate(levels)}
        value_by_code = np.array([*(level_indices.get(label, np.nan) for label in labels), np.nan])
        return cls(name, value_by_code[codes], tuple(levels), note)

    @classmethod
    def from_pandas(cls, series: pd.Series) -> Self:
        """Build the column that `to_pandas` converts to `series`."""
        name, is_text = str(series.name), isinstance(series.dtype, pd.StringDtype)
        if not is_text and not isinstance(series.dtype, pd.CategoricalDtype):
            return cls(name, series.to_numpy(np.float64))
        categorical = pd.Categorical(series)
        levels = tuple(map(str, categorical.categories.tolist()))
        values = np.append(np.arange(len(levels), dtype=float), np.nan)[categorical.codes]
        return cls(name, values, levels, is_text=is_text)

    @property
    def kind(self) -> ColumnKind:
        return "numeric" if self.levels is None else "text" if self.is_text else "nominal"

    @cached_property
    def is_present(self) -> BoolArray:
        """A mask of the rows whose value is not missing."""
        return ~np.isnan(self.values)

    @cached_property
    def distinct_count(self) -> int:
        """The number of distinct non-missing values."""
        if self.levels is not None:
            return len(self.levels)
        return len(_find_distinct_numbers(self.values))

    @cached_property
    def codes(self) -> IntArray:
        """A nominal column's level indices, with -1 for a missing value."""
        return np.fmax(self.values, -1, out=np.empty(len(self.values), np.intp), casting="unsafe")

    @property
    def level_counts(self) -> IntArray:
        """The number of rows at each level of a nominal column."""
        return count_codes(self.values, self.distinct_count)

    @cached_property
    def word_index(self) -> WordIndex:
        """The words of each level."""
        return index_words(self.levels or ())

    def take(self, row_selector: BoolArray | IntArray) -> Column:
        """Select rows by mask or by index. Levels that no selected row has are dropped."""
        if self.levels is None:
            written = self.written and self.written.take(row_selector)
            return replace(self, values=self.values[row_selector], written=written)
        selected = Column.from_codes(self.name, self.codes[row_selector], self.levels)
        return replace(self, values=selected.values, levels=selected.levels)

    def to_pandas(self) -> FloatArray | pd.api.extensions.ExtensionArray:
        """Return the values as floats, as a categorical or as strings, according to `kind`."""
        if self.levels is None:
            return self.values
        levels = pd.Index(self.levels, dtype="str")
        if self.is_text:
            texts: pd.api.extensions.ExtensionArray = levels.array.take(self.codes, allow_fill=True)
            return texts
        return pd.Categorical.from_codes(self.codes, levels)

    def to_nominal(self) -> Column:
        """Return a nominal column with one level for each distinct value."""
        if self.levels is not None:
            return self
        if self.written:
            return replace(self.written, name=self.name)
        numbers = _find_distinct_numbers(self.values)
        labels = [repr(number).removesuffix(".0") for number in numbers.tolist()]
        levels = Column.from_codes(self.name, np.arange(len(labels)), labels)
        values = self.values
        if not np.array_equal(levels.values, numbers):  # otherwise the numbers are the indices
            indices = np.append(levels.values, np.nan)  # NaN sorts last
            values = np.empty(len(values))
            for block in iter_blocks(len(values)):
                values[block] = indices[np.searchsorted(numbers, self.values[block])]
        return replace(levels, values=values, warnings=self.warnings)


@dataclass
class Table:
    """A reader's result: the columns, the roles that the file declares, and notes for the user."""

    columns: list[Column]
    declared_target: str | None = None
    notes: list[str] = field(default_factory=list)
    declared_ignored: set[str] = field(default_factory=set)
