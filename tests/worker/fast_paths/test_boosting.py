"""The boosting fast path, compared with scikit-learn's plain fit."""

import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from estimator_checks import assert_fast_path_matches_plain_fit, make_discrete_data


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "estimator_class", [HistGradientBoostingClassifier, HistGradientBoostingRegressor]
)
def test_fit_booster_on_discrete_data_matches_plain_fit(estimator_class, seed):
    assert_fast_path_matches_plain_fit(estimator_class(max_iter=8), *make_discrete_data(seed))
