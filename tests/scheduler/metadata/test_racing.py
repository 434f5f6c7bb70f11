"""Elimination of algorithms after the first folds, and the estimates of their scores."""

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.common.metrics import compute_accuracy, compute_balanced_accuracy
from metaloom.scheduler.metadata.racing import estimate_dropped_scores, find_dominated_algorithms
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from faulty_estimators import FailsAfterFitsClassifier
from synthetic_data import make_plants


def create_folds(*hit_counts):
    return np.array([[[hits, 100 - hits], [0, 0]] for hits in hit_counts], float)


def test_find_dominated_algorithms_requires_consistent_gap():
    statistics = {
        0: create_folds(90, 80, 70),
        1: create_folds(87, 77, 68),
        2: create_folds(99, 55, 75),
    }
    assert find_dominated_algorithms(
        statistics | {3: statistics[0]}, compute_accuracy, fold_count=10
    ) == {1}
    assert (
        find_dominated_algorithms(statistics, compute_accuracy, fold_count=10, tie_margin=0.03)
        == set()
    )


def test_find_dominated_algorithms_allows_for_rare_class():
    def create_statistics(rare_row_count):
        return {
            0: np.array([[[90, 10], [0, rare_row_count]]] * 3, float),
            1: np.array([[[70, 30], [0, rare_row_count]]] * 3, float),
        }

    assert (
        find_dominated_algorithms(
            create_statistics(rare_row_count=1), compute_balanced_accuracy, fold_count=10
        )
        == set()
    )
    assert find_dominated_algorithms(
        create_statistics(rare_row_count=50), compute_balanced_accuracy, fold_count=10
    ) == {1}


def test_estimate_dropped_score_with_easy_first_folds_stays_below_leader():
    statistics = {0: create_folds(95, 95, 95, 55, 60), 1: create_folds(90, 90, 90)}
    assert estimate_dropped_scores(statistics, [1], compute_accuracy)[1] == pytest.approx(
        0.80 - 0.8 * 0.05
    )


def test_dropped_folds_run_only_with_whole_labels(tmp_path, executor):
    portfolio = {"dummy": DummyClassifier(), "linear": LogisticRegression(), "bayes": GaussianNB()}
    options = {"portfolio": portfolio, "datasetoids": False, **executor}
    raced, whole = tmp_path / "raced", tmp_path / "whole"
    status = ml.collect(make_plants(300), campaign=raced, drop_losers=True, **options)
    scores = ml.table("scores", raced).set_index("algorithm")
    assert scores.loc["dummy", ["status", "folds"]].tolist() == ["dropped", 3]
    assert scores.loc[scores["balanced_accuracy"].idxmax(), "folds"] == 10
    assert (status.failed_runs, status.runs) == (0, scores["folds"].sum())

    with pytest.raises(ml.InputError, match="--whole-labels"):
        ml.export(tmp_path / "scenario", format="aslib", campaign=raced)

    ml.collect(make_plants(300), campaign=whole, **options)
    ml.merge([raced, whole], campaign=(merged := tmp_path / "merged"))
    ml.collect(campaign=raced, whole_labels=True, **executor)
    columns = ["algorithm", "status", "folds", "balanced_accuracy"]
    for completed in (raced, merged):
        assert ml.table("scores", completed)[columns].equals(ml.table("scores", whole)[columns])


def test_racing_with_failed_leader_resumes_eliminated_algorithm(campaign):
    portfolio = {"dummy": DummyClassifier(), "leader": FailsAfterFitsClassifier(fits=5)}
    ml.collect(
        make_plants(300),
        campaign=campaign,
        portfolio=portfolio,
        datasetoids=False,
        drop_losers=True,
        workers=1,
    )
    scores = ml.table("scores", campaign)
    assert scores["status"].tolist() == ["ok", "error"]
    assert scores["folds"].tolist() == [10, 5]
