"""Reading a delimited file in parts gives the rows of reading it whole."""

import csv
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.errors import InputError
from metaloom.common.formats import streaming
from metaloom.common.formats.readers import read_raw_table

NAMES = ["key", "text"]


def list_rows(table):
    return list(zip(*(column.cells.to_pylist() for column in table.columns), strict=True))


def read_parts(path, part_bytes):
    with patch.object(streaming, "PART_BYTES", part_bytes):
        return [list_rows(t) for t in streaming.iter_raw_tables(path, ReadOptions(), NAMES)]


@given(
    st.lists(st.text('aé,;"\n', max_size=8), min_size=1, max_size=40),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(300, 400),
)
def test_parts_with_any_quoting_and_encoding_equal_whole_file(
    tmp_path_factory, texts, encoding, line_end, part_bytes
):
    path = tmp_path_factory.getbasetemp() / "streamed.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        rows = enumerate(["plain"] * 40 + texts * (200 // len(texts)))
        csv.writer(file, lineterminator=line_end).writerows([NAMES, *rows])
    parts = read_parts(path, part_bytes)
    assert len(parts) > 1
    expected = list_rows(read_raw_table(path, ReadOptions(), text_columns=NAMES))
    assert [row for part in parts for row in part] == expected


def test_parts_with_title_and_footer_skip_only_those(tmp_path):
    path = tmp_path / "report.csv"
    path.write_text("Annual report\n\nkey;text\n" + "1;a note\n" * 300 + "\nSource: the office\n")
    assert sum(map(len, read_parts(path, 300))) == 300


def test_parts_with_short_late_row_name_its_line(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("key,text\n" + "1,a\n" * 500 + "2\n" + "1,a\n" * 500)
    with pytest.raises(InputError, match="line 502 has 1 values"):
        read_parts(path, 300)
