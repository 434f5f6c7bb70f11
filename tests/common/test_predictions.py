"""Rounding and encoding a run's predictions, compared with scikit-learn's metrics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.metrics import compute_log_loss
from metaloom.common.predictions import (
    Predictions,
    decode_predictions,
    encode_predictions,
    normalize_predictions,
    round_predictions,
)
from metaloom.common.score_statistics import SparseConfusion, decode_statistics, encode_confusion
from scipy.special import softmax
from sklearn.metrics import log_loss, r2_score, roc_auc_score


def store_and_load(y_true, y_pred, scores=None, response=None):
    rows = np.arange(len(y_true))
    run = round_predictions(Predictions(rows, rows * 0, y_true, y_pred, scores, response))
    return normalize_predictions(decode_predictions(encode_predictions(run), 0))


def compute_auc(y_true, probabilities):
    if probabilities.shape[1] == 2:
        return roc_auc_score(y_true, probabilities[:, 1])
    return roc_auc_score(y_true, probabilities, multi_class="ovr")


# The sharpness ranges from nearly uniform probabilities to saturated ones. Votes cause ties.
@given(st.integers(2, 5), st.sampled_from([1e-5, 1, 30, 300]), st.booleans(), st.integers(0, 99))
def test_stored_probabilities_keep_auc_and_log_loss(class_count, sharpness, has_votes, seed):
    rng, y_true = np.random.default_rng(seed), np.arange(60) % class_count
    logits = rng.normal(size=(60, class_count)) + np.eye(class_count)[y_true]
    exact = softmax(sharpness * logits, axis=1)
    if has_votes:
        exact = rng.multinomial(10, exact) / 10
    stored = store_and_load(y_true, exact.argmax(axis=1), exact, "probability").scores
    assert stored.sum(axis=1) == pytest.approx(1, abs=1e-12)
    assert compute_auc(y_true, stored) == pytest.approx(compute_auc(y_true, exact), abs=3e-4)
    assert log_loss(y_true, stored) == pytest.approx(log_loss(y_true, exact), abs=3e-4)
    assert compute_log_loss(y_true, exact) == pytest.approx(log_loss(y_true, exact))


@given(st.sampled_from([1e-300, 1, 1e290]), st.sampled_from([0, 1e4, 1e12]), st.integers(0, 99))
def test_stored_numbers_keep_r2_at_any_scale_and_offset(scale, offset, seed):
    signal, noise = np.random.default_rng(seed).normal(size=(2, 50))
    y_true, y_pred = scale * (offset + signal + noise), scale * (offset + signal)
    stored = store_and_load(y_true, y_pred)
    assert (stored.y_true == y_true).all()
    expected = r2_score(y_true / scale, y_pred / scale)
    assert r2_score(y_true / scale, stored.y_pred / scale) == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.tuples(*[st.integers(0, 39)] * 2, st.integers(1, 10**6)), min_size=1))
def test_sparse_confusion_decodes_to_original(cells):
    confusion = np.zeros((40, 40), int)
    for row, column, count in cells:
        confusion[row, column] = count
    assert isinstance(encoded := encode_confusion(confusion), SparseConfusion)
    assert (decode_statistics(encoded) == confusion).all()
