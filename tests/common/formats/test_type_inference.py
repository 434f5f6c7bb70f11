"""Inference of numbers, dates and levels from text cells."""

import datetime

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.formats.dataframe import read_dataframe

from table_files import read_delimited


def read_column(cells, **options):
    text = "a;b\n" + "".join(f"{cell};x\n" for cell in cells)
    return read_delimited(text.encode(), ReadOptions(**options)).columns[0]


@pytest.mark.parametrize(
    ("cells", "options", "expected_values"),
    [
        (["1.234,5", "7,25", "2.000"], {}, [1234.5, 7.25, 2000]),
        (["1,234.5", "-$3", "(4)", "−5", "12 USD"], {}, [1234.5, -3, -4, -5, 12]),
        (["1,500", "2,250"], {"decimal": "comma"}, [1.5, 2.25]),
        (["1", "inf", "NA", "?", "#DIV/0!", "-", "-99"], {"missing": ("-99",)}, [1] + [np.nan] * 6),
        (["1970-01-02", "1970-01-03 12:00", "NA"], {}, [1, 2.5, np.nan]),
        (["13.01.1970", "02.01.1970", "1 Feb 1970", "March 1, 1970"], {}, [12, 1, 31, 59]),
        (["1/13/1970", "2/1/1970"], {}, [12, 31]),
        (["01/02/1970"], {"date_order": "dmy"}, [31]),
    ],
)
def test_infer_column_localized_numbers_and_dates_are_numeric(cells, options, expected_values):
    column = read_column(cells, **options)
    assert column.levels is None
    np.testing.assert_array_equal(column.values, expected_values)


def test_infer_column_meaningful_case_keeps_levels_distinct():
    assert len(read_column(["AA", "Aa", "aa", "hid", "hId"]).levels) == 5


@pytest.mark.parametrize(
    ("cells", "expected_values", "unit"),
    [
        (["64.5 kg", "500 g", "2kg", "3"], [64.5, 0.5, 2, 3], "kg"),
        (["₹1,23,456.50", "INR 5", "-₹2"], [123456.5, 5, -2], "₹"),
        (["964,50 EUR", "1.117,50 EUR"], [964.5, 1117.5], "EUR"),
        (["1 year", "2 years", "3 years"], [1, 2, 3], "years"),
        (["21.5°C", "-3 °C"], [21.5, -3], "°C"),
        (["$900K", "$1.5M", "$20K"], [900, 1500, 20], "$K"),
        (["£900k", "£1.5m", "£20k"], [900, 1500, 20], "£k"),
        (["2 kW", "3 kW", "1 MW", "500 W", "1000 mW"], [2, 3, 1000, 0.5, 0.001], "kW"),
        *(
            ([f"{i}{suffix}" for i in range(12)], list(range(12)), suffix.strip())
            for suffix in ["mmHg", "V", " sq ft", "円", " l/100km"]
        ),
    ],
)
def test_infer_column_quantities_are_numbers_in_one_unit(cells, expected_values, unit):
    column = read_column(cells)
    assert (column.values.tolist(), column.number_format.unit) == (expected_values, unit)


@pytest.mark.parametrize(
    ("cells", "expected_seconds"),
    [
        (["00:30", "13:00", "10:43:05"], [1800, 46800, 38585]),
        (["12:30 AM", "12:30 pm", "1:00 PM"], [1800, 45000, 46800]),
        (["59:30", "1:02:10"], [3570, 3730]),
        (["1 days 02:00:00", "2 days, 0:00:01", "-0:01:00"], [93600, 172801, -60]),
        (["1h 30m", "45 min", "PT2H"], [5400, 2700, 7200]),
        (["10:00:00Z", "10:00 h", "10h00", "10 AM", "10:00:00+01:00"], [36000] * 5),
    ],
)
def test_infer_column_times_and_durations_are_days(cells, expected_seconds):
    assert read_column(cells).values * 86400 == pytest.approx(expected_seconds)


@given(st.lists(st.integers(0, 10**7), min_size=1))
def test_infer_table_typed_and_written_durations_are_equal(seconds):
    typed = [datetime.timedelta(seconds=value) for value in seconds]
    frame = pd.DataFrame({"typed": typed, "written": map(str, typed)})
    typed_column, written_column = read_dataframe(frame, ReadOptions()).columns
    np.testing.assert_array_equal(typed_column.values, written_column.values)


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10", "1.2"],
        ["007", "7", "8"],
        ["250.0", "250.00"],
        ["01.02.03", "01.02.04"],
        [f"{i}{suffix}" for i in range(12) for suffix in ("", "A")],
        ["1e2", "100", "2e3"],
        ["9007199254740992", "9007199254740993"],
        [f"{major}.{minor}" for major in range(1, 6) for minor in range(1, 13)],
        ["AABB", "aabb"],
        ["Apple", "apple", "pear"],
        ["NA", "EMEA", "APAC"],
        ["none", "1", "2"],
        ["4A", "4B", "5A"],
        ["Room 1", "Room 2"],
        ["5 EUR", "6 USD"],
    ],
)
def test_infer_column_different_values_stay_different_levels(labels):
    assert sorted(read_column(labels * 10).levels) == sorted(labels)


@pytest.mark.parametrize(
    ("cells", "expected_levels"),
    [
        (["red"] * 20 + ["RED", "blue"], ("blue", "red")),
        (["male", "male", "Male", "female", "female", "Female"] * 5, ("female", "male")),
        (["TRUE", "TRUE", "true", "FALSE"] * 5, ("FALSE", "TRUE")),
        (["LOW", "HIGH", "NA"] * 5, ("HIGH", "LOW")),
    ],
)
def test_infer_column_plain_variants_merge_with_warning(cells, expected_levels):
    column = read_column(cells)
    assert column.levels == expected_levels
    assert "is read as" in column.warnings[0]


def test_infer_column_unevenly_padded_measurements_stay_numeric():
    column = read_column([f"{i / 10:.{digits}f}" for i in range(60) for digits in (1, 2)] * 2)
    assert column.levels is None
    assert "read as one number" in column.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "Sunday, January 14th, 2024",
        "Sun, 14 Jan 2024 00:00:00 GMT",
        "Sun Jan 14 00:00:00 2024",
        "2024-01-14 01:00:00+01",
        "14JAN2024",
        "2024-Jan-14",
        "14/Jan/2024",
        "14.01.24",
        "14. 1. 2024",
        "2024年1月14日",
        "20240114T000000Z",
    ],
)
def test_infer_column_other_date_formats_give_the_same_day(text):
    assert read_column([text]).values.tolist() == [19736]


@pytest.mark.parametrize("text", ["2024Q2", "Q2 2024", "04/2024", "2024/04"])
def test_infer_column_period_is_its_first_day(text):
    assert read_column([text]).values.tolist() == read_column(["2024-04-01"]).values.tolist()


@pytest.mark.parametrize("date_format", ["%d/%m/%Y", "%m/%d/%Y"])
def test_infer_column_monthly_dates_show_their_order(date_format):
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    assert np.diff(read_column(months.strftime(date_format)).values).min() == 28


@pytest.mark.parametrize(("variant", "level"), [("1.0", "1"), ("+1", "1"), ("1000 g", "1 kg")])
def test_inspect_classes_that_are_one_number_are_reported(variant, level):
    other = level.replace("1", "2")
    frame = pd.DataFrame({"x": np.arange(40) / 3, "y": [variant, level, other, other] * 10})
    assert f"'y': {variant!r} is read as {level!r}" in ml.inspect(frame).list_remarks()


def test_inspect_classes_with_units_keep_their_names():
    frame = pd.DataFrame({"x": np.arange(20) / 3, "dose": ["5 mg", "10 mg"] * 10})
    assert ml.inspect(frame).classes == {"10 mg": 10, "5 mg": 10}


@pytest.mark.parametrize(
    ("template", "is_text"),
    [
        ("the {word} parcel came on day {i}", True),
        ("{word}包裹今天到了{i}", True),
        ("order number {i} of the store", False),
        ("{word} Smith{i}", False),
        ("box,{word},late,{i}", True),
        ("{word}1 AB{i} CD{i}", False),
        ("{word}-{i}-ab-cd-ef", False),
    ],
)
def test_infer_column_phrases_are_text_but_identifiers_are_not(template, is_text):
    words = ["good", "bad", "late"]
    column = read_column([template.format(word=words[i % 3], i=i) for i in range(40)])
    assert column.is_text == is_text
