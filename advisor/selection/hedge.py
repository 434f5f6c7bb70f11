"""Model weights and row certainty from Chen and Jin (2007), Active Algorithm Selection.

The formulas are generalized to any number of classes. `correctness` is by labeled row and model,
and is 1 where the model predicted the row's class.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from ...common.types import FloatArray
from .query_state import PoolPredictions

# Hedge multiplies a model's weight by this factor for each error.
BETA = 0.7
# The upper bound of the MED multipliers. With a margin of 1, every row then has Hedge's penalty.
GAMMA = -np.log(BETA) / 2
SMOOTHING = 1.0


def compute_hedge_weights(correctness: FloatArray) -> FloatArray:
    """Return each model's normalized weight, proportional to `BETA ** error_count`."""
    return np.asarray(softmax(np.log(BETA) * (1 - correctness).sum(axis=0)))


def compute_med_weights(correctness: FloatArray, margin: float, gamma: float = GAMMA) -> FloatArray:
    """Return the model weights of maximum entropy discrimination (MED).

    Solve the dual problem (Eq. 8), with `margin` instead of the paper's constant 1 and with
    multipliers of at most `gamma`.
    """
    signs = 2 * correctness - 1
    if not len(signs):
        return compute_hedge_weights(correctness)

    def evaluate_dual(multipliers: FloatArray) -> tuple[float, FloatArray]:
        scores = multipliers @ signs
        log_partition = logsumexp(scores)
        gradient = signs @ np.exp(scores - log_partition) - margin
        return log_partition - margin * multipliers.sum(), gradient

    initial_multipliers, bounds = np.full(len(signs), gamma / 2), [(0, gamma)] * len(signs)
    solution = minimize(
        evaluate_dual, initial_multipliers, jac=True, method="L-BFGS-B", bounds=bounds
    )
    return np.asarray(softmax(solution.x @ signs))


def compute_correlated_certainty(
    pool: PoolPredictions, row_counts: FloatArray, model_weights: FloatArray
) -> FloatArray:
    """Return the objective of Eq. 6 for each pool entry, without forming the row-by-row matrix P.

    The two-class formula is applied to each class against the rest: P is (agreeing models + C) /
    (models + C), where C is `SMOOTHING` and a model agrees on two rows if it predicts the class for
    both or for neither. A single P over all classes would make the objective proportional to the
    frequency of the predicted class, so that unanimous rows of a rare class would be queried first.

    A row's own term in the sum is the first term of Eq. 6. Each entry represents `row_counts` rows.
    """
    probabilities = pool.sum_votes(model_weights)
    # Row j adds (1 - p) + P * (2p - 1) to the objective of each class.
    margins = row_counts[:, None] * (2 * probabilities - 1)
    margin_totals = margins.sum(axis=0)
    # By model and class: the sum of `margins` over the rows where the model predicts the class.
    voted_totals = np.array(
        [
            np.bincount(votes, margins[np.arange(len(votes)), votes], pool.class_count)
            for votes in pool.votes.T
        ]
    )
    unvoted_totals = margin_totals - voted_totals
    vote_gains = (voted_totals - unvoted_totals)[np.arange(len(model_weights)), pool.votes]
    agreement_sums = unvoted_totals.sum(axis=0) + pool.sum_votes(vote_gains)
    smoothed_sums = agreement_sums + SMOOTHING * margin_totals
    correlated_terms = smoothed_sums / (len(model_weights) + SMOOTHING)
    return np.asarray((correlated_terms + row_counts @ (1 - probabilities)).max(axis=1))
