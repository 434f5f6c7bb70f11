"""The holdout: datasets that are labeled on all folds and never learned from."""

import time

import numpy as np

from ...common.errors import InputError
from ..learners.gaussian_process import GaussianProcess
from ..metadata.baselines import compute_test_regrets, find_single_best
from ..metadata.bootstrap import RegretComparison, compare_regrets
from ..metadata.catalogue import Catalogue
from ..metadata.pool import Pool

# Scoring the holdout takes at most this fraction of the scheduler's time.
MAX_TIME_FRACTION = 0.05


def draw_holdout(catalogue: Catalogue, current: list[int], size: int, seed: int) -> list[int]:
    """Extend or truncate `current` to `size` random datasets from distinct families.

    Raises InputError if `size` leaves fewer than two families to learn from.
    """
    family_count = len(np.unique(catalogue.family))
    max_size = max(0, family_count - 2)
    if not 0 <= size <= max_size:
        raise InputError(
            f"holdout must be from 0 to {max_size}, to leave two of the {family_count} families "
            f"to learn from; got {size}"
        )
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~catalogue.is_datasetoid))
    problem_by_family: dict[int, int] = {}
    for problem in [*current, *shuffled.tolist()]:
        problem_by_family.setdefault(int(catalogue.family[problem]), problem)
    return list(problem_by_family.values())[:size]


def score_holdout(pool: Pool, holdout: list[int]) -> RegretComparison | None:
    """Compare the default learner with the single best algorithm on the holdout.

    Returns None until there is a label to test on and a label to learn from.
    """
    catalogue, problems = pool.catalogue, np.array(holdout, np.intp)
    is_complete = pool.completed_fold_counts[problems] == catalogue.fold_counts[problems]
    problems = problems[is_complete & catalogue.is_described[problems]]
    training_pool = pool.take(pool.get_labeled_problems())
    if not len(problems) or not len(training_pool.catalogue):
        return None
    learner = GaussianProcess(training_pool.catalogue, pool.config, catalogue.take(problems))
    recommended = learner.predict(training_pool).argmin(axis=1)
    regrets = compute_test_regrets(pool.scores[problems], catalogue.baseline_scores[problems])
    return compare_regrets(
        regrets[np.arange(len(problems)), recommended],
        regrets[:, find_single_best(training_pool)],
        catalogue.family[problems],
    )


class HoldoutScorer:
    """Caches the holdout score, and updates it within `MAX_TIME_FRACTION` of the wall time."""

    def __init__(self, pool: Pool, holdout: list[int]) -> None:
        self._pool, self._holdout = pool, holdout
        self._score: RegretComparison | None = None
        self._scored_label_count, self._next_update_time = -1, 0.0

    def get_score(self, *, force_update: bool) -> RegretComparison | None:
        start_time, label_count = time.monotonic(), len(self._pool.completed_problems)
        is_due = label_count != self._scored_label_count and start_time >= self._next_update_time
        if self._holdout and (force_update or is_due):
            self._score = score_holdout(self._pool, self._holdout)
            self._scored_label_count = label_count
            duration = time.monotonic() - start_time
            self._next_update_time = start_time + duration / MAX_TIME_FRACTION
        return self._score
