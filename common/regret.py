"""Compute regrets and find the best algorithm from scores.

A score of -inf marks a failed algorithm, and NaN one that has not been evaluated.
"""

import math
from collections.abc import Sequence

import numpy as np

from .types import FloatArray

# Missing scores are estimated from this many of the most complete problems.
_MAX_DONOR_COUNT = 64
_MIN_DEVIATION = 1e-6


def compute_regrets(
    scores: FloatArray, failure_scores: FloatArray, *, estimate_missing: bool = False
) -> FloatArray:
    """Return the difference between each score and the best score of its problem.

    The best observed score understates the best, so the best includes estimates of missing scores.

    Parameters
    ----------
    scores : numpy.ndarray of shape (problem count, algorithm count)
        The scores, where higher is better.
    failure_scores : numpy.ndarray of shape (problem count,)
        The score that replaces a failure. Where it is NaN, the problem's worst score is used.
    estimate_missing : bool, default False
        Whether to return those estimates' regrets too. Otherwise a NaN score stays NaN.

    Returns
    -------
    numpy.ndarray
        The regrets, capped at 1 because R² has no lower bound.
    """
    is_failure = np.isneginf(scores)
    worst_scores = np.fmin.reduce(np.where(is_failure, np.nan, scores), axis=1)
    replacements = np.where(np.isnan(failure_scores), worst_scores, failure_scores)
    observed_scores = np.where(is_failure, replacements[:, None], scores)
    all_scores = impute_missing_scores(observed_scores)
    best_scores = np.fmax.reduce(all_scores, axis=1, keepdims=True)
    return np.asarray(
        np.minimum(best_scores - (all_scores if estimate_missing else observed_scores), 1)
    )


def impute_missing_scores(scores: FloatArray) -> FloatArray:
    """Estimate each NaN in `scores`, a matrix by problem and algorithm, from a similar problem.

    That donor has the missing algorithm, and the most similar score differences among the
    algorithms that both have. The estimate keeps the donor's gap to the best of those, or to their
    mean if that is lower. Unlike an average, a donor's gap is sometimes positive, as a missing
    algorithm is sometimes the best. A score stays NaN if no problem can be its donor.
    """
    is_observed = ~np.isnan(scores)
    is_missing = ~is_observed & is_observed.any(axis=0) & is_observed.any(axis=1, keepdims=True)
    if not is_missing.any():
        return scores
    order = np.argsort(-is_observed.sum(axis=1), kind="stable")
    # An algorithm that was added later may have run on none of the most complete problems.
    donors = scores[np.union1d(order[:_MAX_DONOR_COUNT], order[is_observed[order].argmax(axis=0)])]
    imputed_scores = scores.copy()
    for problem in np.flatnonzero(is_missing.any(axis=1)):
        own, theirs = scores[problem, is_observed[problem]], donors[:, is_observed[problem]]
        is_shared = ~np.isnan(theirs)
        shared_counts = np.maximum(is_shared.sum(axis=1), 1)
        best_shifts = np.fmax.reduce(np.where(is_shared, own, np.nan), axis=1) - np.fmax.reduce(
            theirs, axis=1
        )
        mean_shifts = np.nansum(own - theirs, axis=1) / shared_counts
        deviations = np.nansum(abs(own - theirs - best_shifts[:, None]), axis=1)
        estimates = donors[:, is_missing[problem]] + np.minimum(best_shifts, mean_shifts)[:, None]
        # One shared score always matches, so it is no evidence of similarity.
        distances = (deviations + _MIN_DEVIATION) / np.maximum(shared_counts - 1, _MIN_DEVIATION)
        nearest = np.where(np.isnan(estimates), np.inf, distances[:, None]).argmin(axis=0)
        imputed_scores[problem, is_missing[problem]] = estimates[nearest, np.arange(len(nearest))]
    return imputed_scores


def find_best_algorithm(scores: Sequence[float], tie_margin: float | None) -> int:
    """Return the index of the first maximum of `scores`.

    Return `len(scores)` if the two best scores differ by at most `tie_margin`, and -1 if no score
    is finite.
    """
    sorted_scores = sorted(filter(math.isfinite, scores))
    if not sorted_scores:
        return -1
    if tie_margin is not None and len(sorted_scores) > 1:
        gap = sorted_scores[-1] - sorted_scores[-2]
        # The tolerance makes a gap equal to `tie_margin` a tie, regardless of rounding.
        if gap <= tie_margin + 1e-12:
            return len(scores)
    return scores.index(sorted_scores[-1])
