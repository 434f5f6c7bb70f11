"""The contract of every learner in `LEARNERS`."""

import numpy as np
import pytest
from metaloom.scheduler.learners import LEARNERS

from synthetic_pools import LEARNING_CONFIG


@pytest.mark.parametrize("name", LEARNERS)
def test_learner_failed_or_missing_scores_are_not_recommended(train_results, query_results, name):
    pool = train_results.create_full_pool(LEARNING_CONFIG)
    learner = LEARNERS[name](train_results.catalogue, LEARNING_CONFIG, query_results.catalogue)
    assert 0 in learner.predict(pool).argmin(axis=1)
    pool.scores[:, 0] = -np.inf
    pool.scores[::2, 2] = np.nan
    regrets = learner.predict(pool)
    assert np.isfinite(regrets).all()
    assert set(regrets.argmin(axis=1)) == {1}
