"""The default strategy."""

from dataclasses import replace

import numpy as np
import pytest
from metaloom.scheduler.learners.cost_model import CostModel
from metaloom.scheduler.learners.kernel import (
    KernelFeatureMap,
    compute_covariance,
    compute_noise_variance,
)
from metaloom.scheduler.strategies.base import request_next_problem
from metaloom.scheduler.strategies.variance_reduction import VarianceReduction

from synthetic_pools import LEARNING_CONFIG, create_stored_results

WHOLE_LABEL_CONFIG = replace(LEARNING_CONFIG, whole_labels=True)
RNG = np.random.default_rng(0)


@pytest.fixture
def stored_results(campaign):
    return create_stored_results(campaign, 100)


def test_choose_all_problems_are_targets_matches_exact_posterior(stored_results):
    pool = stored_results.take(np.arange(30)).create_empty_pool(WHOLE_LABEL_CONFIG)
    strategy = VarianceReduction(pool)
    costs = CostModel(pool).predict_fold_seconds()
    inputs = KernelFeatureMap(pool.catalogue, pool.config).embed_problems(pool.catalogue)
    covariance = compute_covariance(inputs, inputs)
    noise = compute_noise_variance(pool.catalogue, np.arange(30), pool.max_fold_counts)
    for _ in range(12):  # no request completes: pending ones must enter the posterior too
        variances = covariance.diagonal()
        reductions = ((covariance**2).sum(axis=0) - variances**2) / (variances + noise)
        utilities = reductions / costs * pool.available
        problem, _ = request_next_problem(strategy, pool, RNG)
        assert utilities[problem] > 0.98 * utilities.max()
        column = covariance[problem]
        covariance = covariance - np.outer(column, column) / (variances + noise)[problem]


def test_choose_after_resume_matches_uninterrupted_strategy(stored_results):
    pool = stored_results.create_empty_pool(LEARNING_CONFIG)
    uninterrupted_strategy = VarianceReduction(pool)
    for _ in range(120):
        resumed_choice = VarianceReduction(pool).choose(RNG)
        problem, fold_count = request_next_problem(uninterrupted_strategy, pool, RNG)
        assert (problem, fold_count) == resumed_choice[:2]
        index = problem, fold_count - 1
        pool.tell(problem, stored_results.scores[index], stored_results.seconds[index])
    assert {fold_count for _, fold_count in pool.requests} >= {1, 3}


def test_choose_outlier_is_not_in_first_half(stored_results):
    catalogue = stored_results.catalogue
    catalogue.feature_names = [f"f{i}" for i in range(20)]
    catalogue.features = np.random.default_rng(0).random((100, 1)) + np.zeros(20)
    catalogue.features[0] = [-9, 9] * 10
    pool = stored_results.create_empty_pool(WHOLE_LABEL_CONFIG)
    strategy = VarianceReduction(pool)
    assert 0 not in [request_next_problem(strategy, pool, RNG)[0] for _ in range(50)]
