"""Misspelt parameters of estimators that accept any keyword."""

import metaloom.api as ml
import pytest
from lightgbm import LGBMClassifier
from metaloom.common.config.portfolio import load_portfolio
from metaloom.worker.plugins.validation import validate_portfolio
from msgspec.structs import replace
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier


@pytest.mark.parametrize(
    "estimator",
    [
        LGBMClassifier(lerning_rate=0.1, verbose=-1),
        make_pipeline(LGBMClassifier(lerning_rate=0.1)),
        XGBClassifier(lerning_rate=0.1, verbosity=0, early_stopping_rounds=3),
    ],
)
def test_validate_portfolio_misspelt_keyword_raises_with_suggestion(estimator):
    with pytest.raises(ml.InputError, match="'lerning_rate'; did you mean 'learning_rate'"):
        validate_portfolio(load_portfolio([estimator]))


def test_validate_portfolio_library_keywords_and_aliases_are_accepted():
    estimators = [LGBMClassifier(max_bin=63, eta=0.1, extra_trees=True), XGBClassifier(eta=0.1)]
    assert validate_portfolio(load_portfolio(estimators)).task == "classification"


@pytest.mark.parametrize("name", ["wide", "wide-regression"])
def test_validate_portfolio_wide_configurations_are_valid(name):
    portfolio = replace(load_portfolio(name), name="copy")  # a built-in one is not checked
    assert validate_portfolio(portfolio) == portfolio
