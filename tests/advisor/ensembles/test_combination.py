"""Ensemble weights and classes: their optimum, and the labels that they may use."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.advisor.ensembles.combination import combine_outputs, to_outputs
from metaloom.common.predictions import Predictions


@pytest.mark.parametrize("scale", [1, 1e200])
def test_combine_outputs_opposite_errors_get_equal_weights(scale):
    rng, rows = np.random.default_rng(0), np.arange(200)
    actual, error, noise = scale * rng.normal(size=(3, 200))
    outputs = np.array([actual + error, actual - error, noise])[:, :, None]
    entries = Predictions(rows, rows % 4, actual, actual)
    ensemble = combine_outputs(outputs, entries, None, past_only=False)
    assert ensemble.weights == pytest.approx([0.5, 0.5, 0])
    assert ensemble.predictions.y_pred == pytest.approx(actual)


@given(st.integers(0, 999), st.sampled_from(["once", "repeated", "time"]))
def test_combine_outputs_labels_of_scored_fold_have_no_effect(seed, split):
    rng = np.random.default_rng(seed)
    rows = np.concatenate([rng.permutation(60) for _ in range(2 if split == "repeated" else 1)])
    folds = np.arange(len(rows)) // 20
    outputs = rng.dirichlet([4, 1, 1], (5, len(rows))).astype(np.float32)
    labels, fold = rng.integers(3, size=60), rng.choice(folds)
    changed_labels = labels.copy()
    hidden_rows = rows[folds >= fold if split == "time" else folds == fold]
    changed_labels[hidden_rows] = rng.integers(3, size=len(hidden_rows))
    before, after = (
        combine_outputs(
            outputs,
            Predictions(rows, folds, y[rows], y[rows]),
            "macro_f1",
            past_only=split == "time",
        ).predictions
        for y in (labels, changed_labels)
    )
    assert (before.scores == after.scores)[folds == fold].all()
    assert (before.y_pred == after.y_pred)[folds == fold].all()


@pytest.mark.parametrize(
    ("scores", "response"),
    [([[-3, 3], [1, -np.inf]], "decision"), ([[np.nan, 1], [1, 0]], "probability"), (None, None)],
)
def test_to_outputs_any_response_gives_probabilities(scores, response):
    classes = np.array([1, 0])
    member = Predictions(*[classes] * 4, scores and np.array(scores), response)
    outputs = to_outputs(member, 2)
    assert outputs.sum(axis=1) == pytest.approx([1, 1])
    assert outputs.argmax(axis=1).tolist() == [1, 0]
