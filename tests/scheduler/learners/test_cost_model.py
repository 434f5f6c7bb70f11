"""The models of labeling cost and of fit time."""

import numpy as np
from metaloom.scheduler.learners.cost_model import CostModel, FitTimeModel

from synthetic_pools import LEARNING_CONFIG


def test_cost_model_after_15_labels_predicts_fold_seconds(train_results):
    pool = train_results.create_empty_pool(LEARNING_CONFIG)
    model = CostModel(pool)
    expected = 100 * train_results.seconds[:, 0].sum(axis=1)
    assert np.abs(np.log(model.predict_fold_seconds() / expected)).min() > 2
    for problem in range(15):
        pool.ask(problem, 1)
        pool.tell(
            problem, train_results.scores[problem, 0], 100 * train_results.seconds[problem, 0]
        )
    np.testing.assert_allclose(model.predict_fold_seconds(), expected, rtol=0.4)


def test_fit_time_model_untimed_algorithm_predicts_nan(train_results):
    catalogue = train_results.catalogue
    fit_seconds = np.tile([2.0, np.nan, 0], (len(catalogue), 1))
    seconds = FitTimeModel(catalogue, fit_seconds).predict(catalogue, 0.8 * catalogue.rows)
    np.testing.assert_allclose(seconds[:, 0], 2, rtol=0.01)
    assert np.isnan(seconds[:, 1:]).all()
