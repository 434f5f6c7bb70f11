"""Building estimators from their specs, and rejecting what a worker must not build."""

import metaloom.api as ml
import numpy as np
import pytest
from lightgbm import LGBMClassifier
from metaloom.advisor.pipelines import PipelineSpec
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.worker.plugins.estimator_factory import build_estimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_selection import SelectFromModel, SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, RepeatedStratifiedKFold, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import SVC

from custom_plugins import ColumnMajorityClassifier, compute_sizes
from synthetic_data import make_messy_plants


def make_custom_portfolio():
    height_selector = make_column_selector(dtype_include=np.number, pattern="height")
    return {
        "custom": ml.Algorithm.of(ColumnMajorityClassifier("colour"), "none"),
        "lightgbm": ml.Algorithm.of(LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), "none"),
        "counts": ml.Algorithm.of(make_pipeline(SelectKBest(chi2, k=3), MultinomialNB()), "minmax"),
        "search": make_pipeline(
            FunctionTransformer(np.tanh),
            GridSearchCV(SVC(), {"C": [1, 9]}, cv=KFold(2, shuffle=True)),
        ),
        "columns": make_pipeline(
            make_column_transformer((MinMaxScaler((-1, 1)), height_selector)),
            SelectFromModel(LogisticRegression(), threshold=-np.inf, max_features=1),
            LogisticRegression(alpha=0.1, class_weight={0: 2}),
        ),
    }


def test_scores_of_estimator_objects_match_generated_pipelines(campaign, executor):
    options = {"folds": 3, "repeats": 2, "datasetoids": False, **executor}
    portfolio = make_custom_portfolio()
    status = ml.collect(make_messy_plants(), campaign=campaign, portfolio=portfolio, **options)
    assert not status.failures
    X, y = ml.load(make_messy_plants())
    runs = ml.table("runs", campaign)
    splitter = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    for name, algorithm in load_portfolio(portfolio).algorithms.items():
        pipeline_spec = PipelineSpec(
            algorithm, EvaluationProtocol(), ml.TableSchema().fit(X).columns_
        )
        namespace = {}
        exec(pipeline_spec.to_source(), namespace)
        for model in (pipeline_spec.to_pipeline(), namespace["model"]):
            expected = cross_validate(model, X, y.cat.codes.to_numpy(), cv=splitter)["test_score"]
            assert runs[runs["algorithm"] == name]["accuracy"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("path", "parameters", "message"),
    [
        ("subprocess.Popen", {}, "not in an allowed package"),
        ("sklearnish.Tree", {}, "not in an allowed package"),
        ("sklearn.datasets.fetch_openml", {}, "not a class"),
        ("sklearn.pipeline.Pipeline", {"steps": [], "memory": "cache"}, "writes files"),
        ("sklearn.tree.DecisionTree", {}, "cannot import"),
        ("sklearn.svm.SVC", {"depth": 1}, "cannot build"),
    ],
)
def test_build_estimator_with_disallowed_or_invalid_spec_raises(path, parameters, message):
    with pytest.raises(ml.InputError, match=message):
        build_estimator(ml.Algorithm(path, parameters), 0, ())


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (ColumnMajorityClassifier(), "--allow custom_plugins"),
        (FunctionTransformer(compute_sizes), "--allow custom_plugins"),
        (Pipeline([("svm", SVC())], memory="cache"), "'memory' reads or writes files"),
        (GridSearchCV(make_pipeline(SVC()), {"x__memory": ["cache"]}), "reads or writes files"),
    ],
)
def test_build_estimator_with_disallowed_nested_step_raises(step, message):
    with pytest.raises(ml.InputError, match=message):
        build_estimator(ml.Algorithm.of(make_pipeline(step, SVC())), 0, ())
