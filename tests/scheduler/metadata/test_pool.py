"""The state of a problem in a pool, from request to result."""

import numpy as np

from synthetic_pools import FIRST_WINS, create_pool


def test_pool_partial_label_is_available_until_all_folds_complete():
    pool = create_pool([0])
    assert pool.ask(0, 3) == (0, 3)
    assert not pool.available[0]
    pool.tell(0, np.array(FIRST_WINS), np.ones(2))
    assert pool.available[0]
    assert pool.ask(0, 99) == (0, 10)
    pool.tell(0, np.array(FIRST_WINS), np.ones(2))
    assert not pool.available[0]
    assert (pool.requests, pool.completed_problems) == ([(0, 3), (0, 10)], [0, 0])


def test_get_labeled_problems_omits_excluded_and_keeps_frozen():
    pool = create_pool([0, 1, 2, 3], [FIRST_WINS, FIRST_WINS])
    pool.exclude_problems(np.array([True, False, False, False]))
    pool.freeze_problems(np.array([False, True, True, False]))
    assert pool.get_labeled_problems().tolist() == [1]
    assert pool.available.tolist() == [False, False, False, True]
