"""Build shortlists: a few algorithms whose best member has a low regret."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...common.types import FloatArray, IntArray
from ..metadata.baselines import compute_test_regrets
from ..metadata.pool import Pool

# More labels than this barely change a shortlist.
MAX_SAMPLE_COUNT = 300


def iter_greedy_gains(
    regrets: FloatArray, weights: FloatArray, first: int
) -> Iterator[tuple[int, FloatArray]]:
    """Yield each member after `first`, with every algorithm's gain at that step.

    `regrets` has a row per problem, and `weights` an entry. An algorithm's gain is the reduction
    in the weighted regret of the shortlist's best member. A tie goes to the lowest mean regret.
    """
    current_regrets, order = regrets[:, first], np.argsort(weights @ regrets, kind="stable")
    order = order[order != first]
    while len(order):
        gains = weights @ np.maximum(current_regrets[:, None] - regrets, 0)
        member = int(order[gains[order].argmax()])
        yield member, gains
        current_regrets, order = (
            np.minimum(current_regrets, regrets[:, member]),
            order[order != member],
        )


def select_shortlist(
    first: int, root_regrets: FloatArray, residuals: FloatArray, size: int
) -> list[int]:
    """Return `first`, and the algorithms that lower the expected regret most, `size` in all.

    `root_regrets` is the predicted square root of each algorithm's regret on one dataset.
    `residuals` has a row of such a prediction's errors per known problem, and so their correlation.
    """
    samples = (root_regrets + residuals).clip(0) ** 2
    steps = iter_greedy_gains(samples, np.ones(len(samples), samples.dtype), first)
    return [first, *(member for _, (member, _) in zip(range(size - 1), steps, strict=False))]


def predict_shortlists(pool: Pool, predicted_regrets: FloatArray, size: int) -> IntArray:
    """Return a shortlist for each row of a learner's `predicted_regrets`, from `pool`'s labels."""
    best_algorithms, problems = predicted_regrets.argmin(axis=1), pool.get_labeled_problems()
    if size == 1 or not len(problems):
        return np.argsort(predicted_regrets, axis=1, kind="stable")[:, :size]
    problems = problems[:: 1 + len(problems) // MAX_SAMPLE_COUNT]
    regrets = compute_test_regrets(pool.scores[problems], pool.catalogue.baseline_scores[problems])
    root_regrets: Any = np.sqrt(regrets, dtype=np.float32)
    residuals = root_regrets - root_regrets.mean(axis=0)
    # The learner's expected regret is the squared mean root plus the variance.
    root_means: Any = np.sqrt((predicted_regrets - residuals.var(axis=0)).clip(0), dtype=np.float32)
    shortlists = [
        select_shortlist(int(first), means, residuals, size)
        for first, means in zip(best_algorithms, root_means, strict=True)
    ]
    return np.asarray(shortlists, np.intp)
