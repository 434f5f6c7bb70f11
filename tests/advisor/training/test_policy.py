"""The order in which a search tries algorithms."""

import numpy as np
from metaloom.advisor.training.policy import SearchPolicy

# Two linear algorithms win the first kind of problem, and two nonlinear ones the second.
SCENARIOS = np.repeat([[0.02, 0.0, 0.1, 0.1], [0.1, 0.1, 0.02, 0.0]], 10, axis=0)


def choose_next(started, scores, penalties=(0, 0, 0, 0)):
    return SearchPolicy(SCENARIOS).compute_gains(np.array(penalties), started, scores).argmax()


def test_policy_after_one_algorithm_chooses_its_complement():
    assert choose_next([0], {}) == 3


def test_policy_with_scores_follows_the_matching_problems():
    assert choose_next([0, 2], {0: 0.9, 2: 0.8}) == 1
    assert choose_next([0, 2], {0: 0.8, 2: 0.9}) == 3


def test_policy_with_sampled_algorithm_prefers_one_on_all_rows():
    assert choose_next([0], {}, penalties=(0, 0, 0, 0.05)) == 2
