"""The meta-model's cross-validation and shortlist."""

import numpy as np
import pytest
from metaloom.advisor.recommendation.loading import load_recommender_data
from metaloom.advisor.recommendation.meta_model import MetaModel
from metaloom.scheduler.learners.gaussian_process import GaussianProcess, RegretDistribution

from synthetic_campaigns import create_synthetic_campaign


@pytest.fixture
def pool(campaign):
    return load_recommender_data(create_synthetic_campaign(campaign), None).meta_model.pool


def test_prediction_with_family_left_out_equals_refit(pool):
    queries = pool.catalogue.take(np.array([6]))
    learner = GaussianProcess(pool.catalogue, pool.config, queries)
    closed_form = learner.predict_distribution(pool, queries.family)
    pool.exclude_problems(pool.catalogue.family == queries.family)
    refitted = learner.predict_distribution(pool)
    np.testing.assert_allclose(closed_form.mean, refitted.mean, atol=0.005)


def test_select_shortlist_with_identical_algorithms_omits_the_duplicate(pool):
    pool.scores[:, 0] = pool.scores[:, 1] = 0.8
    pool.scores[:, 2] = np.random.default_rng(0).choice([0.6, 0.9], len(pool.scores))
    prediction = RegretDistribution(np.array([0.15, 0.151, 0.2]), np.zeros(3))
    assert MetaModel(pool, pool.cpu_seconds).select_shortlist(prediction, 2) == [0, 2]
