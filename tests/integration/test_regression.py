"""Regression campaigns, through the same API functions as classification campaigns."""

import metaloom.api as ml
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.metrics import compute_error_sums, compute_mae_skill, compute_r2
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import KFold, cross_val_predict

from synthetic_data import make_harvests, make_plants


@pytest.fixture(scope="module")
def regression_campaign(tmp_path_factory):
    campaign = tmp_path_factory.mktemp("regression")
    data = {f"field-{seed}": make_harvests(seed=seed) for seed in range(3)}
    data["classes"] = make_plants()
    status = ml.collect(data, campaign=campaign, folds=2)
    assert (status.task, status.metric, status.failed_runs) == ("regression", "r2", 0)
    assert (status.datasets, status.datasetoids, status.labeled) == (3, 6, 9)
    return campaign


@given(st.lists(st.tuples(*[st.integers(-1000, 1000)] * 2), min_size=4), st.integers(1, 3))
def test_error_sums_pooled_over_folds_match_sklearn_scores(pairs, split_index):
    actual, predicted = np.transpose(pairs) / 8
    sums = sum(
        compute_error_sums(actual[part], predicted[part], 0.3, 1)
        for part in (slice(split_index), slice(split_index, None))
    )
    assert compute_r2(sums) == pytest.approx(r2_score(actual, predicted), rel=1e-6, abs=1e-9)
    baseline_error = np.abs(actual - 0.3).mean()
    assert compute_mae_skill(sums) == pytest.approx(
        1 - mean_absolute_error(actual, predicted) / baseline_error
    )


def test_recommend_regression_pipeline_reproduces_stored_score(regression_campaign):
    [recommendation] = ml.recommend(make_harvests(), campaign=regression_campaign, verify=2)
    X, y = ml.load(make_harvests())
    predicted = cross_val_predict(
        recommendation.pipeline(), X, y, cv=KFold(2, shuffle=True, random_state=0)
    )
    scores = ml.table("scores", regression_campaign).set_index(["dataset", "target", "algorithm"])[
        "r2"
    ]
    assert scores["field-0", "crop", recommendation.algorithm] == pytest.approx(
        r2_score(y, predicted)
    )
    assert recommendation.verified[0].score == pytest.approx(r2_score(y, predicted))
    assert scores["field-0", "crop", "mlp"] > 0.5  # requires a standardized target


def test_landmarkers_linear_target_rank_linear_model_above_best_node(regression_campaign):
    features = ml.table("meta_features", regression_campaign).query("not is_datasetoid")
    assert (features["linear"] > features["best_node"]).all()
    assert (features["target_cor.max"] > 0.9).all()


def test_replay_report_and_export_regression_campaign_use_regression_metrics(
    regression_campaign, tmp_path
):
    replay = ml.replay(regression_campaign, metric="mae_skill", repeats=2, workers=1)
    assert 0 <= replay.baselines["all"].regret < 0.2
    assert "ranked by r2" in ml.report(campaign=regression_campaign).read_text()
    assert (
        "mae_skill"
        in ml.export(tmp_path, format="aslib", campaign=regression_campaign)[0].read_text()
    )


def test_campaign_with_data_or_portfolio_of_other_task_raises(regression_campaign):
    with pytest.raises(ml.InputError, match="holds classes, not a quantity"):
        ml.collect(make_plants(), campaign=regression_campaign)
    with pytest.raises(ml.InputError, match="task regression, not classification"):
        ml.collect(campaign=regression_campaign, portfolio="default")
    with pytest.raises(ml.InputError, match="looks like a quantity"):
        ml.recommend(make_harvests(), metric="accuracy")


def test_inspect_rescaled_copy_of_target_is_excluded():
    frame = make_harvests()
    frame.insert(0, "tonnes", frame["crop"] / 1000)
    assert "a copy of the target" in ml.inspect(frame).columns[0].reason
