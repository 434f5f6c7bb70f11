"""Query strategies, compared with direct implementations of their formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.advisor.selection.predictions import PoolPredictions
from metaloom.advisor.selection.pretrained import PretrainedCommittee
from metaloom.advisor.selection.query_strategies import score_model_selector
from scipy.stats import entropy


@given(seed=st.integers(0, 10**6), class_count=st.integers(2, 5))
def test_model_selector_on_random_votes_prioritizes_by_expected_entropy(seed, class_count):
    votes = np.random.default_rng(seed).integers(class_count, size=(12, 5))
    snapshot = PretrainedCommittee(
        PoolPredictions(votes, class_count), np.arange(12)
    ).create_snapshot({0: 1, 1: 0})
    scores = score_model_selector(snapshot.state)
    for row, entry_index in zip(snapshot.candidate_rows, snapshot.entry_indices, strict=True):
        updated_weights = [
            scores.ensemble_weights * (0.54 / 0.46) ** (votes[row] == c) for c in range(class_count)
        ]
        if len(set(votes[row])) > 1:
            expected = sum(map(entropy, updated_weights))
            assert -scores.priorities[entry_index] == pytest.approx(expected)
