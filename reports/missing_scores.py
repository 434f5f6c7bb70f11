"""Estimate the scores of algorithms that did not run, to compare all on the same problems."""

import numpy as np

from ..common.metrics import BUILTIN_SCORES, LOSS_METRICS
from ..common.regret import impute_missing_scores
from ..common.types import FloatArray


def complete_scores(scores: FloatArray, baseline_scores: FloatArray, score_name: str) -> FloatArray:
    """Return `scores`, by problem and algorithm, with an estimate for each NaN.

    A failure stays -inf, and an algorithm that has no score on any problem stays NaN.
    """
    estimates = impute_missing_scores(replace_failures(scores, baseline_scores))
    if score_name in BUILTIN_SCORES:  # no estimate may exceed the perfect score
        estimates = np.minimum(estimates, 0 if score_name in LOSS_METRICS else 1)
    return np.where(np.isnan(scores), estimates, scores)


def replace_failures(scores: FloatArray, baseline_scores: FloatArray) -> FloatArray:
    """Return `scores` with the problem's entry in `baseline_scores` for each failure."""
    return np.where(np.isneginf(scores), baseline_scores[:, None], scores)
