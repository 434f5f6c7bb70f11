"""Removing algorithms and datasets."""

import io
import shutil
from pathlib import Path

import metaloom.api as ml
import pandas as pd
import pytest
from metaloom.cli.main import main
from sklearn.dummy import DummyClassifier
from sklearn.naive_bayes import GaussianNB

from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import TREE, make_plants

RACED_CAMPAIGN = Path(__file__).parents[1] / "storage" / "campaigns" / "v1"


@pytest.mark.parametrize("table", ["runs", "scores", "meta_features", "choices", "datasets"])
def test_remove_leaves_all_other_rows_unchanged(campaign, table):
    before = ml.table(table, create_synthetic_campaign(campaign, family_count=4))
    removal = ml.remove(algorithms="a", datasets=["d0", "d2"], campaign=campaign)
    assert (removal.problems, removal.runs, removal.deleted) == (6, 6 * 15 + 6 * 5, True)
    expected = before[~before["dataset"].isin(["d0", "d2"])]
    expected = expected[expected["algorithm"] != "a"] if "algorithm" in expected else expected
    pd.testing.assert_frame_equal(ml.table(table, campaign), expected.reset_index(drop=True))


def test_collect_after_remove_equals_campaign_without_them(tmp_path, campaign):
    frames = {f"p{seed}": make_plants(seed=seed) for seed in range(2)}
    options = {"folds": 2, "workers": 1, "strategy": "datasets-first"}
    portfolio = {"dummy": DummyClassifier(), "tree": TREE, "bayes": GaussianNB()}
    ml.collect(frames, campaign=campaign, portfolio=portfolio, max_labels=3, **options)
    ml.remove(algorithms=["dummy"], datasets="p0", campaign=campaign)
    assert len(list((campaign / "datasets").iterdir())) == 1
    ml.collect(campaign=campaign, **options)
    del portfolio["dummy"], frames["p0"]
    ml.collect(frames, campaign=tmp_path / "expected", portfolio=portfolio, **options)
    actual, expected = (
        ml.table("scores", path).filter(regex="^(?!.*seconds)")
        for path in (campaign, tmp_path / "expected")
    )
    pd.testing.assert_frame_equal(actual, expected)


def test_remove_of_race_leader_reruns_dropped_folds_and_keeps_holdout(campaign):
    shutil.copytree(RACED_CAMPAIGN, campaign)
    holdout_name = ml.table("choices", campaign).query("strategy == 'holdout'")["dataset"].item()
    assert holdout_name == "west"
    ml.remove(algorithms="bayes", datasets="north", campaign=campaign)
    status = ml.collect(campaign=campaign, workers=1)
    assert (status.estimated_scores, status.holdout.datasets) == (0, 1)
    assert ml.table("scores", campaign)["dataset"].tolist().count(holdout_name) == 2


def test_remove_with_grid_name_selects_its_members(campaign):
    create_synthetic_campaign(campaign, 1, algorithm_names=["svm[C=1]", "svm2", "svm[C=2]"])
    assert ml.remove(algorithms="svm", campaign=campaign).algorithms == ["svm[C=1]", "svm[C=2]"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"algorithms": "z"}, "algorithm must be one of a, b, c; got 'z'"),
        ({"algorithms": ["a", "b", "c"]}, "would leave no algorithm"),
        ({"algorithms": "a", "datasets": "d9"}, "no dataset 'd9'; the closest are 'd0'"),
        ({}, "nothing to remove"),
    ],
)
def test_remove_with_invalid_names_changes_nothing(campaign, names, message):
    before = ml.status(create_synthetic_campaign(campaign, 1))
    with pytest.raises(ml.InputError, match=message):
        ml.remove(campaign=campaign, **names)
    assert ml.status(campaign) == before


@pytest.mark.parametrize(
    ("flags", "answer", "exit_status", "run_count"),
    [([], "", 2, 45), ([], "n\n", 2, 45), ([], "y\n", 0, 30), (["--dry-run"], "", 0, 45)],
)
def test_remove_command_shows_plan_and_deletes_only_if_confirmed(
    campaign, capsys, monkeypatch, flags, answer, exit_status, run_count
):
    create_synthetic_campaign(campaign, 1)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    assert main(["remove", "--algorithm", "b", "--campaign", str(campaign), *flags]) == exit_status
    assert "would delete algorithm b: 15 runs" in "".join(capsys.readouterr())
    assert ml.status(campaign).runs == run_count
