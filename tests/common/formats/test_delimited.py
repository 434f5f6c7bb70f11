"""Reading of CSV files: quoting, and the equivalence of the fast and the general code paths."""

import csv
import io

import metaloom.api as ml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.table import MIN_ROWS_FOR_THREADS
from metaloom.common.formats.delimited import read_raw_delimited

from table_files import (
    CSV,
    CSV_HEADER,
    CSV_ROWS,
    OPTIONAL_FLOATS,
    decode_rows,
    read_delimited,
    write_file,
)

STRINGS = st.text('ab ,;"\n|').map(lambda text: f"w{text}w")
IRREGULAR_ROWS = '0,0,a| -0.0 ,1e3,b|,,|,,a|NA,?,|inf,nan,a|"2",3,b|x,y,z|Total,9,|4,5,Total|| ,1,a'


def test_read_delimited_threaded_result_equals_sequential(tmp_path):
    long_content = f"{CSV_HEADER}\n" + f"{CSV_ROWS} \n" * 1000
    sequential = ml.inspect(write_file(tmp_path / "short.csv", CSV))
    threaded = ml.inspect(write_file(tmp_path / "long.csv", long_content))
    assert threaded.rows == 1000 * sequential.rows >= MIN_ROWS_FOR_THREADS
    expected_counts = [column.distinct for column in sequential.columns]
    assert [column.distinct for column in threaded.columns] == expected_counts


@given(st.lists(st.tuples(OPTIONAL_FLOATS, STRINGS), min_size=3), st.sampled_from(",;\t"))
def test_read_delimited_round_trip_preserves_values(rows, delimiter):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([("number", "word"), (0.5, "first"), *rows])
    assert decode_rows(read_delimited(buffer.getvalue().encode(), ReadOptions()))[1:] == rows


@given(st.lists(st.sampled_from(IRREGULAR_ROWS.split("|")), max_size=4))
def test_read_delimited_float_parsing_equals_text_parsing(trailing_rows):
    content = "\n".join(["x,y,z", *(f"{i}.5,{i},a" for i in range(210)), *trailing_rows]).encode()

    def read_result_or_error(**options):
        try:
            table = read_delimited(content, ReadOptions(**options))
        except ml.InputError as error:
            return str(error)
        return table.notes, [(column.levels, column.values.tobytes()) for column in table.columns]

    # A name that the header lacks disables float parsing.
    assert read_result_or_error() == read_result_or_error(nominal=("absent",))


@pytest.mark.parametrize(
    ("names", "extra_cells", "options"),
    [
        ("x,y", ["1.1", "1.10"], {}),
        ("x,y", ["007"], {}),
        ("x,y", [*map(str, range(300)), "1234567890123456789"], {}),
        ("Label,y", [], {}),
        ("x,y", [], {"target": "X"}),
        ("x,y", [], {"nominal": ("x",)}),
        ("x,y", [], {"ignore": ("y",)}),
        ("x,", [], {}),
    ],
)
def test_read_raw_delimited_possible_codes_or_target_stay_text(names, extra_cells, options):
    cells = [f"{i}.5" for i in range(60)] + extra_cells
    content = f"measure,{names}\n" + "".join(f"{i}.5,{cell},a\n" for i, cell in enumerate(cells))
    columns = read_raw_delimited(content.encode(), ReadOptions(**options)).columns
    assert (columns[0].cells[0].as_py(), columns[1].cells.to_pylist()) == (0.5, cells)


@pytest.mark.parametrize("line", ["", " ", ",,,,", ", ", '"",""'])
def test_inspect_many_empty_lines_keep_rows_and_line_numbers(tmp_path, line):
    padding = f"{line}\n" * 1000
    content = f"{padding}{CSV_HEADER}\n{padding}{CSV_ROWS}{padding}"
    assert ml.inspect(write_file(tmp_path / "p.csv", content)).rows == 60
    with pytest.raises(ml.InputError, match="line 3062 has 2 values"):
        ml.inspect(write_file(tmp_path / "p.csv", content + "1,2\n"))
