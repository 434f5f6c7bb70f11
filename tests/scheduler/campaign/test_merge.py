"""Merging campaigns."""

import sqlite3
from contextlib import closing

import metaloom.api as ml
import pandas as pd
import pytest
from sklearn.svm import SVC

from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import TREE, make_plants


def test_merge_then_collect_equals_single_campaign(data, tmp_path):
    a, b, joint, whole = (tmp_path / name for name in ("a", "b", "joint", "whole"))
    both = {"tree": TREE, "svm": SVC()}
    ml.collect(data / "north.csv", campaign=a, portfolio={"tree": TREE}, folds=2)
    ml.collect(data, campaign=b, portfolio=dict(reversed(both.items())), folds=2, max_labels=4)
    ml.merge([a, b], campaign=joint)
    assert ml.merge(b, campaign=joint) == ml.status(joint)
    run_count = len(ml.table("runs", joint))
    assert run_count < ml.collect(campaign=joint).runs == 24
    ml.collect(data, campaign=whole, portfolio=both, folds=2)
    actual, expected = (
        ml.table("scores", c).filter(regex="^(?!.*seconds)") for c in (joint, whole)
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_merge_groups_same_data_and_refuses_other_protocol(tmp_path):
    a, b, c = (tmp_path / name for name in "abc")
    options = {"portfolio": "pruning", "max_labels": 0, "workers": 1}
    ml.collect({"one": make_plants(), "other": make_plants(seed=1)}, campaign=a, **options)
    ml.collect({"two": make_plants().iloc[::-1]}, campaign=b, target="soil", **options)
    ml.collect(make_plants(), campaign=c, seed=1, **options)
    with pytest.raises(ml.InputError, match="cannot be merged: its seed is 1, not 0"):
        ml.merge([b, c], campaign=a)
    assert ml.status(a).datasets == 2
    ml.merge(b, campaign=a)
    assert ml.table("datasets", a)["family"].tolist() == ["one", "other", "one"]


def test_merge_of_builtin_can_be_extended(campaign):
    before = ml.merge("builtin", campaign=campaign).labeled
    frame = make_plants().drop(columns=["colour", "soil"])
    assert ml.collect(frame, campaign=campaign).labeled == before + 1
    assert ml.recommend(frame, campaign=campaign)[0].similar[0].dataset == "data"


def test_merge_mixes_no_fold_counts_and_copies_no_orphaned_skip(tmp_path):
    destination, source = (
        create_synthetic_campaign(tmp_path / name, family_count=1, datasetoid_count=0)
        for name in "ab"
    )
    changes = {
        destination: "DELETE FROM runs WHERE fold > 1; UPDATE choices SET fold_count = 2",
        source: "UPDATE runs SET score_statistics = NULL, status = iif(fold, 'skipped', 'timeout') "
        "WHERE algorithm = 0",
    }
    for campaign, script in changes.items():
        with closing(sqlite3.connect(campaign / "campaign.db")) as database:
            database.executescript(script)
    ml.merge(source, campaign=destination)
    scores = ml.table("scores", destination)
    assert scores[["algorithm", "folds"]].to_numpy().tolist() == [["b", 5], ["c", 5]]


def test_merge_keeps_exclusion_of_datasetoids(data, tmp_path):
    source, merged = tmp_path / "source", tmp_path / "merged"
    options = {"portfolio": {"tree": TREE}, "folds": 2, "workers": 1}
    ml.collect(data / "north.csv", campaign=source, datasetoids=False, **options)
    ml.merge(source, campaign=merged)
    status = ml.collect(data, campaign=merged, workers=1)
    assert (status.datasets, status.labeled) == (2, 2)
