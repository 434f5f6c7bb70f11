"""`TunedRuleClassifier`: scikit-learn's contract, its gain, and its inner splits."""

import numpy as np
import pandas as pd
import pytest
from metaloom.advisor.tuned_classifier import TunedRuleClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GroupKFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator


@pytest.mark.filterwarnings("ignore")
def test_tuned_classifier_estimator_checks_pass():
    check_estimator(TunedRuleClassifier(GaussianNB()))


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3), ShuffleSplit(3, random_state=0)])
@pytest.mark.parametrize("estimator", [LogisticRegression(), SVC()])
def test_tuned_classifier_imbalanced_data_gains_on_unseen_rows(estimator, cv):
    x, codes = make_classification(3000, 6, weights=[0.92], class_sep=0.5, random_state=1)
    x, y = pd.DataFrame(x, columns=list("abcdef")), np.array(["well", "ill"])[codes]
    model = TunedRuleClassifier(estimator, cv=cv).fit(x[:1000], y[:1000])
    tuned, plain = (
        balanced_accuracy_score(y[1000:], fitted.predict(x[1000:]))
        for fitted in (model, model.estimator_)
    )
    assert tuned > plain + 0.05
    assert hasattr(model, "predict_proba") == hasattr(estimator, "predict_proba")


class GroupCheckingClassifier(GaussianNB):
    """Fails if a fold's model scores a group, which is the first column, that it was fitted on."""

    def fit(self, x, y):
        self.groups_ = set(x[:, 0])
        return super().fit(x, y)

    def predict_proba(self, x):
        assert self.groups_.isdisjoint(x[:, 0])
        return super().predict_proba(x)


@pytest.mark.parametrize("cv", [5, GroupKFold(2)])
def test_tuned_classifier_groups_stay_in_one_inner_fold(cv):
    rng = np.random.default_rng(0)
    groups, y = np.arange(60) % 3, rng.integers(2, size=60)
    x = np.column_stack([groups, rng.normal(size=60)])
    model = TunedRuleClassifier(GroupCheckingClassifier(), cv=cv)
    model.fit(x, y, groups=groups)
    with pytest.raises(AssertionError):
        model.set_params(cv=5).fit(x, y)


def test_tuned_classifier_every_fold_rejected_uses_default_exponent():
    x, y = np.arange(5.0)[:, None], np.array([0, 0, 0, 1, 2])
    model = TunedRuleClassifier(KNeighborsClassifier(5)).fit(x, y)
    assert model.rule_.exponent == 1
    assert set(model.predict(x)) <= {0, 1, 2}


class LabelOnlyClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, x):
        return np.full(len(x), self.classes_[-1])


def test_tuned_classifier_estimator_without_scores_is_unchanged():
    x, y = np.zeros((20, 1)), np.arange(20) % 2
    assert (TunedRuleClassifier(LabelOnlyClassifier()).fit(x, y).predict(x) == 1).all()


@pytest.mark.parametrize("parameters", [{"metric": "auc"}, {"cv": 1}])
def test_tuned_classifier_invalid_parameter_raises(parameters):
    with pytest.raises(ValueError, match=f"{next(iter(parameters))} must be"):
        TunedRuleClassifier(GaussianNB(), **parameters).fit([[0], [1]], [0, 1])
