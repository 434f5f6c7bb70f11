"""Detect the columns that duplicate a target."""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..types import BoolArray, FloatArray, IntArray
from .table import Column

# On fewer rows, an attribute that is right nine times in ten is often right every time.
MIN_EVIDENCE_ROWS = 20
# The highest accepted probability that some unrelated column matches the classes.
MAX_CHANCE_PROBABILITY = 0.01

_PREFILTER_ROW_COUNT = 256
_MIN_PREFILTERED_ROWS = 100_000
_INDEXED_ROWS_PER_COLUMN = 64
_CORRELATION_TOLERANCE = 1e-7
# Unit vectors with that correlation are sqrt(2 * tolerance) apart, so a difference between two
# rows deviates by at most 2 * sqrt(tolerance). The rest is a margin for rounding.
_MAX_DIFFERENCE_ERROR = 2.5 * _CORRELATION_TOLERANCE**0.5


def find_target_copies(target: Column, columns: Sequence[Column]) -> list[int]:
    """Return the indices of the `columns` that duplicate `target`, beyond what chance explains."""
    return [
        i
        for i in find_possible_copies(target, columns)
        if _has_evidence(target, columns[i], len(columns))
    ]


def find_possible_copies(target: Column, columns: Sequence[Column]) -> list[int]:
    """Return the indices of the `columns` that match `target`, if only by chance.

    A match has a value in most rows, and either maps one-to-one to the classes of a nominal target
    or is a linear function of a numeric one.
    """
    return [
        i for i, column in enumerate(columns) if column is not target and _is_copy(target, column)
    ]


class CopyIndex:
    """Finds the possible copies of each of `columns` without comparing every pair of columns.

    For each pair of consecutive rows it holds bitmaps of the columns whose value rises, falls or
    stays equal. A copy must change where its target does, so a union of bitmaps eliminates nearly
    every column at once.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = columns
        self._rows = slice(_INDEXED_ROWS_PER_COLUMN * len(columns))
        pair_count = len(columns[0].values[self._rows][1:])
        bitmaps = np.zeros((3, (len(columns) + 7) // 8, pair_count), np.uint8)
        for i, column in enumerate(columns):
            bitmaps[:, i // 8] |= self._compare_rows(column).view(np.uint8) << (7 - i % 8)
        self._rises, self._falls, self._stays = np.ascontiguousarray(bitmaps.transpose(0, 2, 1))
        self._presence = np.array([np.packbits(column.is_present) for column in columns])

    def iter_copies(self, target_index: int, among: BoolArray | None = None) -> Iterator[int]:
        """Yield the indices of a column's copies in ascending order. `among` masks the columns."""
        target = self._columns[target_index]
        is_candidate = np.unpackbits(~self._find_conflicts(target), count=len(self._columns))
        is_candidate[target_index] = False
        indices = np.flatnonzero(is_candidate if among is None else is_candidate & among)
        # Mostly missing columns conflict with nothing, but they share few rows with the target.
        overlaps = np.bitwise_count(self._presence[indices] & self._presence[target_index])
        indices = indices[overlaps.sum(axis=1) * 2 > target.is_present.sum()]
        return (i for i in indices.tolist() if _is_copy(target, self._columns[i]))

    def _compare_rows(self, column: Column) -> BoolArray:
        """Return masks of where the value rises, falls and stays. A missing value does none."""
        values = column.values[self._rows]
        return np.array([op(values[1:], values[:-1]) for op in (np.greater, np.less, np.equal)])

    def _find_conflicts(self, target: Column) -> NDArray[np.uint8]:
        """Return a bitmap of columns that cannot be copies of `target`."""
        if target.levels is not None:
            rises, falls, stays = self._compare_rows(target)
            return _unite(rises | falls, self._stays) | _unite(stays, self._rises, self._falls)
        unit_vector = np.full(len(target.values), np.nan)
        unit_vector[target.is_present] = _to_unit_vector(target.values[target.is_present])
        differences = np.diff(unit_vector[self._rows])
        rises, falls = differences > _MAX_DIFFERENCE_ERROR, differences < -_MAX_DIFFERENCE_ERROR
        not_increasing = _unite(rises, self._falls) | _unite(falls, self._rises)
        not_decreasing = _unite(rises, self._rises) | _unite(falls, self._falls)
        return _unite(rises | falls, self._stays) | (not_increasing & not_decreasing)


def _unite(is_selected: BoolArray, *bitmaps: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the union of the `bitmaps` of the first selected row pairs."""
    indices = np.flatnonzero(is_selected)[:_PREFILTER_ROW_COUNT]
    selected = np.concatenate([bitmap[indices] for bitmap in bitmaps])
    return np.asarray(np.bitwise_or.reduce(selected))


def _is_copy(target: Column, column: Column) -> bool:
    both_present = target.is_present & column.is_present
    if target.levels is not None and len(both_present) > _MIN_PREFILTERED_ROWS:
        # Two values for one class among the first rows save copies of the whole columns.
        rows = np.flatnonzero(both_present[:_PREFILTER_ROW_COUNT])
        pairs = set(zip(target.values[rows].tolist(), column.values[rows].tolist(), strict=True))
        if len(pairs) > len(dict(pairs)):
            return False
    if target.levels is None and len(both_present) > _MIN_PREFILTERED_ROWS:
        rows = np.arange(0, len(both_present), len(both_present) // _PREFILTER_ROW_COUNT)
        y, x = (item.values[rows[both_present[rows]]] for item in (target, column))
        if len(np.unique(y)) >= MIN_EVIDENCE_ROWS and not _is_linear(y, x, tolerance=0.5):
            return False
    if np.count_nonzero(both_present) * 2 <= np.count_nonzero(target.is_present):
        return False
    y, x = target.values[both_present], column.values[both_present]
    if target.levels is None:
        return column.levels is None and _is_linear(y, x)
    return _is_one_to_one(y.astype(np.intp), x, len(target.levels))


def _has_evidence(target: Column, column: Column, column_count: int) -> bool:
    """Test whether a possible copy is unlikely to be an ordinary attribute."""
    both_present = target.is_present & column.is_present
    y, x = target.values[both_present], column.values[both_present]
    if target.levels is None:
        # An extreme value in the same row of both columns gives a correlation of 1 by itself.
        distinct_values = np.unique(y)
        trim_count = 1 + len(distinct_values) // 10
        is_central = np.isin(y, distinct_values[trim_count:-trim_count])
        is_testable = len(distinct_values) - 2 * trim_count >= 3
        return not is_testable or _is_linear(y[is_central], x[is_central], tolerance=1e-3)
    if _get_words(target.name) <= _get_words(column.name):  # as `class` and `class_code`
        return True
    class_counts = np.bincount(y.astype(np.intp)).tolist()
    log_arrangement_count = math.lgamma(len(y) + 1) - sum(math.lgamma(n + 1) for n in class_counts)
    is_improbable = log_arrangement_count > math.log(column_count / MAX_CHANCE_PROBABILITY)
    return is_improbable and len(y) >= MIN_EVIDENCE_ROWS


def _get_words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold())) or {name}


def _is_one_to_one(codes: IntArray, values: FloatArray, class_count: int) -> bool:
    """Test whether every class occurs, with one value that no other class has."""
    class_values = np.full(class_count, np.nan)
    class_values[codes] = values
    is_function = np.array_equal(class_values[codes], values)
    return is_function and len(np.unique(class_values[~np.isnan(class_values)])) == class_count


def _is_linear(y: FloatArray, x: FloatArray, tolerance: float = _CORRELATION_TOLERANCE) -> bool:
    """Test whether the absolute Pearson correlation is 1, within `tolerance`."""
    return bool(abs(_to_unit_vector(y) @ _to_unit_vector(x)) > 1 - tolerance)


def _to_unit_vector(values: FloatArray) -> FloatArray:
    """Center `values` and scale them to length 1. Constant values give zeros."""
    # Scaling by a power of two is exact, and keeps the sums and squares in range.
    values = np.ldexp(values, -np.frexp(np.abs(values).max(initial=0))[1])
    values -= values.sum() / max(len(values), 1)
    return values / (np.linalg.norm(values) or 1)
