"""The single best algorithm and test regrets."""

import numpy as np
from metaloom.scheduler.metadata.baselines import compute_test_regrets, find_single_best

from synthetic_pools import FIRST_WINS, SECOND_WINS, create_pool


def test_compute_test_regrets_missing_score_counts_as_failure():
    regrets = compute_test_regrets(np.array([[0.9, np.nan, -np.inf]]), np.array([0.5]))
    np.testing.assert_allclose(regrets, [[0, 0.4, 0.4]])


def test_find_single_best_ignores_datasetoids_unless_no_dataset_is_labeled():
    pool = create_pool([0, 1, 2], [FIRST_WINS, SECOND_WINS, SECOND_WINS])
    pool.catalogue.is_datasetoid[1:] = True
    assert find_single_best(pool) == 0
    pool.catalogue.is_datasetoid[0] = True
    assert find_single_best(pool) == 1
