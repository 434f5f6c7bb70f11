"""The single best algorithm, and the test regrets on which a meta-learner is compared with it."""

import numpy as np

from ...common.regret import compute_regrets
from ...common.types import FloatArray, IntArray
from .pool import Pool


def compute_test_regrets(scores: FloatArray, baseline_scores: FloatArray) -> FloatArray:
    """Compute the regret per dataset and algorithm, with estimates for the NaNs in `scores`.

    A failed algorithm, or one with no score at all, is assigned the entry in `baseline_scores`.
    """
    scores = np.where(np.isnan(scores).all(axis=0), -np.inf, scores)
    regrets = compute_regrets(scores, baseline_scores, estimate_missing=True)
    return np.nan_to_num(
        np.where(np.isnan(regrets), np.fmax.reduce(regrets, axis=1, keepdims=True), regrets)
    )


def get_training_datasets(pool: Pool) -> IntArray:
    """Return the labeled original datasets, or the labeled datasetoids if there is none."""
    labeled_problems = pool.get_labeled_problems()
    datasets = labeled_problems[~pool.catalogue.is_datasetoid[labeled_problems]]
    return datasets if len(datasets) else labeled_problems


def find_single_best(pool: Pool) -> int:
    """Return the index of the algorithm with the least total regret on the training datasets."""
    datasets = get_training_datasets(pool)
    regrets = compute_test_regrets(pool.scores[datasets], pool.catalogue.baseline_scores[datasets])
    return int(regrets.sum(axis=0).argmin())
