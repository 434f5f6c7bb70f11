"""`MetaloomClassifier` as a scikit-learn estimator."""

import metaloom.api as ml
import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.utils.estimator_checks import check_estimator

from synthetic_data import make_messy_plants, make_plants, make_rare_diseases


def test_classifier_under_scikit_learn_checks_passes_all():
    results = check_estimator(ml.MetaloomClassifier(), on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_classifier_with_text_missing_values_and_unseen_levels_predicts_accurately():
    train, test = make_messy_plants(300), make_messy_plants(100, seed=1).replace("red", "pink")
    model = ml.MetaloomClassifier(metric="accuracy")
    model.fit(train.drop(columns="class"), train["class"])
    assert model.algorithm_ == next(iter(model.ranking_))
    assert model.score(test.drop(columns="class"), test["class"]) > 0.6


def test_classifier_by_default_chooses_classes_for_balanced_accuracy():
    (X, y), (X_test, y_test) = (ml.load(make_rare_diseases(1000, seed)) for seed in (0, 1))
    tuned, plain = (
        balanced_accuracy_score(y_test, model.fit(X, y).predict(X_test))
        for model in (ml.MetaloomClassifier(), ml.MetaloomClassifier(decision_rule="predict"))
    )
    assert tuned > plain + 0.05


def test_classifier_with_rare_class_gives_calibrated_probabilities():
    (X, y), (X_test, y_test) = (ml.load(make_rare_diseases(2000, seed)) for seed in (0, 1))
    model = ml.MetaloomClassifier().fit(X, y)
    probabilities, is_ill = model.predict_proba(X_test)[:, 0], y_test == "ill"
    for rows in np.array_split(np.argsort(probabilities), 4):
        assert probabilities[rows].mean() == pytest.approx(is_ill.iloc[rows].mean(), abs=0.05)
    assert log_loss(is_ill, probabilities) < 0.31  # guessing has 0.38, and the true model 0.29
    assert model.summary_.estimate.low < 0.75 < model.summary_.estimate.high + 0.02


def test_classifier_with_fractional_weights_follows_the_heavier_rows():
    X, y = ml.load(make_plants(400))
    is_flipped = np.arange(400) % 10 < 7
    flipped = y.where(~is_flipped, y.map({"crop": "weed", "weed": "crop"}))
    weights = np.where(is_flipped, 0.001, 1.5)
    assert ml.MetaloomClassifier().fit(X, flipped).score(X, y) < 0.5
    assert ml.MetaloomClassifier().fit(X, flipped, sample_weight=weights).score(X, y) > 0.7


def test_classifier_with_groups_does_not_count_recognized_subjects_as_skill():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 8)
    X = rng.normal(size=(60, 8))[groups] + rng.normal(0, 0.05, (480, 8))
    y = rng.integers(2, size=60)[groups]
    assert ml.MetaloomClassifier().fit(X, y).summary_.estimate.value > 0.9
    assert ml.MetaloomClassifier().fit(X, y, groups=groups).summary_.estimate.value < 0.7
