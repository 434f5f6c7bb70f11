"""Changes to the portfolio of an existing campaign."""

import metaloom.api as ml
import pytest
from metaloom.scheduler.storage.connection import open_reader
from sklearn.svm import SVC

from synthetic_data import TREE, make_faulty_algorithm, make_plants


def test_resume_runs_only_new_algorithm_and_refuses_changed_one(data, campaign):
    options = {"campaign": campaign, "max_labels": 2, "workers": 1}
    ml.collect(data, portfolio={"tree": TREE}, folds=2, **options)
    before = ml.table("runs", campaign)
    status = ml.collect(portfolio={"svm": SVC(), "tree": TREE}, **options)
    assert (status.runs, status.labeled_whole, len(ml.table("scores", campaign))) == (8, 2, 4)
    assert len(before.merge(ml.table("runs", campaign))) == 4  # including their times
    with pytest.raises(ml.InputError, match="a different definition of algorithm 'svm'"):
        ml.collect(portfolio={"svm": SVC(C=2), "tree": TREE}, **options)


def test_resume_remembers_no_datasetoids_until_told_otherwise(data, campaign):
    options = {"campaign": campaign, "max_labels": 0, "workers": 1}
    ml.collect(data, portfolio="pruning", datasetoids=False, **options)
    assert ml.collect(data, **options).datasetoids == 0
    assert ml.collect(data, datasetoids=True, **options).datasetoids == 4


def test_resume_may_change_required_tags(data, campaign, tmp_path):
    path = tmp_path / "portfolio.toml"
    for line in ("", 'requires = ["gpu"]'):
        path.write_text(f'[algorithms.svm]\nestimator = "sklearn.svm.SVC"\n{line}')
        ml.collect(data, campaign=campaign, portfolio=path, max_labels=0, workers=1)
    with open_reader(campaign) as reader:
        assert reader.settings.portfolio.algorithms["svm"].requires == ["gpu"]


def test_retry_failed_runs_suspended_algorithm_everywhere(campaign, monkeypatch):
    frames = {f"p{seed}": make_plants(seed=seed) for seed in range(6)}
    options = {"campaign": campaign, "folds": 2, "workers": 1}
    monkeypatch.setenv("FAULT_TYPE", "raise")
    status = ml.collect(
        frames, portfolio={"tree": TREE, "other": make_faulty_algorithm()}, **options
    )
    assert (list(status.suspended_algorithms), status.labeled) == (["other"], 18)
    monkeypatch.delenv("FAULT_TYPE")
    status = ml.collect(retry_failed=True, **options)
    assert (status.suspended_algorithms, status.failed_runs, status.runs) == ({}, 0, 18 * 4)


def test_resume_after_removal_lifts_suspension_and_completes_labels(campaign, monkeypatch):
    frames = {f"p{seed}": make_plants(seed=seed) for seed in range(14)}
    options = {"campaign": campaign, "folds": 2, "workers": 1, "datasetoids": False}
    monkeypatch.setenv("FAULT_TYPE", "raise")
    ml.collect(frames, portfolio={"tree": TREE, "other": make_faulty_algorithm()}, **options)
    failed_names = ml.table("runs", campaign).query("status == 'error'")["dataset"].unique()
    assert len(failed_names) < len(frames)
    ml.remove(datasets=list(failed_names), campaign=campaign)
    monkeypatch.delenv("FAULT_TYPE")
    status = ml.collect(**options)
    assert (status.suspended_algorithms, status.runs) == ({}, status.datasets * 4)
