"""The validation of a strategy's choices."""

from dataclasses import replace

import numpy as np
import pytest
from metaloom.common.errors import InputError
from metaloom.scheduler.metadata.pool import Choice
from metaloom.scheduler.strategies.base import request_next_problem

from synthetic_pools import FIRST_WINS, create_pool


class ConstantStrategy:
    def __init__(self, choice):
        self.choice = choice

    def choose(self, rng):
        return self.choice


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (0, "ConstantStrategy chose problem 0, which is not available"),
        (2, "problem 2, which is not available"),
        (-1, "problem -1, which is not available"),
        (Choice(1, 0), "folds=0 for problem 1; folds must exceed its completed fold count, 0"),
    ],
)
def test_request_next_problem_invalid_choice_raises(choice, message):
    pool = create_pool([0, 1], [FIRST_WINS])
    pool.config = replace(pool.config, whole_labels=False)
    with pytest.raises(InputError, match=message):
        request_next_problem(ConstantStrategy(choice), pool, np.random.default_rng(0))
