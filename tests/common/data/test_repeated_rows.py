"""Copies of a row are told from rows that are equal by chance."""

import numpy as np
import pandas as pd
import pytest
from metaloom.common.data.repeated_rows import find_repeated_rows
from metaloom.common.data.table import Column


def find_groups(values, y):
    columns = [Column.from_numbers("x", column) for column in values.T.astype(float)]
    return find_repeated_rows(columns, Column.from_numbers("y", y.astype(float)))


@pytest.mark.parametrize(("column_count", "value_count"), [(1, 10**6), (4, 1000), (4, 10), (12, 2)])
def test_find_repeated_rows_copies_share_a_group(column_count, value_count):
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.arange(200).repeat(3))
    values = rng.integers(value_count, size=(200, column_count))[rows]
    groups = find_groups(values, rows % 2)
    assert (pd.Series(groups).groupby(rows).nunique() == 1).all()
    assert groups.max() + 1 == len(np.unique(values, axis=0))


@pytest.mark.parametrize("column_count", [1, 2, 5, 8])
@pytest.mark.parametrize("dependence", [0, 2])
def test_find_repeated_rows_few_values_are_chance(column_count, dependence):
    rng = np.random.default_rng(0)
    shared = dependence * rng.normal(size=(2000, 1))
    values = np.round(0.7 * (shared + rng.normal(size=(2000, column_count))))
    assert len(np.unique(values, axis=0)) < 2000
    assert find_groups(values, values.sum(axis=1) > 0) is None


def test_find_repeated_rows_frequent_zero_row_is_chance():
    values = np.random.default_rng(0).normal(size=(300, 5)).clip(0)
    values[::3] = 0
    assert find_groups(values, np.arange(300) % 2) is None
