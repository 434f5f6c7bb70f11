"""Users' pipelines get the input that scikit-learn would give them."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from metaloom.advisor.pipelines import PipelineSpec
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.worker.evaluation.frames import adapt_inputs
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

pytestmark = pytest.mark.filterwarnings("ignore")

SPLITTER = StratifiedKFold(3, shuffle=True, random_state=0)


def make_orders(row_count=150):
    """Return a column of each type that `pandas.read_csv` gives. Each tells part of the class."""
    rng = np.random.default_rng(0)
    labels = np.arange(row_count) % 3
    hints = np.where(rng.random((5, row_count)) < 0.6, labels, rng.integers(3, size=(5, row_count)))
    filler = ["box", "came", "today", "again", "parcel", "very", "late", "soon"]
    return pd.DataFrame(
        {
            "weight [kg]": (hints[0] + rng.normal(size=row_count)).round(3),
            "items": hints[1],
            "gift": hints[2] == 1,
            "colour": np.array(["red", "green", "blue"])[hints[3]],
            "review": [
                " ".join([["good", "bad", "fair"][hint], *rng.choice(filler, 4)])
                for hint in hints[4]
            ],
            "class": labels,
        }
    )


def make_linear_model(*transformers, **options):
    return make_pipeline(make_column_transformer(*transformers, **options), LogisticRegression())


def make_portfolio():
    one_hot, scaler = OneHotEncoder(handle_unknown="ignore"), StandardScaler()
    by_object = make_linear_model((one_hot, make_column_selector(dtype_include=object)))
    by_name = make_column_transformer((scaler, ["weight [kg]"]), (one_hot, ["colour"]))
    named_output = make_column_transformer(
        (SimpleImputer(), ["items", "weight [kg]"]), verbose_feature_names_out=False
    ).set_output(transform="pandas")
    return {
        "object": by_object,
        "string": make_linear_model((one_hot, make_column_selector(dtype_include=str))),
        "not object": make_linear_model((scaler, make_column_selector(dtype_exclude=object))),
        "integer": make_linear_model((one_hot, make_column_selector(dtype_include="int64"))),
        "boolean": make_linear_model((scaler, make_column_selector(dtype_include=bool))),
        "number": make_linear_model((scaler, make_column_selector(dtype_include=np.number))),
        "pattern": make_linear_model((scaler, make_column_selector(r"\[kg\]"))),
        "text": make_linear_model((TfidfVectorizer(), "review")),
        "boolean by name": make_linear_model(("passthrough", ["gift"])),
        "boolean levels": make_linear_model((OneHotEncoder(categories=[[False, True]]), ["gift"])),
        "indices": make_linear_model((scaler, [0]), (one_hot, [3])),
        "target encoder": make_linear_model((TargetEncoder(cv=SPLITTER), ["colour"])),
        "set_output": make_pipeline(named_output, make_linear_model((one_hot, ["items"]))),
        "pairwise": make_pipeline(by_name, SVC(decision_function_shape="ovo")),
        "search": GridSearchCV(by_object, {"logisticregression__alpha": [0.01, 1]}, cv=2),
        "stacking": StackingClassifier([("a", by_object)], LogisticRegression(), cv=2),
        "ordinal": make_pipeline(
            make_column_transformer((OrdinalEncoder(), ["colour", "gift"])),
            DecisionTreeClassifier(random_state=0),
        ),
    }


def collect_accuracies(campaign, portfolio):
    options = {"folds": 3, "datasetoids": False, "workers": 1, "random_split": True}
    status = ml.collect(make_orders(), campaign=campaign, portfolio=portfolio, **options)
    assert not status.failures
    return ml.table("runs", campaign).sort_values("fold").groupby("algorithm")["accuracy"].agg(list)


def test_user_pipelines_score_as_in_cross_validate(campaign):
    portfolio, frame = make_portfolio(), make_orders()
    accuracies = collect_accuracies(campaign, portfolio)
    X, y = frame.drop(columns="class"), frame["class"]
    kinds = ml.TableSchema().fit(X).columns_
    for name, estimator in portfolio.items():
        namespace = {}
        exec(
            PipelineSpec(ml.Algorithm.of(estimator), EvaluationProtocol(), kinds).to_source(),
            namespace,
        )
        for model in (estimator, namespace["model"]):
            expected = cross_validate(model, X, y, cv=SPLITTER, error_score="raise")["test_score"]
            assert accuracies[name] == pytest.approx(expected), name


def select_objects(frame):
    return frame.select_dtypes(object).eq("red")


def select_codes(frame):
    return frame["colour"].cat.codes.to_frame()


@pytest.mark.parametrize("function", [select_objects, select_codes])
def test_user_function_gets_the_dtype_that_it_uses(function):
    X = ml.TableSchema().fit_transform(make_orders()[["items", "colour"]])
    transformer = FunctionTransformer(function)
    x_train, _ = adapt_inputs(make_pipeline(transformer, LogisticRegression()), X, X)
    assert list(transformer.transform(x_train)) in (["colour"], [0])


def test_estimators_without_preprocessing_accept_any_name_and_free_text(campaign):
    estimators = {
        "lightgbm": LGBMClassifier(n_estimators=10, min_child_samples=5, verbose=-1, n_jobs=1),
        "boosting": HistGradientBoostingClassifier(max_iter=10),
    }
    portfolio = {name: ml.Algorithm.of(model, "none") for name, model in estimators.items()}
    assert collect_accuracies(campaign, portfolio).map(np.mean).min() > 0.7
