"""Grid expansion, and the grouping of decision trees by their base algorithm."""

import metaloom.api as ml
import pytest
from metaloom.common.config.portfolio import load_portfolio
from sklearn.svm import SVC


def test_load_portfolio_with_grid_returns_algorithm_per_combination(tmp_path):
    path = tmp_path / "portfolio.toml"
    path.write_text(
        '[algorithms.svm]\nestimator = "sklearn.svm.SVC"\ngrid = { C = [2, 3], degree = [4] }'
    )
    assert load_portfolio(path).algorithms == {
        "svm[C=2,degree=4]": ml.Algorithm.of(SVC(C=2, degree=4)),
        "svm[C=3,degree=4]": ml.Algorithm.of(SVC(C=3, degree=4)),
    }


def test_load_portfolio_with_unknown_name_lists_builtin_portfolios():
    with pytest.raises(ml.InputError, match=r"defualt: no such file.*default, pruning, regression"):
        load_portfolio("defualt")
