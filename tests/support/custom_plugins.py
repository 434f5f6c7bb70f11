"""A user's module with a custom estimator, custom metrics and custom meta-features."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import hinge_loss, make_scorer

hinge_scorer = make_scorer(hinge_loss, response_method="decision_function", greater_is_better=False)


class ColumnMajorityClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the majority class of each level of `column`. It requires a DataFrame."""

    def __init__(self, column="soil"):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        codes = X[self.column].cat.codes.to_numpy()
        self.class_by_code_ = {code: np.bincount(y[codes == code]).argmax() for code in set(codes)}
        return self

    def predict(self, X):
        return np.array([self.class_by_code_.get(code, 0) for code in X[self.column].cat.codes])


def compute_min_recall(y_true, y_pred):
    return min(np.mean(y_pred[y_true == label] == label) for label in set(y_true))


def compute_sizes(X, y):
    return {"cell_count": X.size, "majority_count": y.value_counts().iloc[0]}


def raise_key_error(X, y):
    raise KeyError("missing key")
