"""Custom metrics and meta-features, through both executors."""

import metaloom.api as ml
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

import custom_plugins
from synthetic_data import TREE


def test_collect_with_custom_functions_stores_their_values(data, campaign, executor):
    status = ml.collect(
        data,
        campaign=campaign,
        portfolio={"tree": TREE, "linear": LogisticRegression()},
        metric=custom_plugins.compute_min_recall,
        extra_metrics=["sklearn.metrics.log_loss"],
        meta_features=[custom_plugins.compute_sizes, "custom_plugins.raise_key_error"],
        folds=3,
        **executor,
    )
    assert status.metric == "compute_min_recall"

    X, y, fold_indices = ml.problem("north", campaign=campaign)
    [recommendation] = ml.recommend(data / "north.csv", campaign=campaign, metric="neg_log_loss")
    rows = fold_indices.index
    splits = [(rows[fold_indices != i], rows[fold_indices == i]) for i in range(3)]
    results = cross_validate(recommendation.pipeline(), X, y, cv=splits, scoring="neg_log_loss")
    query = "dataset == 'north' and target == 'class' and algorithm == 'linear'"
    fold_scores = ml.table("runs", campaign).query(query)["neg_log_loss"].tolist()
    mean_score = ml.table("scores", campaign).query(query)["neg_log_loss"].item()
    assert fold_scores == pytest.approx(results["test_score"])
    assert mean_score == pytest.approx(results["test_score"].mean())

    assert set(ml.table("meta_features", campaign)["compute_sizes.cell_count"]) == {240}
    undefined = ml.table("undefined_meta_features", campaign)
    reasons = undefined.query("meta_feature == 'raise_key_error'")["reason"]
    assert set(reasons) == {"KeyError: 'missing key'"}

    assert ml.replay(campaign, repeats=1, workers=1).metric == "compute_min_recall"
    with pytest.raises(ml.InputError, match="metric must be one of"):
        ml.collect(campaign=campaign, metric="compute_sizes")
