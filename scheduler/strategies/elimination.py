"""Stop running the configurations that no good shortlist needs.

This is successive halving without rounds: the share of the portfolio's cost that stays active falls
in inverse proportion to the number of labels. The most useful configurations per second fill it.
A label is never cut below its equal share of the remaining CPU budget.
"""

from itertools import islice

import numpy as np

from ...common.types import BoolArray, FloatArray
from ..learners.cost_model import estimate_cost_shares
from ..learners.shortlist import MAX_SAMPLE_COUNT, iter_greedy_gains
from ..metadata.baselines import compute_test_regrets
from ..metadata.pool import Pool

# This many configurations always stay active, so a portfolio of this size loses none.
MIN_ACTIVE_COUNT = 12
MIN_ACTIVE_COST_SHARE = 0.1
# The trial, in which every configuration runs, has about this many scores. A larger portfolio has
# more near-duplicates, so it can lose some after fewer labels.
TRIAL_SCORE_COUNT = 600
MIN_TRIAL_LABELS = 1
_RESAMPLE_COUNT = 16
_SHORTLIST_SIZE = 8
# A configuration with 84% of the best gain gets half the credit.
_CREDIT_EXPONENT = 4
# The selection is repeated when the number of labels has grown by this factor.
_UPDATE_FACTOR = 1.15


class AlgorithmSelector:
    """Selects the algorithms of the next request from the labels in `pool`.

    An algorithm that has fewer scores than the trial needs is always selected, so one that is added
    to the portfolio later gets the same trial. No elimination is final.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        algorithm_count = pool.config.algorithm_count
        self._trial_label_count = max(TRIAL_SCORE_COUNT // algorithm_count, MIN_TRIAL_LABELS)
        self.is_enabled = not pool.config.whole_labels and algorithm_count > MIN_ACTIVE_COUNT
        self._next_update_count: float = self._trial_label_count + 1
        self._scheduled_share = 1.0
        # The last estimates: the algorithms on trial, each one's usefulness, and its cost share.
        self._estimates: tuple[BoolArray, FloatArray, FloatArray] | None = None

    @property
    def is_in_early_phase(self) -> bool:
        """Whether elimination applies, and the active share of the cost is still falling."""
        return self.is_enabled and self._scheduled_share > MIN_ACTIVE_COST_SHARE

    def select_algorithms(self, affordable_share: float = 0) -> BoolArray | None:
        """Return a mask of the algorithms to run, or None for all of them.

        At least `affordable_share` of the portfolio's cost stays active.
        """
        if not self.is_enabled:
            return None
        pool, problems = self._pool, self._pool.get_labeled_problems()
        if len(problems) >= self._next_update_count:
            self._next_update_count = len(problems) * _UPDATE_FACTOR
            sample = problems[:: 1 + len(problems) // MAX_SAMPLE_COUNT]
            regrets = compute_test_regrets(
                pool.scores[sample], pool.catalogue.baseline_scores[sample]
            )
            self._estimates = (
                (~np.isnan(pool.scores[problems])).sum(axis=0) < self._trial_label_count,
                estimate_usefulness(regrets.astype(np.float32)),
                estimate_cost_shares(pool.cpu_seconds[problems]),
            )
            self._scheduled_share = self._trial_label_count / len(problems)
        if self._estimates is None or affordable_share >= 1:
            return None
        is_on_trial, usefulness, cost_shares = self._estimates
        share = max(self._scheduled_share, affordable_share, MIN_ACTIVE_COST_SHARE)
        return is_on_trial | select_within_cost(usefulness, cost_shares, share)


def estimate_usefulness(regrets: FloatArray) -> FloatArray:
    """Credit each algorithm for its gains while shortlists are built on reweighted problems.

    A near miss earns part of the credit, so that chance does not decide between similar algorithms.
    """
    credits = np.zeros(regrets.shape[1])
    rng = np.random.default_rng(0)
    for weights in rng.exponential(size=(_RESAMPLE_COUNT, len(regrets))).astype(regrets.dtype):
        total_regrets = weights @ regrets
        steps = iter_greedy_gains(regrets, weights, int(total_regrets.argmin()))
        first_gains = (np.median(total_regrets) - total_regrets).clip(0)
        for gains in (first_gains, *(gains for _, gains in islice(steps, _SHORTLIST_SIZE - 1))):
            credits += (gains / (gains.max() or 1)) ** _CREDIT_EXPONENT
    return credits


def select_within_cost(
    usefulness: FloatArray, cost_shares: FloatArray, max_share: float
) -> BoolArray:
    """Select by usefulness per cost up to `max_share`, and the most useful ones at any cost."""
    order = np.argsort(-usefulness / cost_shares, kind="stable")
    is_selected = np.zeros(len(order), bool)
    is_selected[order] = np.cumsum(cost_shares[order]) <= max_share
    is_selected[np.argsort(-usefulness, kind="stable")[:MIN_ACTIVE_COUNT]] = True
    return is_selected
