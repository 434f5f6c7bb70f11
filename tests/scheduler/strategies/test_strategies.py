"""The contract of every strategy in `STRATEGIES`, and custom strategies."""

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.scheduler.strategies import STRATEGIES
from metaloom.scheduler.strategies.base import request_next_problem

from synthetic_pools import FIRST_WINS, create_pool


@pytest.mark.parametrize("name", STRATEGIES)
def test_strategy_without_results_chooses_each_available_problem_once(name):
    pool, rng = create_pool([0, 0, 1, 2, np.nan, 3], [FIRST_WINS]), np.random.default_rng(0)
    pool.exclude_problems(np.arange(6) == 5)
    strategy = STRATEGIES[name](pool)
    assert sorted(request_next_problem(strategy, pool, rng)[0] for _ in range(4)) == [1, 2, 3, 4]
    assert request_next_problem(strategy, pool, rng) is None


def test_collect_custom_strategy_records_its_choices_and_name(data, campaign):
    class LastFirst:
        def __init__(self, pool):
            self.pool = pool

        def choose(self, rng):
            return np.flatnonzero(self.pool.available)[-1]

    ml.collect(data, campaign=campaign, portfolio="pruning", strategy=LastFirst, max_labels=2)
    choices = ml.table("choices", campaign)[["dataset", "target", "strategy"]].to_numpy().tolist()
    assert choices == [["south", "soil", "LastFirst"], ["south", "colour", "LastFirst"]]
