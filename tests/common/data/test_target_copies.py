"""Copies of the target: the evidence that excludes one, and the index of all columns."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metaloom.common.data import target_copies
from metaloom.common.data.table import Column
from metaloom.common.data.target_copies import CopyIndex, find_possible_copies, find_target_copies


def make_column(name, values, *, is_nominal=False):
    column = Column.from_numbers(name, np.asarray(values, float))
    return column.to_nominal() if is_nominal else column


@pytest.mark.parametrize(
    ("classes", "name", "column_count", "is_copy"),
    [
        ([0, 1] * 10, "code", 5, True),
        ([0, 1] * 6, "windy", 5, False),
        ([0, 1] * 6, "Class code", 5, True),
        ([1, 1] + [0] * 98, "code", 5, True),
        ([1, 1] + [0] * 98, "word", 2000, False),
    ],
)
def test_find_target_copies_matching_column_needs_evidence(classes, name, column_count, is_copy):
    target, column = make_column("class", classes, is_nominal=True), make_column(name, classes)
    columns = [column, *[make_column("other", range(len(classes)))] * column_count]
    assert find_possible_copies(target, columns) == [0]
    assert find_target_copies(target, columns) == ([0] if is_copy else [])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("outlier", [1e9, 1e308])
def test_find_target_copies_shared_outlier_is_no_copy(outlier):
    y, noise = np.random.default_rng(0).normal(size=(2, 50))
    y[0] = outlier
    columns = [make_column("related", y + noise), make_column("rescaled", 32 - y / 1.8)]
    assert find_target_copies(make_column("y", y), columns) == [1]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([3, 12, 800]))
def test_copy_index_random_table_equals_pairwise_comparison(seed, row_count):
    rng, columns = np.random.default_rng(seed), []
    for index in range(10):
        values = rng.integers(rng.choice([2, 3, 50]), size=row_count).astype(float)
        if index and rng.random() < 0.5:
            noise = rng.choice([0, 0, 1e-4, 1e-2]) * rng.normal(size=row_count)
            values = columns[rng.integers(index)].values * rng.choice([1, -2.5]) + noise
        values[rng.random(row_count) < rng.choice([0, 0.1, 0.5])] = np.nan
        columns.append(make_column(str(index), values, is_nominal=rng.random() < 0.5))
    copy_index = CopyIndex(columns)
    for index, column in enumerate(columns):
        assert list(copy_index.iter_copies(index)) == find_possible_copies(column, columns)


@pytest.mark.parametrize("is_nominal", [True, False])
@pytest.mark.parametrize(
    ("density", "missing_ratio"), [(0.5, 0), (0.03, 0), (0.5, 0.3), (0.5, 0.9)]
)
def test_copy_index_wide_table_compares_few_pairs(monkeypatch, is_nominal, density, missing_ratio):
    rng, compared_pairs = np.random.default_rng(0), []
    matrix = np.where(
        rng.random((300, 400)) < missing_ratio, np.nan, rng.random((300, 400)) < density
    )
    columns = [make_column("", values, is_nominal=is_nominal) for values in matrix]
    monkeypatch.setattr(target_copies, "_is_copy", lambda *pair: compared_pairs.append(pair))
    copy_index = CopyIndex(columns)
    assert not [copy for index in range(300) for copy in copy_index.iter_copies(index)]
    assert len(compared_pairs) < len(columns)
