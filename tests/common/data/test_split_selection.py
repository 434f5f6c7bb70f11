"""Split options, from the table to the scores of a campaign."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.api import load_folds
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.common.data.dataset import Dataset
from metaloom.common.data.read_options import parse_read_options
from metaloom.common.data.sources import find_sources
from metaloom.common.errors import InputError
from metaloom.worker.evaluation.splits import prepare_fold
from metaloom.worker.metafeatures.extraction import extract_meta_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_validate,
)

ROWS = np.arange(120)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    columns = {"ward": ROWS % 6, "stamp": rng.permutation(ROWS) / 7, "part": ROWS % 4 - 1}
    frame = pd.DataFrame(rng.normal(size=(120, 3))).add_prefix("x").assign(**columns)
    return frame.assign(label=np.where(frame["x0"] + rng.normal(size=120) > 0, "a", "b"))


def load_dataset(frame, **options):
    return find_sources(frame, parse_read_options(options))[0].load_dataset().dataset


def to_lists(folds):
    return [[np.sort(rows).tolist() for rows in fold] for fold in folds]


def test_collect_splitter_scores_equal_cross_validate(table, campaign):
    forest, splitter = RandomForestClassifier(5, random_state=0), ShuffleSplit(3, random_state=1)
    ml.collect(table, campaign=campaign, portfolio={"forest": forest}, splitter=splitter, workers=1)
    expected = cross_validate(forest, table.iloc[:, :-1], table["label"], cv=splitter)["test_score"]
    assert list(ml.table("runs", campaign).sort_values("fold")["accuracy"]) == list(expected)


def test_load_folds_fold_column_equals_predefined_split(table):
    folds = load_folds(table, fold_column="part", repeats=2)
    assert to_lists(folds) == to_lists(PredefinedSplit(table["part"]).split())
    assert "part" not in [column.name for column in load_dataset(table, fold_column="part").columns]


def test_load_folds_train_and_test_values_give_a_holdout(table):
    table["part"] = np.where(ROWS < 90, "Train", "Test")
    assert to_lists(load_folds(table, fold_column="part")) == to_lists([(ROWS[:90], ROWS[90:])])


def test_load_folds_splitter_receives_groups_and_time_order(table):
    folds = load_folds(table, splitter=GroupKFold(3), group_column="ward")
    assert to_lists(folds) == to_lists(GroupKFold(3).split(table, groups=table["ward"]))
    order, splitter = table["stamp"].argsort().to_numpy(), TimeSeriesSplit(3, gap=5)
    expected = [(order[train], order[test]) for train, test in splitter.split(table)]
    assert to_lists(load_folds(table, splitter=splitter, time_column="stamp")) == to_lists(expected)


def test_load_folds_time_and_group_columns_exclude_tested_groups(table):
    table["ward"] = (table["stamp"] + ROWS % 3).astype(int)
    for train, test in load_folds(table, time_column="stamp", group_column="ward"):
        assert table["stamp"][train].max() < table["stamp"][test].min()
        assert not set(table["ward"][train]) & set(table["ward"][test])


def test_load_folds_indices_of_table_rows_skip_rows_without_target(table):
    table.loc[:9, "label"] = None
    folds = load_folds(table, splitter=iter([(ROWS[:100], ROWS[100:])]))
    assert to_lists(folds) == to_lists([(ROWS[:90], ROWS[90:110])])


def test_load_folds_copies_that_link_subjects_stay_in_one_fold(table):
    table = pd.concat([table, table[:6]], ignore_index=True).assign(user_id=np.arange(126) // 3)
    for train, test in load_folds(table):
        assert not set(table["x0"][train]) & set(table["x0"][test])
        assert not set(table["user_id"][train]) & set(table["user_id"][test])


@pytest.mark.parametrize(
    "options",
    [{"group_column": "ward"}, {"time_column": "stamp"}, {"splitter": KFold(shuffle=True)}],
)
def test_dataset_split_is_hashed_stored_and_reproducible(table, options):
    dataset = load_dataset(table, **options)
    assert dataset.hash != Dataset(dataset.columns).hash
    assert dataset.hash == load_dataset(table, **options).hash
    assert dataset.hash == Dataset.from_parquet(dataset.to_parquet()).hash


def test_datasetoids_and_landmarkers_follow_the_split():
    rng = np.random.default_rng(0)
    originals = pd.DataFrame(rng.normal(size=(100, 4))).add_prefix("x")
    originals[["colour", "label"]] = rng.choice(["a", "b"], (100, 2))
    dataset = load_dataset(originals.loc[originals.index.repeat(3)])
    protocol, targets = EvaluationProtocol(), [4, 5]
    for features, _ in extract_meta_features(dataset, targets, protocol, ()):
        assert features["one_nn"] < 0.75
    test_rows = prepare_fold(dataset, 4, protocol, "none", 0).test_rows
    assert set(np.bincount(test_rows // 3)) == {0, 3}


def test_inspect_attribute_confined_to_one_group_gives_no_datasetoid(table):
    inspection = ml.inspect(table.assign(unit=table["ward"] == 0), group_column="ward")
    assert "too few" in inspection.no_datasetoid["unit"]


def test_inspect_explicit_folds_that_separate_a_subject_are_reported(table):
    remarks = ml.inspect(table.assign(user_id=ROWS // 3), fold_column="part").list_remarks()
    assert any("separate rows with the same 'user_id'" in remark for remark in remarks)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group_column": "wart"}, "no column 'wart' for --group-column"),
        ({"group_column": "one"}, "cannot cross-validate"),
        ({"time_column": "one"}, "must hold dates or numbers"),
        ({"fold_column": "label", "target": "label"}, "both the target and the --fold-column"),
        ({"fold_column": "part", "time_column": "stamp"}, "cannot be combined"),
        ({"splitter": 5}, "must be a scikit-learn splitter"),
        ({"splitter": GroupKFold()}, "splitter failed: .*groups"),
        ({"splitter": [([0, 1], [500])]}, "row index 500"),
        ({"splitter": [(ROWS, [3])]}, "tests rows that it trains on"),
    ],
)
def test_inspect_invalid_split_names_the_cause(table, options, cause):
    with pytest.raises(InputError, match=cause):
        ml.inspect(table.assign(one="same"), **options)
