import numpy as np
import pytest
from metaloom.advisor.recommendation.loading import load_recommender_data
from metaloom.advisor.training.costs import RunTimes


@pytest.mark.parametrize(("row_count", "expected_factor"), [(2_000, 1), (100_000, 3)])
def test_unmeasured_families_get_a_margin_only_on_large_tables(row_count, expected_factor):
    recommender = load_recommender_data("builtin", "accuracy", None, "classification")
    query = recommender.meta_model.pool.catalogue.take([0])
    run_times = RunTimes(recommender, query, np.array([row_count, 500]))
    names = recommender.algorithm_names
    run_times.add_measurement(names.index("sampled_lightgbm[#1]"), 1, 0.5)

    factors = run_times.predict_cautious_seconds() / run_times.predict_seconds()

    assert factors[names.index("sampled_lightgbm[#2]")] == pytest.approx(1)
    assert factors[names.index("random_forest")] == pytest.approx(expected_factor)
