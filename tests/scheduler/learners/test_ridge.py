"""The ridge regression of log seconds."""

import numpy as np
import pytest
from metaloom.scheduler.learners.ridge import LogSecondsRidge
from sklearn.linear_model import Ridge

PRIOR_MEAN = np.array([-2.0, 1, 0])
PENALTIES = np.array([0.01, 1, 5])


def test_ridge_without_observations_predicts_prior():
    predictions = LogSecondsRidge(PRIOR_MEAN, PENALTIES).predict(np.eye(3))
    np.testing.assert_allclose(predictions, np.exp(PRIOR_MEAN))


@pytest.mark.parametrize("batch_count", [1, 20])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_ridge_any_batching_matches_scikit_learn(batch_count, is_weighted):
    rng = np.random.default_rng(0)
    design, seconds = rng.normal(size=(20, 3)), rng.lognormal(size=20)
    weights = rng.random(20) if is_weighted else None
    regression = LogSecondsRidge(PRIOR_MEAN, PENALTIES)
    for batch in np.split(np.arange(20), batch_count):
        batch_weights = weights[batch] if is_weighted else None
        regression.add_observations(design[batch], seconds[batch], batch_weights)

    # Subtracting the prior and rescaling the columns gives a standard ridge problem.
    scaled_design, prior_predictions = design / np.sqrt(PENALTIES), design @ PRIOR_MEAN
    reference = Ridge(alpha=1, fit_intercept=False)
    reference.fit(scaled_design, np.log(seconds) - prior_predictions, weights)
    expected = np.exp(prior_predictions + reference.predict(scaled_design))
    np.testing.assert_allclose(regression.predict(design), expected)
