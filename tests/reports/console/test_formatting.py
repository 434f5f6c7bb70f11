"""Durations, estimates and tables as terminal text."""

import metaloom.api as ml
import pytest
from metaloom.reports.console.formatting import format_duration, format_points, print_table


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (0, "0.0s"),
        (0.0001, "1ms"),
        (2.54, "2.5s"),
        (59.4, "59s"),
        (59.6, "1m 00s"),
        (5400, "1h 30m"),
    ],
)
def test_format_duration_selects_unit(seconds, expected):
    assert format_duration(seconds) == expected


def test_format_points_scales_to_percentage_points():
    assert format_points(ml.Estimate(0.015, 0.011, 0.02)) == "1.50 [1.10, 2.00]"


def test_print_table_without_rows_prints_nothing(capsys):
    print_table(["name"], [])
    assert capsys.readouterr().out == ""


def test_print_table_beyond_max_rows_counts_remainder(capsys):
    print_table(["name"], [["first"], ["second"], ["third"]], max_rows=1)
    stdout = capsys.readouterr().out
    assert ("first" in stdout, "second" in stdout, "and 2 more" in stdout) == (True, False, True)
