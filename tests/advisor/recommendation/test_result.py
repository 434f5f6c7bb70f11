"""The ranking, verified scores and warnings of a recommendation."""

import json
import re
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.cli.main import main
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from synthetic_data import TREE, make_faulty_algorithm, make_plants, make_rare_diseases


def test_recommend_with_builtin_campaign_ranks_algorithms_for_each_file(data, capsys):
    assert main(["recommend", str(data), "--json"]) == 0
    north, south = json.loads(capsys.readouterr().out)
    assert (Path(north["file"]).stem, Path(south["file"]).stem) == ("north", "south")
    regrets = [entry["expected_regret"] for entry in north["ranking"]]
    assert (len(regrets), regrets) == (122, sorted(regrets))
    for entry in north["ranking"]:
        assert 0 <= entry["low"] < entry["high"]
        assert entry["predicted_seconds"] > 0
    assert len({problem["dataset"] for problem in north["similar"]}) == 5


def test_recommend_with_linear_boundary_ranks_logistic_regression_higher():
    x = np.random.default_rng(0).normal(size=(1000, 8))
    targets = {"linear": x.sum(axis=1) > 0, "spherical": (x[:, :3] ** 2).sum(axis=1) > 2.4}
    ranks = {}
    for boundary, y in targets.items():
        [recommendation] = ml.recommend(pd.DataFrame(x).assign(label=y))
        algorithms = [entry.algorithm for entry in recommendation.ranking]
        ranks[boundary] = algorithms.index("logistic_regression")
    assert ranks["linear"] < 40 < 60 < ranks["spherical"]


def test_recommend_with_verify_reports_the_score_of_its_pipeline(executor):
    [recommendation] = ml.recommend(make_plants(), verify=2, decision_rule="predict", **executor)
    best, second_best = recommendation.verified
    assert best.algorithm == recommendation.algorithm
    assert best.score >= second_best.score
    X, y = ml.load(make_plants())
    splitter = StratifiedKFold(10, shuffle=True, random_state=0)
    predictions = cross_val_predict(recommendation.pipeline(), X, y, cv=splitter)
    assert best.score == pytest.approx(balanced_accuracy_score(y, predictions))


def test_recommend_with_small_campaign_warns_and_ranks_failed_algorithm_last(data, campaign):
    portfolio = ml.Portfolio({"broken": make_faulty_algorithm(fault="raise"), "tree": TREE})
    ml.collect(data, campaign=campaign, portfolio=portfolio, folds=2)
    [recommendation] = ml.recommend(make_plants(2000), campaign=campaign, verify=2)
    statuses = [(entry.algorithm, entry.status) for entry in recommendation.verified]
    assert statuses == [("tree", "ok"), ("broken", "error")]
    assert "2,000 rows, and none has more than 60" in recommendation.warnings[0]
    assert "no better than always picking one algorithm" in recommendation.warnings[1]


def test_recommend_from_builtin_verifies_and_carries_the_tuned_rule():
    [recommendation] = ml.recommend(make_rare_diseases(), verify=2, workers=1)
    rules = recommendation.decision_rule, recommendation.ranking_decision_rule
    assert (*rules, recommendation.beats_guessing) == ("tuned", "tuned", True)
    best = recommendation.verified[0]
    assert best.score > best.predict_score + 0.05
    assert best.accuracy < best.predict_accuracy
    model = recommendation.pipeline().fit(*ml.load(make_rare_diseases()))
    X, y = ml.load(make_rare_diseases(4000, seed=1))
    plain_predictions = model[-1].estimator_.predict(model[:-1].transform(X))
    tuned, plain = (balanced_accuracy_score(y, p) for p in (model.predict(X), plain_predictions))
    assert tuned > plain + 0.05


def test_recommend_with_verify_on_random_labels_names_no_winner(tmp_path, capsys):
    make_rare_diseases(signal=0).to_csv(tmp_path / "noise.csv", index=False)
    assert main(["recommend", str(tmp_path), "--verify", "1", "--workers", "1"]) == 0
    output = capsys.readouterr().out
    assert "There is no winner" in output
    assert "Use " not in output
    assert re.search(r"\(guessing\) +50.00%", output)
