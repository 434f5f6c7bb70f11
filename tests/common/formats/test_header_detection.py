"""Telling a header from titles and from data."""

import pytest
from metaloom.common.formats.delimited import read_grid

NUMBERS = "".join(f"{i * 7 % 10},{i * 3 % 10},{i % 4},{'ab'[i % 2]}\n" for i in range(20))
NAMED_ROWS = "".join(f"item {chr(97 + i)},{row}\n" for i, row in enumerate(NUMBERS.split()))
UNLABELED_ROWS = NUMBERS.replace(",a", "").replace(",b", "")
TEXTS = "".join(f"text {chr(97 + i)},title {chr(97 + i)}\n" for i in range(20))


@pytest.mark.parametrize(
    ("text", "expected_name", "expected_row_count"),
    [
        ("aardvark,4,6,1,a\n" + NAMED_ROWS, "column_1", 21),
        ("4,6,1,rare\n" + NUMBERS, "column_1", 21),
        ("1,2,3,a\n" + NUMBERS, "column_1", 21),
        ("4,,,\n,,,b\n" + NUMBERS, "column_1", 22),
        ("Survey,,,\n" + NUMBERS, "column_1", 20),
        ("".join(f"2024-01-{i + 1:02},{i % 3},a\n" for i in range(20)), "column_1", 20),
        ("country,2019,2020,2021,class\n" + NAMED_ROWS, "country", 20),
        ("gene,7157,672,1956,class\n" + NAMED_ROWS, "gene", 20),
        ("2019,2020,2021\n" + UNLABELED_ROWS, "2019", 20),
        ("2 weeks,4 weeks,1 year\n" + UNLABELED_ROWS, "2 weeks", 20),
        ("".join(f"${i}.50,{i / 2:g} kg,a\n" for i in range(20)), "column_1", 20),
        (",0,1\n" + UNLABELED_ROWS, "", 20),
        (",,,class\n" + NUMBERS, "", 20),
        (",text,title\n" + "".join(f"{row[:6]}!,{row}\n" for row in TEXTS.splitlines()), "", 20),
    ],
)
def test_detect_header_unusual_first_row_loses_and_adds_no_row(
    text, expected_name, expected_row_count
):
    grid = read_grid(text.encode())
    assert (grid.names[0], len(grid.columns[0])) == (expected_name, expected_row_count)


def test_detect_header_numeric_names_are_reported():
    notes = read_grid(f"0,1,2\n{UNLABELED_ROWS}".encode()).notes
    assert notes == ["the numbers on line 1 are read as the column names"]
