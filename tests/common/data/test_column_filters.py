"""Detection of constant columns, identifiers and copies of the target."""

import metaloom.api as ml
import numpy as np
import pytest

from synthetic_data import load_dataset, make_plants
from table_files import get_column_summary


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("notes", [None] * 60, "empty"),
        ("site", ["north"] * 60, "constant"),
        ("sample", [f"S-{i}" for i in range(60)], "identifier"),
        ("sample_id", [f"{1000 + i}A" for i in range(60)], "identifier"),
        ("visit", range(100, 160), "identifier"),
        ("plant_id", np.random.default_rng(0).choice(10**6, 60), "identifier"),
        ("code", ["W", "C"] * 30, "copy of the target"),
        ("code", [0, 1] * 29 + [None, None], "copy of the target"),
    ],
)
def test_filters_uninformative_or_leaking_column_is_ignored(name, values, reason):
    frame = make_plants().assign(**{name: values})
    loaded = load_dataset(frame)
    assert reason in get_column_summary(loaded.inspection, name).reason
    assert loaded.dataset.hash == load_dataset(make_plants()).dataset.hash
    if reason not in ("empty", "constant"):
        assert get_column_summary(ml.inspect(frame, keep=name), name).kind != "ignored"


@pytest.mark.parametrize(
    "values",
    [
        np.random.default_rng(0).permutation(60),  # ranks
        np.sort(np.random.default_rng(0).choice(10**6, 60)),  # a table sorted by a measurement
        ["x", None, None] * 20,  # a checkbox
        [1, None, None] * 20,
        [f"complaint-{i}" if i % 7 == 0 else None for i in range(60)],
        np.arange("2024-01-01", 60, dtype="datetime64[D]"),
        ["a", "c", "b", "d"] * 15,  # determines the class, but not one-to-one
    ],
)
def test_filters_informative_column_is_kept(values):
    inspection = ml.inspect(make_plants().assign(extra=values))
    assert get_column_summary(inspection, "extra").kind != "ignored"


@pytest.mark.parametrize("name", ["year", "fiscalYear", "Jahr"])
def test_filters_consecutive_years_are_kept(name):
    inspection = ml.inspect(make_plants().assign(**{name: range(1960, 2020)}))
    assert get_column_summary(inspection, name).kind == "numeric"
