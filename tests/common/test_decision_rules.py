"""The tuned decision rule: its gain, the labels that it may use, and degenerate input."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from metaloom.common.decision_rules import (
    choose_tuned_classes,
    fit_tuned_rules,
    split_entries,
    to_logits,
)
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, f1_score


def create_calibrated_logits(priors, row_count, seed=0):
    """Return the exact log posteriors of a Gaussian problem, up to a constant, and its classes."""
    rng = np.random.default_rng(seed)
    actual = rng.choice(len(priors), row_count, p=priors)
    evidence = rng.normal(size=(row_count, len(priors))) + np.eye(len(priors))[actual]
    return evidence + np.log(priors), actual


def choose_classes(scores, actual, fold_count=5, *, is_probability=True):
    rows = np.arange(len(actual))
    return choose_tuned_classes(
        scores,
        scores.argmax(axis=1),
        actual,
        rows % fold_count,
        rows,
        is_probability=is_probability,
    )


@pytest.mark.parametrize("fold_count", [1, 2, 10])
@pytest.mark.parametrize("scale", [None, 0.01, 100])
@pytest.mark.parametrize("priors", [[0.95, 0.05], [0.8, 0.15, 0.04, 0.01]])
def test_tuned_classes_imbalanced_data_approach_bayes_rule(priors, scale, fold_count):
    logits, actual = create_calibrated_logits(priors, 12_000)
    scores = softmax(logits, axis=1) if scale is None else scale * logits
    classes = choose_classes(scores, actual, fold_count, is_probability=scale is None)
    optimum = balanced_accuracy_score(actual, (logits - np.log(priors)).argmax(axis=1))
    assert balanced_accuracy_score(actual, logits.argmax(axis=1)) < optimum - 0.1
    assert balanced_accuracy_score(actual, classes["balanced_accuracy"]) > optimum - 0.04
    tuned_f1, plain_f1 = (
        f1_score(actual, predicted, average="macro")
        for predicted in (classes["macro_f1"], logits.argmax(axis=1))
    )
    assert tuned_f1 > plain_f1


def test_tuned_classes_class_weighted_model_is_not_corrected_twice():
    priors = [0.95, 0.05]
    logits, actual = create_calibrated_logits(priors, 4000)
    scores = softmax(logits - np.log(priors), axis=1)
    tuned = balanced_accuracy_score(actual, choose_classes(scores, actual)["balanced_accuracy"])
    assert tuned > balanced_accuracy_score(actual, scores.argmax(axis=1)) - 0.02


def test_tuned_classes_hundreds_of_rare_classes_gain():
    priors = 1 / np.arange(1, 301)
    logits, actual = create_calibrated_logits(priors / priors.sum(), 3000)
    classes = choose_classes(softmax(logits, axis=1), actual, 3)["balanced_accuracy"]
    class_weights = 1 / np.bincount(actual)[actual]
    assert class_weights @ (classes == actual) > 2 * class_weights @ (logits.argmax(1) == actual)


def test_tuned_classes_random_labels_show_no_gain():
    # Trained models matter here: each has seen the other folds' labels.
    rng, actual = np.random.default_rng(0), np.repeat([0, 1], [96, 24])
    folds, indicators, leads = np.arange(120) % 3, np.eye(2)[actual], []
    for _ in range(600):
        x, logits = rng.normal(size=(120, 5)), np.empty((120, 2))
        for is_test in folds == np.arange(3)[:, None]:
            counts = indicators[~is_test].sum(axis=0)
            means = indicators[~is_test].T @ x[~is_test] / counts[:, None]
            logits[is_test] = x[is_test] @ means.T - (means**2).sum(axis=1) / 2 + np.log(counts)
        classes = choose_classes(softmax(logits, axis=1), actual, 3)["balanced_accuracy"]
        leads.append(((classes == 0)[:96].mean() + (classes == 1)[96:].mean()) / 2 - 0.5)
    assert np.mean(leads) < 0.005


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 999), st.integers(2, 40), st.integers(1, 3), st.booleans())
def test_tuned_classes_labels_of_scored_fold_have_no_effect(
    seed, class_count, repeat_count, past_only
):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(8, 900))
    rows = np.concatenate(
        [rng.permutation(row_count) for _ in range(1 if past_only else repeat_count)]
    )
    folds = np.arange(len(rows)) * 4 // row_count
    labels = rng.choice(class_count, row_count, p=rng.dirichlet(np.ones(class_count)))
    scores = rng.dirichlet(rng.random(class_count) + 0.1, len(rows))
    fold = rng.choice(folds)
    hidden_rows = rows[folds >= fold if past_only else folds == fold]
    changed_labels = labels.copy()
    changed_labels[hidden_rows] = rng.integers(class_count, size=len(hidden_rows))
    before, after = (
        choose_tuned_classes(
            scores, scores.argmax(1), y[rows], folds, rows, is_probability=True, past_only=past_only
        )
        for y in (labels, changed_labels)
    )
    for metric in before:
        assert (before[metric] == after[metric])[folds == fold].all()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 4))), st.booleans())
@pytest.mark.filterwarnings("error")
def test_tuned_classes_any_floats_give_class_indices(scores, is_probability):
    actual = np.arange(len(scores)) % scores.shape[1]
    for classes in choose_classes(scores, actual, 3, is_probability=is_probability).values():
        assert ((classes >= 0) & (classes < scores.shape[1])).all()


def test_tuned_classes_without_scores_equal_predicted():
    rows = np.arange(6)
    classes = choose_tuned_classes(None, rows % 2, rows % 3, rows // 2, rows, is_probability=False)
    assert all((chosen == rows % 2).all() for chosen in classes.values())


def test_tuned_rule_class_with_probability_zero_is_never_chosen():
    logits, actual = create_calibrated_logits([0.9, 0.1], 500)
    logits = to_logits(np.pad(softmax(logits, axis=1), ((0, 0), (0, 1))), is_probability=True)
    rule = fit_tuned_rules(logits, logits.argmax(1), actual, is_probability=True)["macro_f1"]
    assert set(rule.choose_classes(logits, logits.argmax(1))) == {0, 1}


def test_split_entries_overlapping_folds_fit_on_each_other_row_once():
    rows, folds = np.array([2, 3, 4, 5, 3, 6]), np.array([0, 0, 1, 1, 2, 2])
    fitting_rows = [rows[fitting].tolist() for fitting, _ in split_entries(folds, rows)]
    assert fitting_rows == [[4, 5, 6], [2, 3, 6], [2, 4, 5]]
