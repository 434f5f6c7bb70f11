"""Argument checks name the parameter and its value."""

import numpy as np
import pytest
from metaloom.common.errors import InputError
from metaloom.common.validation import parse_settings, validate_choice, validate_minimum
from msgspec import Struct


class ExampleSettings(Struct):
    seed: int = 0
    name: str = "default"


def test_validate_choice_unknown_value_lists_choices():
    validate_choice("format", "csv", ["csv", "parquet"])
    with pytest.raises(InputError, match="format must be one of csv, parquet; got 'xml'"):
        validate_choice("format", "xml", ["csv", "parquet"])


@pytest.mark.parametrize("value", [0, float("nan")])
def test_validate_minimum_lower_value_or_nan_raises(value):
    with pytest.raises(InputError, match=f"repeats must be at least 1; got {value}"):
        validate_minimum(1, batch=1, max_labels=None, repeats=value)


def test_parse_settings_none_and_numpy_scalar_are_accepted():
    assert parse_settings(ExampleSettings, seed=np.int64(3), name=None) == ExampleSettings(seed=3)


def test_parse_settings_wrong_type_names_field_and_value():
    with pytest.raises(InputError, match="seed='x': Expected `int`"):
        parse_settings(ExampleSettings, seed="x")
