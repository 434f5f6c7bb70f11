"""A scikit-learn meta-estimator that applies the tuned decision rule to a classifier."""

import logging
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, column_or_1d, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..common.decision_rules import (
    DEFAULT_EXPONENTS,
    TunedRule,
    create_default_rules,
    fit_tuned_rules,
    to_logits,
)
from ..common.types import FloatArray, IntArray
from ..worker.evaluation.prediction import predict_class_scores

logger = logging.getLogger(__name__)

DEFAULT_FOLD_COUNT = 5


class TunedRuleClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Predict the classes that suit balanced accuracy or macro F1, not the most probable ones.

    This is the rule by which campaigns rank with `decision_rule="tuned"`. It is fitted on
    out-of-fold scores of `estimator`, which is then fitted on all rows. As in scikit-learn's
    `TunedThresholdClassifierCV`, only `predict` applies the rule.

    Parameters
    ----------
    estimator : classifier
        The classifier or pipeline. If it has neither `predict_proba` nor `decision_function`, its
        predictions are unchanged.
    metric : {"balanced_accuracy", "macro_f1"}, default "balanced_accuracy"
        The metric for which classes are chosen.
    cv : int, splitter or iterable of (train, test) indices, default 5
        How the out-of-fold scores are obtained. An integer is the largest number of shuffled,
        stratified folds; they keep each group together if `fit` receives `groups`. The test sets
        of a splitter need not partition the rows.
    random_state : int, RandomState or None, default 0
        The seed of the shuffle, if `cv` is an integer.

    Attributes
    ----------
    estimator_ : classifier
        A clone of `estimator`, fitted on all rows.
    rule_ : TunedRule
        The `exponent`, and the `offsets` that are subtracted from the classes' log probabilities or
        decision values. An exponent of 0 leaves the estimator's predictions unchanged.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        Number of columns seen in `fit`, if `estimator_` defines it.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names seen in `fit`, if `estimator_` defines them.
    """

    def __init__(
        self,
        estimator: Any,
        *,
        metric: str = "balanced_accuracy",
        cv: Any = DEFAULT_FOLD_COUNT,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.cv = cv
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags, estimator_tags = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags = estimator_tags.input_tags
        if estimator_tags.classifier_tags:
            tags.classifier_tags.multi_class = estimator_tags.classifier_tags.multi_class
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None, folds: Any = None) -> Self:
        """Fit the estimator on all rows, and the rule on out-of-fold scores.

        A fold that the estimator rejects is left out. If none remains, the rule has the metric's
        default exponent.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Training attributes, in any form that `estimator` accepts.
        y : array-like of shape (n_samples,)
            Class labels.
        groups : array-like of shape (n_samples,), optional
            The subject of each row, which is passed to `cv`.
        folds : list of (train, test) indices, optional
            Folds of these rows, such as those of `load_folds`. They replace `cv`.

        Returns
        -------
        TunedRuleClassifier
            This estimator, fitted.

        Raises
        ------
        ValueError
            If `metric` or `cv` is invalid, or `estimator` rejects the data.
        """
        if self.metric not in DEFAULT_EXPONENTS:
            raise ValueError(f"metric must be in {list(DEFAULT_EXPONENTS)}; got {self.metric!r}")
        if isinstance(self.cv, Integral) and int(self.cv) < 2:
            raise ValueError(f"cv must be at least 2; got {self.cv}")
        X, y, groups = indexable(X, column_or_1d(y, warn=True), groups)
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = np.asarray(self.estimator_.classes_)
        for name in ("n_features_in_", "feature_names_in_"):
            if hasattr(self.estimator_, name):
                setattr(self, name, getattr(self.estimator_, name))
        self.rule_ = self._fit_rule(X, y, groups, self.cv if folds is None else folds)
        return self

    def predict(self, X: Any) -> Any:
        """Predict each row's class by the tuned rule.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Attributes, with the same columns as in `fit`.

        Returns
        -------
        ndarray of shape (n_samples,)
            Elements of `classes_`.
        """
        check_is_fitted(self)
        predicted = self.estimator_.predict(X)
        if not self.rule_.exponent:
            return predicted
        logits = self._predict_logits(self.estimator_, X)
        return self.classes_[self.rule_.choose_classes(logits, self._encode_labels(predicted))]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Return the estimator's probabilities for the rows of `X`, without the rule."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Return the estimator's decision values for the rows of `X`, without the rule."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X)

    def _fit_rule(self, X: Any, y: Any, groups: Any, cv: Any) -> TunedRule:
        is_probability = hasattr(self.estimator_, "predict_proba")
        has_scores = is_probability or hasattr(self.estimator_, "decision_function")
        if not has_scores or len(self.classes_) < 2:
            return TunedRule(0, np.zeros(len(self.classes_)))
        class_codes, fold_results = self._encode_labels(y), []
        for train_rows, test_rows in self._split_rows(X, class_codes, groups, cv):
            try:
                fold_results.append((test_rows, *self._predict_fold(X, y, train_rows, test_rows)))
            except ValueError as error:
                logger.debug("the tuned rule omits a fold that the estimator rejects: %s", error)
        if not fold_results:
            logits = self._predict_logits(self.estimator_, X)
            return create_default_rules(logits, is_probability=is_probability)[self.metric]
        rows, logits, predicted = map(np.concatenate, zip(*fold_results, strict=True))
        rows, entries = np.unique(rows, return_index=True)
        return fit_tuned_rules(
            logits[entries], predicted[entries], class_codes[rows], is_probability=is_probability
        )[self.metric]

    def _split_rows(
        self, X: Any, class_codes: IntArray, groups: Any, cv: Any
    ) -> list[tuple[IntArray, IntArray]]:
        if isinstance(cv, Integral):
            fold_count = min(int(cv), int(np.bincount(class_codes).max()))
            if groups is not None:
                fold_count = min(fold_count, len(np.unique(groups)))
            if fold_count < 2:
                return []
            splitter_class = StratifiedKFold if groups is None else StratifiedGroupKFold
            splitter = splitter_class(fold_count, shuffle=True, random_state=self.random_state)
        else:
            splitter = check_cv(cv, class_codes, classifier=True)
        with warnings.catch_warnings(action="ignore"):  # a class may have fewer rows than folds
            splits = splitter.split(X, class_codes, groups)
            return [(train, test) for train, test in splits if len(train) and len(test)]

    def _predict_fold(
        self, X: Any, y: Any, train_rows: IntArray, test_rows: IntArray
    ) -> tuple[FloatArray, IntArray]:
        """Fit a clone on `train_rows`, and return its logits and class indices on `test_rows`."""
        x_train, x_test = _safe_indexing(X, train_rows), _safe_indexing(X, test_rows)
        if get_tags(self.estimator).input_tags.pairwise:
            x_train, x_test = (_safe_indexing(x, train_rows, axis=1) for x in (x_train, x_test))
        with warnings.catch_warnings(action="ignore"):  # the fit on all rows has shown them
            model = clone(self.estimator).fit(x_train, y[train_rows])
        return self._predict_logits(model, x_test), self._encode_labels(model.predict(x_test))

    def _predict_logits(self, model: Any, X: Any) -> FloatArray:
        """Return a column for each of `classes_`, with -inf for those that `model` lacks."""
        scores = np.asarray(predict_class_scores(model, X))
        logits = np.full((len(scores), len(self.classes_)), -np.inf)
        is_probability = hasattr(model, "predict_proba")
        columns = self._encode_labels(model.classes_)
        logits[:, columns] = to_logits(scores, is_probability=is_probability)
        return logits

    def _encode_labels(self, labels: Any) -> IntArray:
        order = np.argsort(self.classes_)
        return np.asarray(order[np.searchsorted(self.classes_, np.ravel(labels), sorter=order)])
