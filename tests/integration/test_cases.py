"""The files of `../shared/cases` that once gave wrong results."""

import metaloom.api as ml
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_predict

from synthetic_data import FAST_PORTFOLIO

pytestmark = pytest.mark.filterwarnings("ignore::metaloom.common.errors.DataWarning")

LEARNABLE_FILES = [
    "tick-box.csv",
    "daily-dates.csv",
    "free-text.csv",
    "huge-value.csv",
    "list-column.parquet",
]


@pytest.mark.parametrize("name", ["class-codes", "class-letter-case", "class-named-na"])
def test_inspect_similar_classes_stay_apart(shared, name):
    assert list(ml.inspect(shared / f"cases/{name}.csv").classes.values()) == [40, 40, 40]


def test_inspect_units_and_times_are_numeric(shared):
    columns = ml.inspect(shared / "cases/units-and-times.csv").columns[:-1]
    assert {column.kind for column in columns} == {"numeric"}


def test_collect_awkward_columns_are_learnable(shared, campaign):
    paths = [shared / "cases" / name for name in LEARNABLE_FILES]
    status = ml.collect(paths, campaign=campaign, portfolio=FAST_PORTFOLIO, datasetoids=False)
    best_scores = ml.table("scores", campaign).groupby("dataset")["accuracy"].max()
    assert not status.failures
    assert len(best_scores) == len(paths)
    assert best_scores.min() >= 0.9


def test_models_predict_new_rows_with_other_spellings(shared):
    train_path, new_path = shared / "cases/model-train.csv", shared / "cases/model-new.csv"
    expected = pd.read_csv(shared / "cases/model-new-expected.csv")["class"]
    train, namespace = pd.read_csv(train_path), {}
    exec(ml.recommend(train_path)[0].code, namespace)
    classifier = ml.MetaloomClassifier().fit(train.drop(columns="class"), train["class"])
    for model in (namespace["model"], classifier):
        for new in (pd.read_csv(new_path), new_path):
            assert (model.predict(new) == expected).mean() >= 0.95


def test_printed_code_on_read_csv_gets_the_validated_score(shared):
    path, namespace = shared / "cases/free-text.csv", {}
    [advice] = ml.recommend(path, verify=1, decision_rule="predict", workers=1)
    exec(advice.code, namespace)
    frame = pd.read_csv(path)
    y = frame.pop("class")
    predicted = cross_val_predict(namespace["model"], frame, y, cv=ml.load_folds(path))
    assert balanced_accuracy_score(y, predicted) == pytest.approx(advice.verified[0].score)
