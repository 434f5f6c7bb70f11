"""Fit LightGBM through its native interface, on binned data that a fold's configurations share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
lazy import lightgbm

from ..evaluation.early_stopping import EarlyStopping, split_validation_rows
from ..evaluation.splits import PreparedFold

# Parameters that do not affect the bins. `min_child_samples` does: it filters the columns.
_TRAINING_PARAMETERS = {
    *("learning_rate", "n_estimators", "early_stopping_rounds", "num_leaves", "max_depth"),
    *("min_child_weight", "min_split_gain", "reg_alpha", "reg_lambda", "extra_trees"),
    *("colsample_bytree", "subsample", "subsample_freq", "importance_type"),
}
_BINNING_PARAMETERS = {
    *("min_child_samples", "subsample_for_bin", "max_bin", "random_state", "n_jobs", "verbose"),
}
_FIXED_PARAMETERS = {"boosting_type": "gbdt", "class_weight": None, "objective": None}


class BinnedBooster(BaseEstimator):
    """The model that `estimator` would fit, as a `lightgbm.Booster`."""

    def __init__(self, estimator: Any, booster: Any, classes: Any) -> None:
        self.estimator, self.booster, self.classes_ = estimator, booster, classes

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    @property
    def stopping_round(self) -> int | None:
        """The round with the best validation loss, if there were validation rows."""
        return int(self.booster.best_iteration) or None

    def predict(self, x: Any, num_iteration: int | None = None) -> Any:
        outputs = self._predict_outputs(x, num_iteration)
        return outputs if self.classes_ is None else self.classes_[outputs.argmax(axis=1)]

    @available_if(lambda self: self.classes_ is not None)
    def predict_proba(self, x: Any, num_iteration: int | None = None) -> Any:
        return self._predict_outputs(x, num_iteration)

    def _predict_outputs(self, x: Any, round_count: int | None) -> Any:
        outputs = self.booster.predict(_to_matrix(x), num_iteration=round_count, num_threads=1)
        is_binary = self.classes_ is not None and outputs.ndim == 1
        return np.column_stack([1 - outputs, outputs]) if is_binary else outputs


def is_plain_booster(estimator: Any) -> bool:
    """Return whether `estimator` is LightGBM's gradient boosting with only common parameters."""
    if type(estimator).__module__ != "lightgbm.sklearn":
        return False
    return all(
        name in _TRAINING_PARAMETERS | _BINNING_PARAMETERS
        or (name in _FIXED_PARAMETERS and value == _FIXED_PARAMETERS[name])
        for name, value in estimator.get_params().items()
    )


def is_supported(estimator: Any) -> bool:
    """Return whether `fit_booster` can fit `estimator`, which may be an `EarlyStopping`."""
    booster = estimator.estimator if type(estimator) is EarlyStopping else estimator
    return is_plain_booster(booster) and booster.n_jobs in (None, 1)


def fit_booster(estimator: Any, fold: PreparedFold) -> BinnedBooster:
    """Fit `estimator` on the training rows of `fold`, which caches the binned data."""
    validation_seed, classes, y = None, None, fold.y_train
    if type(estimator) is EarlyStopping:
        validation_seed, estimator = estimator.random_state, estimator.estimator
    parameters = estimator.get_params() | {"objective": "regression", "n_jobs": 1}
    if is_classifier(estimator):
        classes, y = np.unique(y, return_inverse=True)
        parameters["objective"] = "multiclass" if len(classes) > 2 else "binary"
        parameters["num_class"] = len(classes) if len(classes) > 2 else 1
    round_count = parameters.pop("n_estimators")
    del parameters["class_weight"], parameters["importance_type"]
    key = validation_seed, *(parameters.get(name) for name in sorted(_BINNING_PARAMETERS))
    assert fold.binned_data is not None
    if key not in fold.binned_data:
        fold.binned_data[key] = _create_datasets(fold, y, parameters, validation_seed)
    train_set, *validation_sets = fold.binned_data[key]
    booster = lightgbm.train(parameters, train_set, round_count, validation_sets or None)
    return BinnedBooster(estimator, booster, classes)


def _create_datasets(
    fold: PreparedFold, y: Any, parameters: dict[str, Any], validation_seed: int | None
) -> list[Any]:
    """Return the training set, followed by the validation set if `validation_seed` is set."""
    x, weights = _to_matrix(fold.x_train), fold.train_weights
    dtypes = getattr(fold.x_train, "dtypes", ())
    nominal_indices = [index for index, dtype in enumerate(dtypes) if dtype == "category"]
    row_subsets: Any = [slice(None)]
    if validation_seed is not None:
        row_subsets = split_validation_rows(y, fold.train_split, validation_seed)
    datasets: list[Any] = []
    for rows in row_subsets:
        dataset = lightgbm.Dataset(
            x[rows],
            y[rows],
            reference=datasets[0] if datasets else None,
            weight=None if weights is None else weights[rows],
            categorical_feature=nominal_indices,
            params={name: parameters[name] for name in parameters.keys() - _TRAINING_PARAMETERS},
        )
        datasets.append(dataset.construct())
    return datasets


def _to_matrix(x: Any) -> Any:
    """Replace each level by its code. LightGBM's own conversion takes longer than a small fit."""
    if not isinstance(x, pd.DataFrame):
        return x
    matrix = np.empty(x.shape)
    for index, (_, series) in enumerate(x.items()):
        values = series.array
        if isinstance(values, pd.Categorical):
            matrix[:, index] = np.where(values.codes < 0, np.nan, values.codes)
        else:
            matrix[:, index] = values
    return matrix
