"""Give a boosting estimator the validation rows that its early stopping needs."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags
from sklearn.utils.metaestimators import available_if

from ...common.data.split import Fold, Split

# One of this many folds of the training rows is the validation set.
VALIDATION_FOLD_COUNT = 7
_HISTOGRAM_BOOSTERS = HistGradientBoostingClassifier, HistGradientBoostingRegressor
# LightGBM's aliases. XGBoost has the first.
_ROUND_PARAMETERS = (
    "early_stopping_rounds",
    "early_stopping_round",
    "early_stopping",
    "n_iter_no_change",
)


class EarlyStopping(MetaEstimatorMixin, BaseEstimator):
    """Fit a booster on most of the training rows, and let it stop early by its loss on the others.

    Campaigns add this wrapper themselves, so it appears only in recommended pipelines.

    Parameters
    ----------
    estimator : estimator
        A LightGBM or XGBoost estimator with `early_stopping_rounds`, or scikit-learn's histogram
        boosting with `early_stopping=True`.
    random_state : int, default 0
        The seed of the validation split.

    Attributes
    ----------
    estimator_ : estimator
        The fitted booster. A classifier predicts indices into `classes_`.
    classes_ : ndarray of shape (n_classes,)
        The class labels, for a classifier.
    """

    def __init__(self, estimator: Any, random_state: int = 0) -> None:
        self.estimator = estimator
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def fit(self, X: Any, y: Any, split: Split | None = None, sample_weight: Any = None) -> Self:
        """Fit the booster. `split` has the groups or times that the validation rows respect."""
        self.estimator_, split = clone(self.estimator), split or Split()
        y = self._encode_classes(y) if is_classifier(self.estimator) else np.asarray(y, float)
        library = _find_library(self.estimator)
        if library == "sklearn" and split.kind == "random" and self._can_split_itself(y):
            self.estimator_.fit(X, y, sample_weight=sample_weight)
            return self
        weights = None if sample_weight is None else np.asarray(sample_weight)
        (x_train, y_train, train_weights), (x_valid, y_valid, valid_weights) = (
            (_safe_indexing(X, rows), y[rows], None if weights is None else weights[rows])
            for rows in split_validation_rows(y, split, self.random_state)
        )
        weight_list = None if weights is None else [valid_weights]
        validation = {
            "lightgbm": {"eval_X": x_valid, "eval_y": y_valid, "eval_sample_weight": weight_list},
            "xgboost": {
                "eval_set": [(x_valid, y_valid)],
                "sample_weight_eval_set": weight_list,
                "verbose": False,
            },
            "sklearn": {"X_val": x_valid, "y_val": y_valid, "sample_weight_val": valid_weights},
        }
        self.estimator_.fit(
            x_train, y_train, sample_weight=train_weights, **validation[library or "sklearn"]
        )
        return self

    def predict(self, X: Any) -> Any:
        """Return the booster's predictions."""
        predicted = self.estimator_.predict(X)
        return self.classes_[predicted] if is_classifier(self.estimator) else predicted

    def score(self, X: Any, y: Any) -> float:
        """Return the accuracy of a classifier, or the R² of a regressor."""
        metric = accuracy_score if is_classifier(self.estimator) else r2_score
        return float(metric(y, self.predict(X)))

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the booster's class probabilities."""
        return self.estimator_.predict_proba(X)

    def _encode_classes(self, y: Any) -> Any:
        """Return class indices, which XGBoost requires, and LightGBM in its validation rows."""
        self.classes_, codes = np.unique(np.asarray(y), return_inverse=True)
        if isinstance(weights := getattr(self.estimator_, "class_weight", None), dict):
            labels = self.classes_.tolist()
            weights = {code: weights.get(label, 1) for code, label in enumerate(labels)}
            self.estimator_.set_params(class_weight=weights)
        return codes

    def _can_split_itself(self, targets: Any) -> bool:
        """Return whether scikit-learn's own stratified split works, which rare classes prevent."""
        size = self.estimator.validation_fraction
        if size is None or not is_classifier(self.estimator):
            return True
        class_counts = np.bincount(targets)
        row_count = size * len(targets) if size < 1 else size
        return bool(class_counts.min() >= 2 and np.ceil(row_count) >= len(class_counts))


def split_validation_rows(targets: Any, split: Split, seed: int) -> Fold:
    """Return the last fold, with every class in its training rows, or else all rows twice.

    `targets` are class indices, or floats in regression.
    """
    all_rows, is_classification = np.arange(len(targets)), targets.dtype.kind != "f"
    max_fold_count = np.bincount(targets).max() if is_classification else len(targets)
    fold_count = min(VALIDATION_FOLD_COUNT, int(max_fold_count))
    split = Split(split.groups, split.times)
    folds = list(split.iter_folds(targets, fold_count, seed=seed)) if fold_count > 1 else []
    train_rows, validation_rows = folds[-1] if folds else (all_rows, all_rows)
    if is_classification:
        is_known = np.isin(targets[validation_rows], targets[train_rows])
        train_rows = np.union1d(train_rows, validation_rows[~is_known])
        validation_rows = validation_rows[is_known]
    if not len(train_rows) or not len(validation_rows):
        return Fold(all_rows, all_rows)
    return Fold(train_rows, validation_rows)


def add_early_stopping(estimator: Any, seed: int) -> Any:
    """Wrap `estimator`, or a pipeline's last step, if its parameters ask for early stopping."""
    if isinstance(estimator, Pipeline) and estimator.steps:
        name, last_step = estimator.steps[-1]
        estimator.steps[-1] = name, add_early_stopping(last_step, seed)
        return estimator
    library = _find_library(estimator)
    if library == "sklearn":
        stops_early = estimator.early_stopping is True
    else:
        stops_early = bool(library and any(map(estimator.get_params().get, _ROUND_PARAMETERS)))
    return EarlyStopping(estimator, seed) if stops_early else estimator


def get_fit_parameters(estimator: Any, split: Split, weights: Any = None) -> dict[str, Any]:
    """Return the keywords of `estimator.fit` for `weights`, and for `split` if it stops early."""
    if isinstance(estimator, Pipeline):
        name, last_step = estimator.steps[-1]
        parameters = get_fit_parameters(last_step, split, weights)
        return {f"{name}__{key}": value for key, value in parameters.items()}
    parameters = {} if weights is None else {"sample_weight": weights}
    return parameters | ({"split": split} if isinstance(estimator, EarlyStopping) else {})


def get_best_iteration(model: Any) -> int | None:
    """Return the boosting round with the best validation loss, if `model` stopped early."""
    if isinstance(model, Pipeline):
        return get_best_iteration(model[-1])
    booster = model.estimator_ if isinstance(model, EarlyStopping) else model
    if isinstance(booster, _HISTOGRAM_BOOSTERS):
        scores = booster.validation_score_
        return int(scores.argmax()) if len(scores) else None
    if hasattr(booster, "train_score_") and getattr(booster, "n_iter_no_change", None):
        return int(booster.n_estimators_)  # `GradientBoosting*` keeps no validation losses
    if booster is model:
        return getattr(model, "stopping_round", None)  # the LightGBM fast path has it
    is_xgboost = _find_library(booster) == "xgboost"
    return int(booster.best_iteration + 1 if is_xgboost else booster.best_iteration_)


def _find_library(estimator: Any) -> Literal["lightgbm", "xgboost", "sklearn"] | None:
    # A subclass may have its own `fit`, and so its own validation rows.
    if type(estimator) in _HISTOGRAM_BOOSTERS:
        return "sklearn"
    package = type(estimator).__module__.partition(".")[0]
    return "lightgbm" if package == "lightgbm" else "xgboost" if package == "xgboost" else None
