"""Train classifiers on part of a dataset, and tabulate their predictions on the other rows."""

import warnings

import numpy as np
import pandas as pd
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

MAX_TRAIN_ROWS = 1500
MAX_TRAIN_FRACTION = 0.3
# A smaller class would be absent from most pools of 1,000 rows.
MIN_CLASS_ROWS = 20


def load_classification_data(path):
    """Return the attributes and the class names of `path`, without the smallest classes."""
    [source] = find_sources(path, ReadOptions())
    dataset = source.load_dataset().dataset
    x, y = dataset.get_problem(dataset.target_index).to_pandas()
    y = y.astype(str)
    is_kept = y.map(y.value_counts()) >= MIN_CLASS_ROWS
    return x[is_kept].reset_index(drop=True), y[is_kept].reset_index(drop=True)


def create_encoder():
    """Return a transformer that imputes and scales numbers, and one-hot encodes levels."""
    return make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=False),
    )


def create_models():
    """Return nine classifiers that predict the most probable class, and three weighted ones."""
    weighted = {"class_weight": "balanced", "random_state": 0}
    return {
        "tree": DecisionTreeClassifier(min_samples_leaf=2, random_state=0),
        "forest": RandomForestClassifier(50, random_state=0),
        "extra_trees": ExtraTreesClassifier(50, random_state=0),
        "boosting": HistGradientBoostingClassifier(max_iter=50, random_state=0),
        "logistic": LogisticRegression(max_iter=1000),
        "knn": KNeighborsClassifier(),
        "bayes": GaussianNB(),
        "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.05),
        "mlp": MLPClassifier(max_iter=100, random_state=0),
        "weighted_logistic": LogisticRegression(max_iter=1000, **weighted),
        "weighted_tree": DecisionTreeClassifier(max_depth=4, **weighted),
        "weighted_forest": RandomForestClassifier(50, min_samples_leaf=5, **weighted),
    }


def create_prediction_pool(path):
    """Return the columns MODEL, MODEL_probability_CLASS and `label` for held-out rows of `path`."""
    x, y = load_classification_data(path)
    train_size = min(MAX_TRAIN_ROWS, int(MAX_TRAIN_FRACTION * len(y)))
    x_train, x_pool, y_train, y_pool = train_test_split(
        x, y, train_size=train_size, stratify=y, random_state=0
    )
    columns = {}
    with warnings.catch_warnings(action="ignore"):
        encoder = create_encoder().fit(x_train)
        x_train, x_pool = encoder.transform(x_train), encoder.transform(x_pool)
        for name, model in create_models().items():
            probabilities = model.fit(x_train, y_train).predict_proba(x_pool)
            columns[name] = model.classes_[probabilities.argmax(axis=1)]
            for class_name, values in zip(model.classes_, probabilities.T, strict=True):
                columns[f"{name}_probability_{class_name}"] = np.round(values, 4)
    return pd.DataFrame(columns).assign(label=y_pool.to_numpy())
