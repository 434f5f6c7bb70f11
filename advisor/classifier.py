"""A scikit-learn classifier that selects its algorithms in `fit`."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ..common.data.builder import MAX_CLASSES
from ..common.errors import InputError
from .estimator import MetaloomEstimator


class MetaloomClassifier(ClassifierMixin, MetaloomEstimator):
    """Fit the recommended classifier, or the best ensemble that a time budget allows.

    It takes a raw table, with text, dates and missing values, and reads it with a `TableSchema`.

    Parameters
    ----------
    campaign : str or path-like, default "builtin"
        Directory of a campaign for the same task, or "builtin" for the shipped meta-data.
    metric : str, optional
        Metric by which algorithms are chosen and scored. Defaults to the campaign's metric.
    random_state : int, default 0
        Seed of the folds, and of each estimator for which the portfolio sets none.
    schema : TableSchema, optional
        An unfitted schema with reading options, such as `TableSchema(keep="code")`.
    decision_rule : {"tuned", "predict"}, optional
        Whether `predict` chooses classes for balanced accuracy or macro F1, if that is the metric,
        or the most probable ones. The tuned rule usually costs some plain accuracy. Defaults to the
        campaign's, or to "tuned" if that has no tuned scores.
    time_budget : float or str, optional
        Wall-clock time for `fit`: seconds, or a duration such as "5m". By default, one algorithm is
        fitted in this process.
    n_jobs : int, optional
        Number of processes of a search, as in scikit-learn: one by default, and all cores with -1.
    broker : str, optional
        Redis URL of a cluster that validates the algorithms of a search. The final fit is local.
    progress : bool, default False
        Whether to show a search's progress on standard error.

    Attributes
    ----------
    summary_ : FitSummary
        The leaderboard, and the estimated score on new rows.
    algorithm_ : str
        Name of the member with the largest weight. Without a budget it is the first in `ranking_`
        that accepts the data and is not predicted to be very slow on it.
    ranking_ : dict of str to float
        Expected regret of each algorithm, in units of the metric, in ascending order.
    schema_ : TableSchema
        The fitted schema. Its `notes_` list what was left out or merged.
    ensemble_ : FittedEnsemble
        Its `members` each have a `name`, a fitted `model`, and the `encoder` of that model's input.
    pipeline_ : sklearn.pipeline.Pipeline
        `schema_` and `ensemble_`. It predicts indices into `classes_`.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names seen in `fit`. Defined only if the input had names.
    """

    task = "classification"

    def predict(self, X: Any) -> Any:
        """Predict the class of each row, by the decision rule.

        Parameters
        ----------
        X : DataFrame, array-like or path-like
            New rows. Columns are matched by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
            Elements of `classes_`.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If a column is absent, has a value of another type, or has almost only unknown levels.
        """
        frame = self._read_rows(X)
        return self.classes_[self.ensemble_.predict(frame)]

    def predict_proba(self, X: Any) -> Any:
        """Predict the class probabilities of each row.

        They are calibrated on validation rows. The tuned decision rule does not change them, so
        `predict` may choose a class that is not the most probable.

        Parameters
        ----------
        X : DataFrame, array-like or path-like
            New rows. Columns are matched by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities, with columns in the order of `classes_`.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If a column is absent, has a value of another type, or has almost only unknown levels.
        """
        frame = self._read_rows(X)
        return self.ensemble_.predict_proba(frame)

    def _encode_targets(self, y: Any) -> tuple[Any, int]:
        labels = _to_label_array(y)
        codes, distinct_labels = pd.factorize(labels)  # sorting a million strings takes seconds
        check_classification_targets(distinct_labels[:20] if labels.dtype == object else labels)
        self.classes_, class_indices = np.unique(distinct_labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y must have at least two classes; got one class, {labels[0]}")
        if len(self.classes_) > MAX_CLASSES:
            raise InputError(f"y has {len(self.classes_)} classes; the limit is {MAX_CLASSES}")
        return class_indices[codes], len(self.classes_)


def _to_label_array(y: Any) -> Any:
    """Return `y` as a flat array of its own type. Raise `ValueError` if it is invalid."""
    if isinstance(y, pd.Series | pd.DataFrame):
        y = y.to_numpy()  # scikit-learn would convert nullable integers and booleans to floats
    labels = column_or_1d(y, warn=True)
    if labels.dtype == object and (is_missing := pd.isna(labels)).any():
        raise InputError(f"y has no class in row {is_missing.argmax() + 1}; remove unlabeled rows")
    if labels.dtype == object:
        labels = pd.Series(labels).infer_objects().to_numpy()
    return check_array(labels, ensure_2d=False, dtype=None, input_name="y")
