"""The default meta-learner."""

import numpy as np
from metaloom.common.regret import compute_regrets
from metaloom.scheduler.learners import gaussian_process
from metaloom.scheduler.learners.gaussian_process import GaussianProcess
from metaloom.scheduler.learners.kernel import (
    KernelFeatureMap,
    compute_covariance,
    compute_noise_variance,
)

from synthetic_pools import LEARNING_CONFIG


def predict_distribution(train_results, query_results):
    learner = GaussianProcess(train_results.catalogue, LEARNING_CONFIG, query_results.catalogue)
    return learner.predict_distribution(train_results.create_full_pool(LEARNING_CONFIG))


def compute_true_regrets(stored_results):
    return compute_regrets(stored_results.final_scores, stored_results.catalogue.baseline_scores)


def test_predict_distribution_mean_matches_closed_form(train_results, query_results):
    catalogue = train_results.catalogue
    feature_map = KernelFeatureMap(catalogue, LEARNING_CONFIG)
    inputs, queries = (
        feature_map.embed_problems(catalogue),
        feature_map.embed_problems(query_results.catalogue),
    )
    targets = np.sqrt(compute_true_regrets(train_results))
    noise = compute_noise_variance(catalogue, np.arange(100), train_results.max_fold_counts)
    covariance = compute_covariance(inputs, inputs) + np.diag(noise)
    weights = np.linalg.solve(covariance, targets - targets.mean())
    expected = targets.mean() + compute_covariance(queries, inputs) @ weights
    distribution = predict_distribution(train_results, query_results)
    np.testing.assert_allclose(distribution.mean, expected, atol=1e-9)


def test_compute_interval_80_percent_is_calibrated(train_results, query_results):
    low, high = predict_distribution(train_results, query_results).compute_interval(1.28)
    regrets = compute_true_regrets(query_results)
    assert 0.7 < np.mean((low <= regrets) & (regrets <= high)) < 0.92


def test_predict_above_max_labels_uses_least_noisy(train_results, query_results, monkeypatch):
    catalogue = train_results.catalogue
    catalogue.is_datasetoid[::2] = True
    learner = GaussianProcess(catalogue, LEARNING_CONFIG, query_results.catalogue)
    dataset_pool = train_results.create_full_pool(LEARNING_CONFIG, ~catalogue.is_datasetoid)
    expected = learner.predict(dataset_pool)
    monkeypatch.setattr(gaussian_process, "MAX_LABELS", 50)
    full_pool = train_results.create_full_pool(LEARNING_CONFIG)
    np.testing.assert_allclose(learner.predict(full_pool), expected)
