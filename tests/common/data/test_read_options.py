"""`ReadOptions` is derived from `ReadKeywords`, and `parse_read_options` validates values."""

import pickle

import numpy as np
import pytest
from metaloom.common.data.read_options import READ_OPTION_SPECS, ReadOptions, parse_read_options
from metaloom.common.errors import InputError
from msgspec.structs import asdict


def test_read_options_without_arguments_has_defaults():
    assert asdict(ReadOptions()) == {
        **dict.fromkeys(["target", "task", "sheet", "decimal", "date_order"]),
        **dict.fromkeys(["nominal", "numeric", "ignore", "keep", "missing"], ()),
        **dict.fromkeys(["group_column", "time_column", "fold_column", "splitter"]),
        "na_is_level": False,
        "random_split": False,
    }


def test_read_options_is_frozen_and_picklable():
    options = ReadOptions(target="class")
    assert pickle.loads(pickle.dumps(options)) == options
    with pytest.raises(AttributeError):
        options.target = "other"


def test_spec_choices_come_from_literal_types():
    assert {name: spec.choices for name, spec in READ_OPTION_SPECS.items() if spec.choices} == {
        "task": ("classification", "regression"),
        "decimal": ("point", "comma"),
        "date_order": ("dmy", "mdy"),
    }


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"target": 0}, ReadOptions(target="0")),
        ({"ignore": "id"}, ReadOptions(ignore=("id",))),
        ({"missing": -1}, ReadOptions(missing=("-1",))),
        ({"nominal": np.array([1, 2])}, ReadOptions(nominal=("1", "2"))),
        ({"keep": None, "na_is_level": None}, ReadOptions()),
    ],
)
def test_parse_read_options_normalizes_values(keywords, expected):
    assert parse_read_options(keywords) == expected


def test_parse_read_options_with_unknown_keyword_raises_type_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'tagret'"):
        parse_read_options({"tagret": None})


def test_parse_read_options_with_invalid_choice_names_option_and_value():
    with pytest.raises(InputError, match=r"decimal.*'dot'"):
        parse_read_options({"decimal": "dot"})
