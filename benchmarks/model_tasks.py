"""The train/test tasks of models.py, and the peers' scores on them."""

import pickle
import sys
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from measurement import run_command
from preprocessing import create_column_transformer

DIRECTORY_NAMES = {
    "classification": ["uci", "csv", "classification-extra"],
    "regression": ["regression", "regression-extra"],
}
METRIC_NAMES = {"classification": ["balanced_accuracy", "accuracy"], "regression": ["r2"]}
# Of the datasets in the order of their names, those with these remainders are the test set.
TEST_REMAINDERS = {"classification": (5, {0, 2}), "regression": (2, {0})}


class Task(NamedTuple):
    """Two thirds of a dataset for training, and a third for testing. Classes are indices."""

    name: str
    kind: str
    x_train: pd.DataFrame
    x_test: pd.DataFrame
    y_train: np.ndarray
    y_test: np.ndarray


def list_sources(data_directory, subset):
    """Return the task and the source of each dataset in `subset`, "test" or "design"."""
    selected = []
    for kind, names in DIRECTORY_NAMES.items():
        sources = find_sources([data_directory / name for name in names], ReadOptions(task=kind))
        divisor, remainders = TEST_REMAINDERS[kind]
        selected += [
            (kind, source)
            for index, source in enumerate(sorted(sources, key=lambda item: item.name.lower()))
            if (index % divisor in remainders) == (subset == "test")
        ]
    return selected


def load_task(kind, source):
    dataset = source.load_dataset().dataset
    problem = dataset.get_problem(dataset.target_index)
    frame, _ = problem.to_pandas()
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("str"), "category"))
    frame.columns = [f"x{index}" for index in range(frame.shape[1])]  # LightGBM refuses some names
    strata = problem.y if problem.classes else None
    parts = train_test_split(frame, problem.y, test_size=1 / 3, random_state=0, stratify=strata)
    return Task(source.name, kind, *parts)


def score_predictions(task, metric_name, predicted):
    """Return the test score. An R² below 0 counts as 0."""
    with warnings.catch_warnings(action="ignore"):
        return max(0.0, getattr(metrics, f"{metric_name}_score")(task.y_test, predicted))


def score_peer(task, outputs):
    """Return each metric's score. For balanced accuracy, probabilities are divided by priors."""
    if task.kind == "regression":
        return {"r2": score_predictions(task, "r2", outputs)}
    classes, counts = np.unique(task.y_train, return_counts=True)
    return {
        name: score_predictions(task, name, classes[(outputs / divisors).argmax(axis=1)])
        for name, divisors in (("balanced_accuracy", counts), ("accuracy", 1))
    }


def predict_outputs(model, task):
    model.fit(task.x_train, task.y_train)
    return (model.predict if task.kind == "regression" else model.predict_proba)(task.x_test)


def run_guessing(task):
    if task.kind == "regression":
        return np.full(len(task.y_test), task.y_train.mean())
    counts = np.unique(task.y_train, return_counts=True)[1]
    return np.tile(counts, (len(task.y_test), 1))


def run_random_forest(task):
    numeric, nominal = (list(task.x_train.select_dtypes(dtype)) for dtype in ("number", "category"))
    forest_class = RandomForestRegressor if task.kind == "regression" else RandomForestClassifier
    transformer = create_column_transformer(numeric, nominal)
    return predict_outputs(make_pipeline(transformer, forest_class(random_state=0)), task)


def run_lightgbm(task):
    booster_class = LGBMRegressor if task.kind == "regression" else LGBMClassifier
    return predict_outputs(booster_class(n_jobs=1, verbose=-1, random_state=0), task)


def run_flaml(task, seconds, python=sys.executable):
    with TemporaryDirectory() as directory:
        task_path, output_path = Path(directory, "task.pickle"), Path(directory, "outputs.npy")
        task_path.write_bytes(pickle.dumps((task.kind, task.x_train, task.y_train, task.x_test)))
        script_path = Path(__file__).with_name("flaml_peer.py")
        run_command(python, script_path, seconds, task_path, output_path)
        return np.load(output_path)


def get_peers(flaml_python):
    """Return the functions that give each peer's probabilities or numbers for a task."""
    return {
        "guessing": run_guessing,
        "random forest": run_random_forest,
        "LightGBM": run_lightgbm,
        "FLAML, 10 s": partial(run_flaml, seconds=10, python=flaml_python),
    }
