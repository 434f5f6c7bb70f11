"""Reading of C4.5 `.data` and `.names` pairs."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.errors import InputError
from metaloom.common.formats.c45 import read_c45

from synthetic_data import load_dataset, make_plants

NAMES = """| A comment: with a colon.
crop, weed.

weight: continuous.  height: continuous.
colour: red, green,
        blue.
soil:   discrete 2
"""


@pytest.mark.parametrize("names_text", [NAMES, "1. Title: plants\nSome prose. More: a: b\n", None])
def test_read_c45_valid_prose_or_absent_names_give_same_hash(tmp_path, names_text):
    line_ending = ". | seen\n" if names_text == NAMES else "\n"
    rows = make_plants().to_csv(index=False, header=False).replace("\n", line_ending)
    (tmp_path / "p.data").write_text(rows)
    if names_text:
        (tmp_path / "p.names").write_text(names_text)
    loaded = load_dataset(tmp_path / "p.data")
    assert loaded.dataset.hash == load_dataset(make_plants()).dataset.hash
    assert loaded.inspection.target == ("class" if names_text == NAMES else "column_5")


@given(st.lists(st.sampled_from([*NAMES.split(" "), ":", ".", "\n", "ignore", "{"]), max_size=25))
def test_read_c45_corrupted_names_succeeds_or_raises_input_error(tokens):
    content = b"1,2,red,clay,crop\n3,4,red,?,weed\n"
    try:
        table = read_c45(content, ReadOptions(), " ".join(tokens).encode())
    except InputError as error:
        assert str(error).startswith(("line ", "its .names file has"))
    else:
        assert len(table.columns) == 5


def test_read_c45_period_in_level_is_preserved():
    names_content = b"a, b.\ntown: St. Louis, St\\. Paul.\n"
    table = read_c45(b"St. Louis,a\nSt\\. Paul,b\n", ReadOptions(), names_content)
    assert table.columns[0].cells.to_pylist() == ["St. Louis", "St. Paul"]
