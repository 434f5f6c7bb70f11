"""The score of guessing, and the margin that random predictions rarely exceed."""

import numpy as np
import pytest
from metaloom.common.guessing import compute_guessing_margin, compute_guessing_score
from metaloom.common.metrics import METRICS, compute_confusion_matrix, compute_macro_auc


@pytest.mark.parametrize("class_counts", [[100, 100], [180, 20], [150, 40, 6, 4]])
@pytest.mark.parametrize("metric", ["balanced_accuracy", "macro_f1", "auc"])
def test_guessing_margin_random_predictions_rarely_exceed_it(metric, class_counts):
    rng, class_count = np.random.default_rng(0), len(class_counts)
    actual = np.repeat(np.arange(class_count), class_counts)
    scores = [
        compute_macro_auc(actual, rng.random((200, class_count)))
        if metric == "auc"
        else METRICS[metric](compute_confusion_matrix(actual, rng.permutation(actual), class_count))
        for _ in range(500)
    ]
    leads = np.reshape(scores, (100, 5)) - compute_guessing_score(metric, class_counts)
    margin = compute_guessing_margin(metric, class_counts, 200, 1, algorithm_count=5)
    assert abs(leads.mean()) < 0.01
    assert (leads.max(axis=1) > margin).mean() <= 0.05
    assert margin < 4 * leads.max()


def test_guessing_margin_few_rows_lets_perfect_score_pass():
    assert compute_guessing_margin("accuracy", [99, 1], 100, 1, algorithm_count=10) < 0.01
