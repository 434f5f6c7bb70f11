"""Classification metrics, compared with those of scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.metrics import (
    METRICS_BY_TASK,
    compute_confusion_matrix,
    compute_majority_score,
)

from estimator_checks import REFERENCE_METRICS

pytestmark = pytest.mark.filterwarnings("ignore")  # scikit-learn warns about absent classes


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_metrics_from_confusion_matrix_match_sklearn(label_pairs):
    actual, predicted = np.array(label_pairs).T
    confusion = compute_confusion_matrix(actual, predicted, 5)
    for name, metric in METRICS_BY_TASK["classification"].items():
        assert metric(confusion) == pytest.approx(REFERENCE_METRICS[name](actual, predicted))


@given(st.lists(st.integers(1, 20), min_size=2, max_size=5))
def test_majority_score_from_class_counts_matches_constant_prediction(class_counts):
    actual = np.repeat(range(len(class_counts)), class_counts)
    predicted = np.full(len(actual), np.argmax(class_counts))
    for name, reference_metric in REFERENCE_METRICS.items():
        expected = reference_metric(actual, predicted)
        assert compute_majority_score(name, class_counts) == pytest.approx(expected)
