"""The posterior of the models' scores."""

import numpy as np
import pytest
from metaloom.advisor.selection import pretrained
from metaloom.advisor.selection.metrics import Metric
from metaloom.advisor.selection.predictions import PoolPredictions
from metaloom.advisor.selection.pretrained import PretrainedCommittee

METRICS = [Metric("accuracy"), Metric("balanced_accuracy"), Metric("macro_f1"), Metric("f1", 2)]


def make_votes(row_count, class_count):
    """Return skewed classes, and the votes of four models with increasing accuracy."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, class_count + 1)
    guesses = rng.choice(class_count, (row_count, 5), p=shares / shares.sum())
    y, is_correct = guesses[:, 0], rng.random((row_count, 4)) < [0.5, 0.6, 0.7, 0.9]
    return PoolPredictions(np.where(is_correct, y[:, None], guesses[:, 1:]), class_count), y


@pytest.mark.parametrize("class_count", [3, 20])
@pytest.mark.parametrize("metric", METRICS)
def test_posterior_with_all_rows_labeled_equals_true_scores(metric, class_count):
    predictions, y = make_votes(200, class_count)
    committee = PretrainedCommittee(predictions, np.arange(200))
    posterior = committee.create_snapshot(dict(enumerate(y)), metric=metric).state.posterior
    expected = metric.score_votes(predictions.votes, y, class_count)
    np.testing.assert_allclose(posterior.scores, expected)
    assert posterior.compute_probability_within(0).tolist() == (expected == expected.max()).tolist()


@pytest.mark.parametrize("class_count", [3, 20])
@pytest.mark.parametrize("metric", METRICS)
def test_posterior_with_sampled_pool_approximates_true_scores(metric, class_count, monkeypatch):
    monkeypatch.setattr(pretrained, "MAX_POOL_CELLS", 0)
    predictions, y = make_votes(20_000, class_count)
    committee = PretrainedCommittee(predictions, np.arange(len(y)))
    state = committee.create_snapshot(dict(enumerate(y[:600])), metric=metric).state
    expected = metric.score_votes(predictions.votes, y, class_count)
    np.testing.assert_allclose(state.posterior.scores, expected, atol=0.05)
    assert state.class_totals.sum() == pytest.approx(len(y), rel=0.03)
