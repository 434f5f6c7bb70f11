"""`score_ensemble` and `build_portfolio`, on real campaigns."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.advisor.ensembles.portfolio import select_complements
from metaloom.scheduler.storage.connection import open_reader, open_writer

from synthetic_data import TREE, make_faulty_algorithm, make_harvests, make_rare_diseases

LOGISTIC = ml.Algorithm("sklearn.linear_model.LogisticRegression")
RIDGE = ml.Algorithm("sklearn.linear_model.Ridge")
OPTIONS = {"folds": 3, "datasetoids": False, "whole_labels": True, "workers": 1}


@pytest.fixture(scope="module")
def diseases(tmp_path_factory):
    campaign = tmp_path_factory.mktemp("diseases")
    algorithms = {"logistic": LOGISTIC, "copy": LOGISTIC, "tree": TREE}
    algorithms |= {
        "svm": ml.Algorithm("sklearn.svm.SVC"),
        "broken": make_faulty_algorithm(fault="raise"),
    }
    ml.collect(make_rare_diseases(), campaign=campaign, portfolio=algorithms, repeats=2, **OPTIONS)
    return campaign


@pytest.mark.parametrize("members", ["logistic", ["logistic", "copy", "broken"]])
@pytest.mark.parametrize(
    ("options", "column"),
    [
        ({}, "tuned_balanced_accuracy"),
        ({"decision_rule": "predict"}, "balanced_accuracy"),
        ({"metric": "auc"}, "auc"),
        ({"metric": "log_loss"}, "log_loss"),
    ],
)
def test_score_ensemble_copies_of_one_algorithm_have_its_score(diseases, members, options, column):
    [result] = ml.score_ensemble(members, diseases, **options).itertuples()
    expected = ml.table("scores", diseases).set_index("algorithm")[column]["logistic"]
    assert (result.score, result.best_member_score) == pytest.approx((expected,) * 2, abs=1e-3)
    assert result.weights == {"logistic": 1}


def test_score_ensemble_different_algorithms_favor_the_calibrated_one(diseases):
    [result] = ml.score_ensemble(["tree", "svm", "logistic"], diseases).itertuples()
    assert (result.members, result.decision_rule, result.guessing_score) == (3, "tuned", 0.5)
    assert result.score > 0.65
    assert sum(result.weights.values()) == pytest.approx(1)
    assert result.weights["logistic"] > 0.5


def test_score_ensemble_metric_added_afterwards_is_computed(diseases):
    scores = [
        ml.score_ensemble(["tree", "logistic"], diseases, metric=metric)["score"].item()
        for metric in ("sklearn.metrics.accuracy_score", "accuracy")
    ]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


def test_score_ensemble_only_failed_member_has_no_score(diseases):
    [result] = ml.score_ensemble("broken", diseases).itertuples()
    assert (result.members, np.isnan(result.score)) == (0, True)


def test_score_ensemble_regression_matches_stored_metrics(campaign):
    portfolio = {"ridge": RIDGE, "copy": RIDGE}
    ml.collect(make_harvests(), campaign=campaign, portfolio=portfolio, **OPTIONS)
    for metric in ("r2", "mae_skill"):
        score = ml.score_ensemble(portfolio, campaign, metric=metric)["score"].item()
        assert score == pytest.approx(ml.table("scores", campaign)[metric][0], abs=1e-3)


def test_score_ensemble_reopened_label_uses_the_folds_of_its_scores(diseases, campaign):
    members = ["tree", "logistic"]
    expected = ml.score_ensemble(members, diseases)
    ml.merge(diseases, campaign=campaign)
    with open_reader(campaign) as reader, open_writer(campaign, reader.settings) as writer:
        writer.reopen_labels([0])
        writer.commit()
        pd.testing.assert_frame_equal(ml.score_ensemble(members, campaign), expected)
        # As after an upgrade, when an algorithm has repeated only its first folds.
        writer._connection.execute("DELETE FROM runs WHERE algorithm = 0 AND fold > 1")
        writer.commit()
    assert ml.score_ensemble(members, campaign)["weights"].item() == {"tree": 1}


def test_score_ensemble_invalid_input_names_the_cause(diseases):
    for algorithms, campaign, message in [
        ([], diseases, "at least one"),
        (["forest"], diseases, "'forest'"),
        (["lda"], "builtin", "needs stored predictions"),
    ]:
        with pytest.raises(ml.InputError, match=message):
            ml.score_ensemble(algorithms, campaign)


def test_build_portfolio_result_is_accepted_by_score_ensemble(diseases):
    portfolio = ml.build_portfolio(2, diseases, metric="auc")
    assert (next(iter(portfolio.algorithms)), portfolio.metric) == ("logistic", "auc")
    assert not {"copy", "broken"} & portfolio.algorithms.keys()
    assert ml.score_ensemble(portfolio, diseases)["members"].item() == 2
    with pytest.raises(ml.InputError, match="at most 5"):
        ml.build_portfolio(6, diseases)


def test_select_complements_prefers_specialist_to_runner_up():
    regrets = np.array([[0, 0.01, 0.5], [0, 0.01, 0.5], [0.2, 0.2, 0], [0.9, 0, 0.9]])
    assert select_complements(regrets, np.array([False, False, False, True]), 3) == [0, 2, 1]
