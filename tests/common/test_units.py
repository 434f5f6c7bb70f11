"""Parsing of durations and byte sizes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.errors import InputError
from metaloom.common.units import parse_duration, parse_size


@given(st.integers(1, 10**6))
def test_parse_duration_equivalent_units_are_equal(minutes):
    seconds = minutes * 60
    assert parse_duration(f"{minutes}m") == parse_duration(seconds) == seconds
    assert parse_duration(f" {seconds} S") == seconds


@given(st.integers(1, 10**6))
def test_parse_size_equivalent_units_are_equal(gibibytes):
    assert parse_size(f"{gibibytes}G") == parse_size(f"{gibibytes * 1024}MiB") == gibibytes * 2**30


@pytest.mark.parametrize("text", ["", "0", "-1s", "soon", "3 weeks", "1e999"])
def test_parse_duration_invalid_text_raises(text):
    with pytest.raises(InputError, match="duration"):
        parse_duration(text)
