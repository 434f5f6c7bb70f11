"""Boosters stop early on an inner split, with no wrapper from the user."""

import metaloom.api as ml
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from metaloom.common.data.split import Split
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

from synthetic_data import make_messy_plants

ROUND_COUNT = 300


def make_lightgbm():
    return LGBMClassifier(n_estimators=ROUND_COUNT, early_stopping_rounds=3, n_jobs=1, verbose=-1)


def test_collect_boosters_stop_early_and_store_their_best_iteration(campaign):
    portfolio = {
        "lightgbm": ml.Algorithm.of(make_lightgbm(), "none"),
        "pipeline": make_pipeline(StandardScaler(), make_lightgbm()),
        "xgboost": XGBClassifier(n_estimators=ROUND_COUNT, early_stopping_rounds=3, n_jobs=1),
        # The rarest class has two training rows, and one in some folds of the inner split.
        "histogram": HistGradientBoostingClassifier(max_iter=ROUND_COUNT, early_stopping=True),
        "gradient": GradientBoostingClassifier(n_estimators=ROUND_COUNT, n_iter_no_change=3),
    }
    frame = make_messy_plants()
    options = {"folds": 3, "datasetoids": False, "workers": 1, "decision_rule": "predict"}
    assert not ml.collect(frame, campaign=campaign, portfolio=portfolio, **options).failures
    runs = ml.table("runs", campaign)
    assert runs["best_iteration"].between(1, ROUND_COUNT / 3).all()
    [advice] = ml.recommend(frame, campaign=campaign)
    exec(advice.code, namespace := {})
    accuracies = cross_val_score(
        namespace["model"], *ml.load(frame), cv=ml.load_folds(frame, folds=3)
    )
    assert runs[runs["algorithm"] == advice.algorithm]["accuracy"].tolist() == pytest.approx(
        accuracies
    )


def test_early_stopping_with_groups_validates_on_unseen_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 10)
    X, y = rng.normal(size=(40, 5))[groups], rng.integers(2, size=40)[groups]  # only memorizable
    iterations = [
        ml.EarlyStopping(make_lightgbm().set_params(min_child_samples=3))
        .fit(X, y, split)
        .estimator_.best_iteration_
        for split in (Split(groups), None)
    ]
    assert iterations[0] < 20 < iterations[1]


@pytest.mark.parametrize("y", [[0, 1], [0, 0, 0, 1, 2], [0] * 20 + [1] * 20 + [2]])
@pytest.mark.parametrize(
    "booster", [make_lightgbm(), HistGradientBoostingClassifier(early_stopping=True)]
)
def test_early_stopping_with_classes_of_one_row_knows_every_class(booster, y):
    model = ml.EarlyStopping(booster).fit(np.arange(len(y))[:, None], y)
    assert model.classes_.tolist() == sorted(set(y))
