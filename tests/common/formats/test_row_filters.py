"""Skipping totals, footers, repeated headers and empty rows, alike in CSV files and workbooks."""

import csv

import openpyxl
import pytest
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.readers import read_raw_table

from table_files import write_file

HEADER = "firm,staff,sales,class\n"
ROWS = "".join(f"Firm{chr(97 + i)},{i + 1},{2 * i + 2},{'ab'[i % 2]}\n" for i in range(20))
TABLE = HEADER + ROWS
NUMBERS = "x,y\n" + "".join(f"{i + 1},{2 * i + 2}\n" for i in range(20))


def read_text(directory, extension, text):
    path = write_file(directory / f"table{extension}", text)
    if extension == ".xlsx":
        workbook = openpyxl.Workbook()
        for row in csv.reader(text.splitlines()):
            workbook.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        workbook.save(path)
    table = read_raw_table(path, ReadOptions())
    return len(table.columns[0].cells), "; ".join(table.notes)


@pytest.mark.parametrize("extension", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    ("text", "expected_note"),
    [
        (TABLE + "Total,210,420,all\n", "'Total' below"),
        (TABLE + "Total,200,400,\n", "'Total' below"),
        (
            TABLE + "Sum,210,420,\nAverage,10.5,21,\n",
            "'Sum' below the table is skipped; the row 'Av",
        ),
        (TABLE + "Gesamt,210,420,\n", "'Gesamt' below"),
        (NUMBERS + "210,420\n", "'210' below"),
        (NUMBERS + "Mean,7\n", "'Mean' below"),
        (TABLE + "Total,210,420,\n,,,\nSource: a survey,,,\n", "'Source: a survey' below"),
        (TABLE + ",,,\nCounted in May,,,\n", "'Counted in May' below"),
        (TABLE + "\nCounted in May; by us\n", "'Counted in May; by us' below"),
        (NUMBERS + "Counted in May,\n", "'Counted in May' below"),
        (HEADER + ",people,[$],\n" + ROWS, "units 'people, [$]'"),
        (HEADER + TABLE.replace("Firmk", HEADER + "Firmk"), "skipped 2 repeated headers"),
        (TABLE.replace("Firmk", ",,,\n,,,\nFirmk"), "skipped 2 empty rows"),
    ],
)
def test_find_data_rows_other_rows_are_skipped_with_note(tmp_path, extension, text, expected_note):
    row_count, notes = read_text(tmp_path, extension, text)
    assert row_count == 20
    assert expected_note in notes


@pytest.mark.parametrize("extension", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Total,17,900,a\n",
        TABLE + "Average,3,,b\n",
        TABLE + "Giant,210,420,a\n",
        TABLE + "New Firm,,,\n",
        HEADER + ",NA,?,\n" + ROWS,
        HEADER + "First,few,little,a\n" + ROWS,
        NUMBERS + "210,7\n",
        "0,1\n" + "0,1\n1,1\n0,0\n" * 7,
    ],
)
def test_find_data_rows_lookalike_data_is_kept(tmp_path, extension, text):
    assert read_text(tmp_path, extension, text)[0] == 21


def test_read_grid_footer_with_delimiter_is_skipped_after_blank_line(tmp_path):
    assert (
        read_text(tmp_path, ".csv", TABLE + "\nCounted in May, by us\nAll rights kept\n")[0] == 20
    )


def test_read_grid_concatenated_files_with_byte_order_marks_have_one_header(tmp_path):
    assert read_text(tmp_path, ".csv", f"\ufeff{TABLE}" * 2) == (40, "skipped 1 repeated header")
