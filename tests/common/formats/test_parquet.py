"""Reading of Parquet files."""

import datetime
import decimal

import metaloom.api as ml
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from synthetic_data import load_dataset
from table_files import PLANTS, get_column_summary

CODES = np.arange(60) * 7 % 3
TYPED_COLUMNS = {
    "integer categories": pd.Categorical(CODES),
    "float categories": pd.Categorical(CODES / 2),
    "boolean categories": pd.Categorical(CODES > 0),
    "date categories": pd.Categorical(pd.to_datetime(CODES, unit="D")),
    "numeric text categories": pd.Categorical(CODES.astype(str)),
    "nullable": pd.array(np.where(CODES, CODES, None), "Int64"),
    "periods": pd.PeriodIndex.from_ordinals(CODES, freq="M"),
    "intervals": pd.IntervalIndex.from_arrays(CODES, CODES + 1),
    "durations": pd.to_timedelta(CODES, unit="h"),
    "times": [datetime.time(code) for code in CODES],
    "decimals": [decimal.Decimal(int(code)) / 4 for code in CODES],
    "bytes": [b"code %d" % code for code in CODES],
}


@pytest.mark.parametrize("name", TYPED_COLUMNS)
def test_read_parquet_typed_column_reads_as_saved_dataframe(tmp_path, name):
    frame = PLANTS.assign(extra=TYPED_COLUMNS[name]).set_axis(np.arange(60) ** 2)
    frame.to_parquet(path := tmp_path / "p.parquet", row_group_size=25)
    from_file, from_frame = load_dataset(path), load_dataset(frame)
    assert from_file.dataset.hash == from_frame.dataset.hash
    assert from_file.inspection.columns == from_frame.inspection.columns
    expected_kind = "nominal" if name.endswith(("categories", "intervals", "bytes")) else "numeric"
    assert get_column_summary(from_file.inspection, "extra").kind == expected_kind


def test_read_parquet_nested_columns_and_named_index_are_left_out_with_reasons(tmp_path):
    frame = PLANTS.set_axis(pd.Index(np.arange(60) ** 2, name="plot"))
    frame.insert(1, "tags", [[code] * code for code in CODES])
    frame.insert(3, "position", [{"x": code, "y": [code]} for code in CODES])
    frame.to_parquet(path := tmp_path / "p.parquet")
    for data in (path, frame):
        loaded = load_dataset(data)
        assert loaded.dataset.hash == load_dataset(PLANTS).dataset.hash
        assert [c.name for c in loaded.inspection.columns if c.reason] == ["tags", "position"]
        assert "index 'plot'" in loaded.inspection.notes[0]


def test_read_parquet_polars_categorical_is_nominal(tmp_path):
    codes = pl.Series("extra", CODES.astype(str), pl.Categorical)
    pl.from_pandas(PLANTS).with_columns(codes).write_parquet(path := tmp_path / "p.parquet")
    assert get_column_summary(ml.inspect(path), "extra").kind == "nominal"


@pytest.mark.parametrize(
    ("value", "encoding"),
    [
        ("a" * 1000, {}),
        ("a" * 1000, {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}),
        ("a" * 1000, {"use_dictionary": False}),
        (0.5, {}),
    ],
    ids=["dictionary", "prefix", "plain", "numbers"],
)
def test_read_parquet_expansion_past_limit_raises(tmp_path, monkeypatch, value, encoding):
    for module in ("limits", "parquet"):
        monkeypatch.setattr(f"metaloom.common.formats.{module}.MAX_BYTES", 10**6)
    cells = pa.repeat(value, 2000 if isinstance(value, str) else 200_000)
    pq.write_table(pa.table({"x": cells}), path := tmp_path / "p.parquet", **encoding)
    with pytest.raises(ml.InputError, match="decoded table exceeds the limit"):
        ml.inspect(path)


@given(st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=3))
def test_read_parquet_corrupted_file_succeeds_or_raises_input_error(tmp_path_factory, edits):
    content = bytearray(PLANTS.astype({"soil": "category"}).to_parquet(compression=None))
    for offset, byte in edits:
        content[offset % len(content)] = byte
    (path := tmp_path_factory.getbasetemp() / "corrupt.parquet").write_bytes(content)
    try:
        assert ml.inspect(path).rows <= 60
    except ml.InputError as error:
        assert path.name in str(error)
