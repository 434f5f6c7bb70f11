"""Find copies of a row, and tell them from rows that are equal by chance.

Rows that are drawn independently, and happen to agree in all other columns, still differ in the
last one at that column's usual rate. Copies never do. So the number of rows that differ in exactly
one column predicts how many are equal by chance, even if the columns depend on each other.
"""

from collections.abc import Sequence
from heapq import nlargest
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy.special import pdtrc

from ..types import FloatArray, IntArray
from .table import Column, iter_blocks

# Equal rows are copies only if chance explains less than this share of them.
MAX_CHANCE_SHARE = 0.5
SIGNIFICANCE_LEVEL = 0.001
# A nearly constant column would turn one differing row into many expected coincidences.
MIN_MISMATCH_ODDS = 0.25
# The estimate of chance uses at most this many cells, but at least this many columns.
MAX_TESTED_CELLS = 2_000_000
MIN_TESTED_COLUMNS = 8
MIN_REFERENCE_PAIRS = 20
MIN_COMMON_VALUE_SHARE = 0.1
_MIN_CROWDED_ROWS = 1_000_000

Hashes = NDArray[np.uint64]


def find_repeated_rows(attributes: Sequence[Column], target: Column) -> IntArray | None:
    """Return each row's group, where rows with equal `attributes` share one.

    Return None if there are no such rows, or if chance explains them.
    """
    row_count = len(target.values)
    if row_count >= _MIN_CROWDED_ROWS and 10 * _count_possible_rows(attributes) <= row_count:
        return None  # nine rows in ten must repeat another, and hashing them all is costly
    row_hashes = _hash_rows(attributes)
    if row_hashes is None:
        return None
    groups = pd.factorize(row_hashes)[0]
    first_rows = np.unique(groups, return_index=True)[1]
    sizes = np.bincount(groups)
    largest_group = sizes.argmax()
    second_size = int(np.delete(sizes, largest_group).max(initial=0))
    is_outlier = sizes[largest_group] >= max(10, 3 * second_size)
    if is_outlier and _has_only_common_values(
        attributes, first_rows.item(largest_group), first_rows
    ):
        # Such a row, as one of all zeros or blanks, recurs by chance among otherwise unique rows.
        is_separated = groups == largest_group
        groups = np.where(is_separated, len(sizes) + np.arange(len(groups)), groups)
        sizes[largest_group] = 1
    copy_count = int((sizes - 1).sum())
    if not copy_count:
        return None

    chance_share, near_share = _estimate_chance(attributes, row_hashes, first_rows, sizes)
    if near_share >= MAX_CHANCE_SHARE:
        # Where near copies are frequent, equal rows with unrelated targets are coincidences too.
        pairs = groups * (len(groups) + 1) + pd.factorize(target.values)[0]
        _, pair_rows, pair_sizes = np.unique(pairs, return_index=True, return_counts=True)
        odds = _compute_mismatch_odds(groups[pair_rows], pair_sizes)
        chance_share = max(chance_share, odds / _compute_usual_odds(target.values))
    if chance_share >= MAX_CHANCE_SHARE:
        return None
    is_significant = pdtrc(copy_count - 1, chance_share * copy_count) < SIGNIFICANCE_LEVEL
    return np.asarray(pd.factorize(groups)[0]) if is_significant else None


def _count_possible_rows(columns: Sequence[Column]) -> int:
    return prod(column.distinct_count + (not column.is_present.all()) for column in columns)


def _estimate_chance(
    attributes: Sequence[Column], row_hashes: Hashes, distinct_rows: IntArray, sizes: IntArray
) -> tuple[float, float]:
    """Return the numbers of coincidences and of near copies, relative to that of equal rows.

    A near copy differs in one column. Each column gives an estimate of the coincidences, which is
    too low if it depends on the others, so the highest is used.
    """
    tested_count = max(MIN_TESTED_COLUMNS, MAX_TESTED_CELLS // len(row_hashes))
    step = -(-len(attributes) // tested_count)
    cell_hashes = {
        i: _hash_cells(attributes[i].values[distinct_rows], i)
        for i in range(0, len(attributes), step)
        if not _is_continuous(attributes[i])
    }

    def find_cells(*omitted_indices: int) -> IntArray:
        hashes = row_hashes[distinct_rows] - sum(cell_hashes[i] for i in omitted_indices)
        return np.asarray(pd.factorize(hashes)[0])

    near_odds, near_pair_counts, distinct_pair_counts = {}, {}, {}
    for i in cell_hashes:
        cells = find_cells(i)
        near_odds[i] = _compute_mismatch_odds(cells, sizes)
        near_pair_counts[i] = _count_pairs(cells, sizes)
        distinct_pair_counts[i] = _count_pairs(cells, np.ones_like(sizes))
    references = nlargest(2, cell_hashes, key=distinct_pair_counts.__getitem__)
    chance_share = 0.0
    for i, odds in near_odds.items():
        usual_odds = _compute_usual_odds(attributes[i].values)
        j = next((j for j in references if j != i), None)
        if j is not None and distinct_pair_counts[j] >= MIN_REFERENCE_PAIRS:
            # Rows that differ in column j are no copies, and show how column i varies locally.
            both_count = _count_pairs(find_cells(i, j), sizes) - near_pair_counts[i]
            local_odds = both_count / near_pair_counts[j] - 1
            usual_odds = min(usual_odds, max(MIN_MISMATCH_ODDS, local_odds))
        chance_share = max(chance_share, odds / usual_odds)
    return chance_share, step * sum(near_odds.values())


def _count_pairs(cells: IntArray, sizes: IntArray) -> float:
    """Count the pairs of different rows in one cell, where row `i` occurs `sizes[i]` times."""
    return float((np.bincount(cells, sizes) ** 2).sum() - sizes @ sizes) / 2


def _hash_cells(values: FloatArray, column_index: int) -> Hashes:
    bits = np.where(np.isnan(values), np.inf, values).view(np.uint64)
    salt = pd.util.hash_array(np.array([column_index + 1], np.uint64))
    return np.asarray(pd.util.hash_array(bits ^ salt))


def _hash_rows(columns: Sequence[Column]) -> Hashes | None:
    """Sum the cell hashes of each row. Return None as soon as all rows are known to differ."""
    row_hashes = np.zeros(len(columns[0].values), np.uint64)
    for count, column in enumerate(columns, start=1):
        for block in iter_blocks(len(row_hashes)):
            row_hashes[block] += _hash_cells(column.values[block], count - 1)
        is_checkpoint = count.bit_count() == 1 or count == len(columns)
        if is_checkpoint and np.diff(np.sort(row_hashes)).all():
            return None
    return row_hashes


def _has_only_common_values(columns: Sequence[Column], row: int, distinct_rows: IntArray) -> bool:
    min_count = max(2, MIN_COMMON_VALUE_SHARE * len(distinct_rows))
    for column in columns:
        values, value = column.values[distinct_rows], column.values[row]
        if np.count_nonzero(np.isnan(values) if np.isnan(value) else values == value) < min_count:
            return False
    return True


def _is_continuous(column: Column) -> bool:
    """Test whether the numbers are so sparse, for their precision, that chance repeats none."""
    if column.levels is not None or column.distinct_count < 30:
        return False
    values, counts = np.unique(column.values, return_counts=True)  # NaN is last
    gaps = np.diff(values[: column.distinct_count] / 2)  # halved, so that no gap overflows
    return bool(counts.max() <= 0.05 * counts.sum() and np.median(gaps) / 5 >= gaps.min())


def _compute_usual_odds(values: FloatArray) -> float:
    """Return the odds that two random rows have different `values`."""
    counts = np.unique(values, return_counts=True)[1]
    equal_pair_count = max(1, int(counts @ (counts - 1)))
    return max(MIN_MISMATCH_ODDS, len(values) * (len(values) - 1) / equal_pair_count - 1)


def _compute_mismatch_odds(cells: IntArray, sizes: IntArray) -> float:
    """Return the odds that a row differs from a random other row of its cell.

    Distinct row `i` occurs `sizes[i]` times, in cell `cells[i]`. Every row has equal weight, so
    that one large cell does not decide the result.
    """
    cell_sizes = np.bincount(cells, sizes)[cells]
    weights = sizes / np.maximum(cell_sizes - 1, 1)
    return float(weights @ (cell_sizes - sizes) / max(weights @ (sizes - 1), 1e-9))
