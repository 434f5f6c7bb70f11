"""Subjects are told from categories and measurements."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:data")

SUBJECTS = np.random.default_rng(0).permutation(np.arange(60).repeat(5))
CODES = [f"c{subject:02}" for subject in SUBJECTS]


def make_table(name, values, *, is_recognizable):
    rng = np.random.default_rng(1)
    features = rng.normal(size=(300, 4)) + 10 * is_recognizable * rng.normal(size=(60, 4))[SUBJECTS]
    table = pd.DataFrame(features).add_prefix("x")
    return table.assign(**{name: values, "class": rng.choice(["a", "b"], 60)[SUBJECTS]})


@pytest.mark.parametrize(
    ("name", "values", "is_recognizable"),
    [
        ("PatientNo", SUBJECTS % 8, False),
        ("id", SUBJECTS, False),
        ("subject", CODES, False),
        ("session_id", CODES, False),
        ("prof", SUBJECTS, True),
        ("who", CODES, True),
        ("v1", 100_003 + SUBJECTS**3, True),
    ],
)
def test_inspect_subject_groups_rows_and_is_no_attribute(name, values, is_recognizable):
    table = make_table(name, values, is_recognizable=is_recognizable)
    inspection = ml.inspect(table)
    assert (inspection.split, inspection.subject) == ("group", name)
    assert any(f"same {name!r}" in remark for remark in inspection.list_remarks())
    assert list(ml.load(table)[0]) == ["x0", "x1", "x2", "x3"]


@pytest.mark.parametrize(
    ("name", "values", "is_recognizable"),
    [
        ("code", CODES, False),
        ("zip", CODES, True),
        ("product_id", SUBJECTS, True),
        ("subject", np.array(list("abcdefghij"))[SUBJECTS % 10], False),
        ("patient", SUBJECTS % 2, False),
    ],
)
def test_inspect_category_is_no_subject(name, values, is_recognizable):
    inspection = ml.inspect(make_table(name, values, is_recognizable=is_recognizable))
    assert (inspection.split, inspection.subject) == ("random", None)


def test_inspect_correlated_measurement_is_no_subject():
    table = make_table("dose", SUBJECTS, is_recognizable=False)
    table[["x0", "x1", "x2"]] += 10 * SUBJECTS[:, None]
    assert ml.inspect(table).subject is None


def test_inspect_population_of_a_category_is_no_subject():
    table = make_table("people", 100_003 + SUBJECTS**3, is_recognizable=True).assign(county=CODES)
    assert ml.inspect(table).subject is None


def test_inspect_nearly_unique_identifier_groups_its_repeats():
    table = make_table("patient_id", np.arange(300) % 280, is_recognizable=False)
    assert ml.inspect(table).subject == "patient_id"


@pytest.mark.parametrize(
    ("options", "split", "is_attribute"),
    [
        ({"keep": "id"}, "random", True),
        ({"random_split": True}, "random", True),
        ({"ignore": "id"}, "group", False),
    ],
)
def test_inspect_options_override_detection(options, split, is_attribute):
    table = make_table("id", SUBJECTS, is_recognizable=False)
    assert ml.inspect(table, **options).split == split
    assert ("id" in ml.load(table, **options)[0]) == is_attribute
