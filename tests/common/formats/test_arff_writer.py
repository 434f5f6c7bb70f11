"""Writing of ARFF files."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.arff import read_arff
from metaloom.common.formats.arff_writer import format_arff

from table_files import OPTIONAL_FLOATS, decode_rows

STATUSES = ["ok", "timeout", "not_applicable"]
STRINGS = st.text("ab ,'\"\\%?{}\n\r\té")


def test_format_arff_each_column_type_has_expected_text():
    frame = pd.DataFrame(
        {"id": ["a", "it's"], "n.1": [1, 2], "cpu time": [0.5, None], "status": ["ok", "timeout"]}
    )
    assert format_arff(frame, {"status": STATUSES}) == (
        "@RELATION metaloom\n"
        "@ATTRIBUTE id STRING\n"
        "@ATTRIBUTE n.1 NUMERIC\n"
        "@ATTRIBUTE 'cpu time' NUMERIC\n"
        "@ATTRIBUTE status {ok, timeout, not_applicable}\n"
        "@DATA\n"
        "'a',1,0.5,ok\n"
        "'it\\'s',2,?,timeout\n"
    )


@given(
    st.lists(st.tuples(OPTIONAL_FLOATS, STRINGS, st.sampled_from(STATUSES)), min_size=1), STRINGS
)
def test_format_arff_round_trip_preserves_names_and_values(rows, string_column_name):
    names = ["number", string_column_name, "status"]
    frame = pd.DataFrame(rows, columns=names).astype({"number": float})
    content = format_arff(frame, {"status": STATUSES}).encode()
    table = read_arff(content, ReadOptions(), verbatim=True)
    assert [column.name for column in table.columns] == names
    assert decode_rows(table) == rows
