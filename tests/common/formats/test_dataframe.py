"""Reading of DataFrames, Arrow tables, arrays and lists of rows."""

import datetime

import metaloom.api as ml
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.formats.dataframe import read_raw_frame

from synthetic_data import load_dataset, make_plants


def test_read_dataframe_nullable_dtypes_keep_kind_and_missing_values():
    frame = make_plants().assign(
        count=pd.array([1, None, 3] * 20, "Int64"),
        flag=pd.array([True, None, False] * 20, "boolean"),
        day=pd.to_datetime(["2024-01-01", None, "2024-03-01"] * 20).tz_localize("Europe/Paris"),
        wait=pd.to_timedelta([1, None, 2] * 20, unit="h"),
        code=pd.Categorical([1, None, 2] * 20),
        mixed=[1, None, "a"] * 20,
    )
    summaries = [(column.kind, column.missing) for column in ml.inspect(frame).columns[5:]]
    expected_kinds = ["numeric", "nominal", "numeric", "numeric", "nominal", "nominal"]
    assert summaries == [(kind, 20) for kind in expected_kinds]


def list_cells(data):
    return {column.name: column.cells.to_pylist() for column in read_raw_frame(data).columns}


@pytest.mark.parametrize(
    "convert", [pl.from_pandas, pa.table, lambda frame: pa.table(frame).to_reader()]
)
def test_load_dataset_polars_or_arrow_table_has_hash_of_pandas_frame(convert):
    frame = make_plants().assign(code=pd.Categorical(["1", "2", None] * 20))
    assert load_dataset(convert(frame)).dataset.hash == load_dataset(frame).dataset.hash


@pytest.mark.parametrize(
    "data",
    [
        np.array([[1, 2], [0, 4]]),
        np.array([[1, 2], [0, 4]], ">f4", order="F"),
        np.array([[1, 2], [0, 4]], object),
        np.ma.masked_array([[1, 2], [0, 4]]),
        np.array([(1, 2.0), (0, 4.0)], [("0", int), ("1", float)]),
        scipy.sparse.csr_matrix([[1, 2], [0, 4]]),
        scipy.sparse.dok_array([[1, 2], [0, 4]]),
        [(1, 2), np.array([0, 4])],
        [{0: 1, 1: 2}, {1: 4, 0: 0}],
        {0: [1, 0], 1: [2, 4]},
        pd.DataFrame([[1, 2], [0, 4]], index=[7, 7]).astype(pd.SparseDtype(int, 0)),
    ],
)
def test_read_raw_frame_each_container_gives_same_cells(data):
    assert list_cells(data) == {"0": [1, 0], "1": [2, 4]}


@pytest.mark.parametrize(
    ("values", "expected_cells"),
    [
        ([2**62 + 1, None, 2**62], [2**62 + 1, None, 2**62]),
        ([2**62 + 1, 0.5], ["4611686018427387905", "0.5"]),
        ([10**20 + 1, 10**20], ["100000000000000000001", "100000000000000000000"]),
        ([True, 1, 2.0, "007", pd.NA, np.nan], ["True", "1", "2", "007", None, None]),
        ([datetime.timedelta(hours=26, seconds=5), "-"], ["26:00:05", "-"]),
        ([b"red", None], ["red", None]),
        (["caf\udce9"], ["caf\\xe9"]),
    ],
)
def test_read_raw_frame_objects_lose_nothing(values, expected_cells):
    assert list_cells([[value] for value in values]) == {"0": expected_cells}


def test_read_raw_frame_dates_beside_datetimes_keep_time_of_day():
    cells = list_cells([[datetime.date(2024, 1, 1)], [datetime.datetime(2024, 1, 1, 6)]])["0"]
    assert [cell.hour for cell in cells] == [0, 6]


@given(st.lists(st.none() | st.booleans() | st.integers() | st.floats() | st.dates(), min_size=1))
def test_read_raw_frame_distinct_objects_stay_distinct(values):
    cells = list_cells([[value] for value in values])["0"]
    assert [cell is None for cell in cells] == pd.isna(np.array(values, object)).tolist()
    value_by_cell = dict(zip(cells, values, strict=True))
    pairs = zip(cells, values, strict=True)
    assert all(value_by_cell[cell] == value for cell, value in pairs if cell is not None)


def test_read_raw_frame_numeric_column_shares_memory():
    frame = pd.DataFrame({"x": [0.5, np.nan]})
    assert np.shares_memory(read_raw_frame(frame).columns[0].cells.to_numpy(), frame["x"].values)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([1, 2], "row 1 must be a list"),
        ([[1, 2], [3]], "row 2 has 1 values"),
        (np.zeros(3), r"shape \(3,\)"),
        (pd.Series([1]), "got Series"),
        (pl.Series([1]), "Series is not a table"),
        ("table.csv", "got str"),
    ],
)
def test_read_raw_frame_other_object_raises(data, cause):
    with pytest.raises(ml.InputError, match=cause):
        read_raw_frame(data)
