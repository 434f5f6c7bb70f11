"""Reading of Excel workbooks."""

import datetime

import metaloom.api as ml
import openpyxl
import pandas as pd
import pytest
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.readers import read_raw_table

from synthetic_data import load_dataset, make_messy_plants, make_plants


def test_read_workbook_several_sheets_reads_largest_or_named(tmp_path):
    path = tmp_path / "p.XLSX"
    frame = make_messy_plants().assign(ripe=[True, False, False] * 50)
    frame.insert(1, "sown", [datetime.date(2020, 1 + i % 12, 5) for i in range(150)])
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        make_plants(12).to_excel(writer, sheet_name="Cover", index=False)
        frame.to_excel(writer, sheet_name="Data", index=False, startrow=3, startcol=1)
        writer.sheets["Data"]["B2"] = "Plants of 2020"
    loaded = load_dataset(path)
    assert loaded.dataset.hash == load_dataset(frame).dataset.hash
    assert "sheet 'Data' is read" in loaded.inspection.notes[0]
    assert ml.inspect(path, sheet="cover").rows == 12
    with pytest.raises(ml.InputError, match="no sheet 'x'; the sheets are Cover, Data"):
        ml.inspect(path, sheet="x")


def test_read_workbook_oversized_or_truncated_file_raises(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "value"
    workbook.save(path := tmp_path / "p.xlsx")
    with pytest.raises(ml.InputError, match="exceed the limit"):
        ml.inspect(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ml.InputError, match="not a readable workbook"):
        ml.inspect(path)


def test_read_workbook_semicolons_and_decimals_are_not_reinterpreted(tmp_path):
    frame = pd.DataFrame({"a;b;c": ["x;y;z", "u;v;w"] * 6, "size": [1.234, 2.345, 3.456] * 4})
    frame.assign(label=["p", "q", "q", "p"] * 3).to_excel(tmp_path / "p.xlsx", index=False)
    X, _ = ml.load(tmp_path / "p.xlsx", decimal="comma")
    assert X.astype(object).equals(frame.astype(object))


def read_sheet(path, columns, merged_range=None):
    workbook = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        workbook.active.append(row)
    if merged_range:
        workbook.active.merge_cells(merged_range)
    workbook.save(path)
    table = read_raw_table(path, ReadOptions())
    return {column.name: column.cells.to_pylist() for column in table.columns}, table


def test_read_workbook_typed_cells_keep_types(tmp_path):
    columns = {
        "number": [0.1 + 0.25, None, 3],
        "start": [
            datetime.datetime(2024, 1, day, hour, tzinfo=datetime.UTC)
            for day, hour in [(1, 0), (2, 6), (3, 7)]
        ],
        "time": [datetime.time(0), datetime.time(8, 30), datetime.time(23, 59, 59)],
        "duration": [datetime.timedelta(hours=hours) for hours in (1, 26, 100)],
        "flag": [True, False, None],
        "code": ["007", "7", "1.10"],
    }
    saved_columns = columns | {
        "number": [0.1 + 0.25, "#DIV/0!", 3],
        "start": [start.replace(tzinfo=None) for start in columns["start"]],
    }
    cells, table = read_sheet(tmp_path / "p.xlsx", saved_columns)
    assert (cells, table.notes) == (columns, ["1 formula error read as missing"])


def test_read_workbook_mixed_column_is_text_with_one_decimal_mark(tmp_path):
    columns = {"size": [1.234, "2,5", 7], "other": [1, "one", True]}
    cells, table = read_sheet(tmp_path / "p.xlsx", columns)
    assert cells == {"size": ["1,234", "2,5", "7"], "other": ["1", "one", "True"]}
    assert table.decimal_mark == "comma"


def test_read_workbook_cell_merged_across_rows_fills_them(tmp_path):
    columns = {"site": ["north", None, "south", None], "size": [1, 2, 3, 4]}
    cells, _ = read_sheet(tmp_path / "p.xlsx", columns, "A2:A3")
    assert cells["site"] == ["north", "north", "south", None]
