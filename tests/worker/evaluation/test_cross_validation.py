"""Cross-validation through both executors, compared with that of scikit-learn."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.metrics import METRICS_BY_TASK
from metaloom.worker.plugins.estimator_factory import build_estimator
from metaloom.worker.pruning import PrunedTreeClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from estimator_checks import REFERENCE_METRICS
from synthetic_data import make_messy_plants


def build_reference_pipeline(estimator):
    numeric_transformer = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    nominal_transformer = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=32, sparse_output=False
    )
    column_transformer = make_column_transformer(
        (numeric_transformer, make_column_selector(dtype_include="number")),
        (nominal_transformer, make_column_selector(dtype_exclude="number")),
    )
    return make_pipeline(column_transformer, estimator)


def collect_fold_accuracies(campaign, algorithms, executor):
    ml.collect(
        make_messy_plants(), campaign=campaign, portfolio=algorithms, datasetoids=False, **executor
    )
    runs = ml.table("runs", campaign).sort_values("fold")
    assert runs["fit_seconds"].notna().all()
    return runs.groupby("algorithm")["accuracy"].agg(tuple).to_dict()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("portfolio", "target"), [("default", "class"), ("pruning", "soil")])
def test_scores_of_builtin_portfolio_match_cross_validate(campaign, executor, portfolio, target):
    frame = make_messy_plants()
    ml.collect(
        frame,
        campaign=campaign,
        portfolio=portfolio,
        folds=3,
        seed=7,
        datasetoids=target != "class",
        **executor,
    )
    runs, pooled_scores = (
        ml.table(name, campaign).set_index("target").loc[[target]] for name in ("runs", "scores")
    )
    x = frame.dropna(subset=target)
    y = x.pop(target)
    splitter = StratifiedKFold(3, shuffle=True, random_state=7)
    score_columns = [*METRICS_BY_TASK["classification"], "auc"]
    scorers = ["accuracy", "balanced_accuracy", "f1_macro"] + ["roc_auc"] * (y.nunique() == 2)
    for name, algorithm in load_portfolio(portfolio).algorithms.items():
        model = build_reference_pipeline(build_estimator(algorithm, 7, ()))
        with threadpool_limits(1):
            expected = cross_validate(
                model, x, y, cv=splitter, scoring=scorers, error_score="raise"
            )
            predicted = cross_val_predict(model, x, y, cv=splitter)
        for column, scorer in zip(score_columns, scorers, strict=False):
            actual = runs.query("algorithm == @name")[column]
            np.testing.assert_allclose(actual, expected[f"test_{scorer}"], atol=1e-12, err_msg=name)
        for metric, reference_metric in REFERENCE_METRICS.items():
            pooled_score = pooled_scores.query("algorithm == @name")[metric].item()
            assert pooled_score == pytest.approx(reference_metric(y, predicted))
    stored_x, stored_y, fold_indices = ml.problem("data", target, campaign=campaign)
    assert (list(stored_x), stored_y.tolist()) == (list(x), y.tolist())
    for fold_index, (_, test_rows) in enumerate(splitter.split(x, y)):
        np.testing.assert_array_equal(np.flatnonzero(fold_indices == fold_index), test_rows)


def test_scores_of_trees_in_shared_job_match_separate_jobs(tmp_path, executor):
    trees = {
        "pruned": PrunedTreeClassifier(confidence=0.01, min_samples_leaf=2),
        "shallow": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=30),
        "lightly_pruned": PrunedTreeClassifier(confidence=0.6, min_samples_leaf=2),
    }
    algorithms = {name: ml.Algorithm.of(tree) for name, tree in trees.items()}
    algorithms["unpruned"] = ml.Algorithm.of(trees["pruned"].create_base_tree())
    shared_accuracies = collect_fold_accuracies(tmp_path / "shared", algorithms, executor)
    assert len(set(shared_accuracies.values())) == 4
    for name in ("lightly_pruned", "unpruned"):
        accuracies = collect_fold_accuracies(tmp_path / name, {name: algorithms[name]}, executor)
        assert accuracies == {name: shared_accuracies[name]}


def test_timeout_in_shared_job_applies_to_each_tree(campaign, executor):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.random((100_000, 8))).assign(label=rng.integers(2, size=100_000))
    ml.collect(noise, campaign=campaign, portfolio="pruning", time_limit=0.05, **executor)
    runs = ml.table("runs", campaign)
    assert len(runs) == 20
    assert runs.groupby("algorithm")["status"].agg(set).tolist() == [{"timeout", "skipped"}] * 2
