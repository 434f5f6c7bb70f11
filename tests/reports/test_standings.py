"""The standings: datasets apart from datasetoids, guessing, decision rules and undefined scores."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.cli.main import main

from synthetic_data import FAST_PORTFOLIO, make_rare_diseases

PORTFOLIO = FAST_PORTFOLIO | {"svm": ml.Algorithm("sklearn.svm.SVC")}
OPTIONS = {"portfolio": PORTFOLIO, "folds": 5, "whole_labels": True, "workers": 1}


@pytest.fixture(scope="module")
def diseases(tmp_path_factory):
    """A campaign with two learnable datasets, and one with random labels."""
    campaign = tmp_path_factory.mktemp("diseases")
    tables = {
        name: make_rare_diseases(seed=seed, signal=0 if name == "noise" else 1.5)
        for seed, name in enumerate(["north", "south", "noise"])
    }
    ml.collect(tables, campaign=campaign, **OPTIONS)
    return campaign


def run_command(capsys, *arguments):
    assert main([*map(str, arguments)]) == 0
    return capsys.readouterr().out


def test_status_builtin_ranks_datasets_apart_from_datasetoids():
    status, scores = ml.status("builtin"), ml.table("scores", "builtin")
    scores = scores[scores["folds"] == 3]
    for standings, kind in ((status.standings, False), (status.datasetoid_standings, True)):
        own = scores[scores["is_datasetoid"] == kind].groupby("algorithm")[
            "tuned_balanced_accuracy"
        ]
        most_run = max(standings, key=lambda entry: entry.problems)
        assert most_run.problems == own.count().max()
        assert most_run.mean_score == pytest.approx(own.mean()[most_run.name], abs=0.02)


@pytest.mark.parametrize(
    ("rule", "column"), [("tuned", "tuned_balanced_accuracy"), ("predict", "balanced_accuracy")]
)
def test_status_decision_rule_selects_the_scores(diseases, capsys, rule, column):
    status, scores = ml.status(diseases, decision_rule=rule), ml.table("scores", diseases)
    means = {entry.name: entry.mean_score for entry in status.standings}
    assert means == pytest.approx(scores.groupby("algorithm")[column].mean().to_dict())
    for command in ("status", "replay"):
        output = run_command(capsys, command, "--campaign", diseases, "--decision-rule", rule)
        assert f"Decision rule: {rule}." in output


def test_status_tuned_rule_reports_its_cost_in_accuracy(diseases):
    effect, scores = ml.status(diseases).rule_effect, ml.table("scores", diseases)
    expected = (scores["accuracy_tuned_for_balanced_accuracy"] - scores["accuracy"]).mean()
    assert effect.accuracy_change == pytest.approx(expected)
    assert effect.accuracy_change < 0 < effect.score_change


def test_status_random_labels_have_no_winner(diseases, capsys):
    status = ml.status(diseases)
    assert (status.ranked_datasets.unlearned_count, status.ranked_datasets.guessing_score) == (
        1,
        0.5,
    )
    assert sum(entry.wins for entry in status.standings) == 2
    assert "No winner on 1 of 3 datasets" in run_command(capsys, "status", "--campaign", diseases)


def test_status_subjects_with_random_labels_have_no_winner(campaign):
    tables = {}
    for seed in range(8):
        subjects = make_rare_diseases(40, seed, signal=0).reset_index(names="subject")
        subjects["label"] = np.where(subjects.index % 2, "ill", "well")
        tables[f"t{seed}"] = pd.concat([subjects] * 25)
    status = ml.collect(tables, campaign=campaign, group_column="subject", **OPTIONS)
    assert status.ranked_datasets.unlearned_count >= 7


def test_status_undefined_metric_keeps_datasets_and_says_why(diseases, capsys):
    status = ml.status(diseases, metric="log_loss")
    [undefined] = status.undefined_scores
    assert (undefined.algorithms, len(undefined.datasets)) == (["svm"], 3)
    assert [(entry.name, entry.problems) for entry in status.standings] == [
        *(("bayes", 3), ("tree", 3), ("svm", 0))
    ]
    assert 0 < status.standings[0].mean_score < status.ranked_datasets.guessing_score
    output = run_command(capsys, "status", "--campaign", diseases, "--metric", "log_loss")
    assert "undefined for svm on 3 datasets" in output


def test_recommend_undefined_metric_warns_and_never_picks_that_algorithm(diseases):
    [advice] = ml.recommend(make_rare_diseases(seed=9), campaign=diseases, metric="log_loss")
    assert advice.algorithm == "bayes"
    assert "undefined for svm" in advice.warnings[-1]


def test_status_builtin_says_what_needs_predictions(capsys):
    assert "No predictions are stored" in run_command(capsys, "status", "--campaign", "builtin")
    assert (
        main(["status", "--campaign", "builtin", "--metric", "sklearn.metrics.jaccard_score"]) == 2
    )
    assert "needs stored predictions" in capsys.readouterr().err


def test_status_algorithm_run_on_easy_datasets_only_gains_no_advantage(import_scores):
    best_scores = np.array([0.9, 0.9, 0.6, 0.6])
    scores = pd.DataFrame({"a": best_scores, "b": best_scores - 0.02, "c": best_scores - 0.05})
    scores.loc[2:, "c"] = np.nan
    status = ml.status(import_scores(scores))
    last = status.standings[-1]
    assert (last.name, last.problems, last.wins) == ("c", 2, 0)
    assert (last.mean_score, last.mean_regret) == pytest.approx((0.7, 0.05))
    assert (status.failures, status.undefined_scores) == ([], [])
    assert status.ranked_datasets.missing_score_count == 2


def test_status_300_configurations_prints_a_screen_with_every_family(wide_campaign, capsys):
    output = run_command(capsys, "status", "--campaign", wide_campaign)
    assert len(output.splitlines()) <= 24
    assert all(text in output for text in ("bayes", "svm[", "288 more", "1,200 estimates"))
    assert len(ml.status(wide_campaign).standings) == 300
