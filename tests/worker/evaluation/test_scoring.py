"""The AUC, compared with that of scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.metrics import compute_macro_auc
from sklearn.metrics import roc_auc_score


@given(st.lists(st.tuples(st.integers(0, 2), *[st.integers(0, 4)] * 3), min_size=1))
def test_macro_auc_with_tied_scores_and_absent_classes_matches_sklearn(rows):
    actual, scores = np.array(rows)[:, 0], np.array(rows, float)[:, 1:]
    classes = set(actual)
    if len(classes) == 1:
        assert compute_macro_auc(actual, scores) is None
    else:
        expected = np.mean([roc_auc_score(actual == i, scores[:, i]) for i in classes])
        assert compute_macro_auc(actual, scores) == pytest.approx(expected)
