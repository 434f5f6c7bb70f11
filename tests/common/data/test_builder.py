"""Conversion of a table to a dataset: the task, the fingerprint and the irregular sample inputs."""

import metaloom.api as ml
import pytest

from synthetic_data import load_dataset, make_plants
from table_files import get_column_summary


@pytest.fixture
def input_directory(shared):
    return shared / "inputs"


def test_build_dataset_continuous_target_is_regression(campaign):
    assert ml.inspect(make_plants(), target="weight").task == "regression"
    with pytest.raises(ml.InputError, match="looks like a quantity"):
        ml.collect(make_plants(), target="weight", campaign=campaign, portfolio="default")
    assert not campaign.exists()


def test_build_dataset_few_numeric_values_are_classes():
    frame = make_plants().assign(**{"class": [1.0, 2.0, 10.0] * 20})
    assert ml.inspect(frame).classes == {"1": 20, "10": 20, "2": 20}


def test_fingerprint_same_cells_in_any_order_is_equal():
    frame = make_plants()
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert load_dataset(shuffled, target="soil").fingerprint == load_dataset(frame).fingerprint
    assert load_dataset(make_plants(seed=1)).fingerprint != load_dataset(frame).fingerprint


@pytest.mark.parametrize(
    "file_name",
    [
        "semicolon-decimal-comma.csv",
        "title-and-empty-rows.csv",
        "target-first.csv",
        "loose-header.arff",
        "sparse.arff",
        "empty-and-constant.csv",
        "copy-of-target.csv",
        "duplicate-names.csv",
    ],
)
def test_build_dataset_irregular_file_has_hash_of_clean_file(input_directory, file_name):
    expected_hash = load_dataset(input_directory / "clean.csv").dataset.hash
    assert load_dataset(input_directory / file_name).dataset.hash == expected_hash


@pytest.mark.parametrize(
    ("file_name", "column_name", "kind", "distinct_count", "missing_count"),
    [
        ("question-mark-level.arff", "soil", "nominal", 2, 0),
        ("booleans.csv", "watered", "nominal", 2, 12),
        ("level-named-none.csv", "treatment", "nominal", 3, 0),
        ("level-named-na.csv", "region", "nominal", 3, 0),
        ("odd-numbers.csv", "weight", "numeric", None, 3),
        ("identifiers.csv", "unnamed_1", "ignored", 60, 0),
        ("identifiers.csv", "sample", "ignored", 60, 0),
        ("duplicate-names.csv", "size_2", "numeric", None, 0),
    ],
)
def test_inspect_irregular_column_has_expected_summary(
    input_directory, file_name, column_name, kind, distinct_count, missing_count
):
    inspection = ml.inspect(input_directory / file_name)
    summary = get_column_summary(inspection, column_name)
    assert (inspection.rows, summary.kind, summary.missing) == (60, kind, missing_count)
    assert distinct_count in (None, summary.distinct)


def test_inspect_na_is_level_keeps_na_as_level(input_directory):
    inspection = ml.inspect(input_directory / "level-named-na.csv", na_is_level=True)
    region = get_column_summary(inspection, "region")
    assert (region.distinct, region.missing, region.note) == (3, 0, "'NA' is read as a level")


def test_collect_irregular_files_reports_invalid_and_labels_valid(
    input_directory, campaign, capsys
):
    status = ml.collect(input_directory, campaign=campaign, portfolio="pruning", datasetoids=False)
    stderr = capsys.readouterr().err
    assert "one-class.csv: the target 'class' has only one value, 'crop'" in stderr
    assert "ragged-row.csv: line 21" in stderr
    assert "set aside for having one row: 'tree'" in stderr
    assert "no target value: 3" in stderr
    assert (status.labeled, status.failed_runs) == (status.datasets, 0)
    problems = ml.table("problems", campaign).set_index("dataset")
    assert problems.loc[["one-row-class", "missing-target"], "rows"].tolist() == [59, 57]
    assert problems.loc["tiny-classes", "folds"] == 4
    assert ml.table("scores", campaign).query("dataset == 'identifiers'")["accuracy"].max() < 0.9
