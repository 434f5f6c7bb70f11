"""The validation of a portfolio before any job is sent."""

import subprocess
import sys

import metaloom.api as ml
import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from synthetic_data import TREE, make_plants


def make_local_class_instance():
    class LocalClassifier(SVC):
        pass

    return LocalClassifier()


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (make_pipeline(FunctionTransformer(lambda x: x), SVC()), "cannot import <lambda>"),
        (make_local_class_instance(), "move it to the top level of a module"),
        (SVC(random_state=np.random.RandomState()), "cannot rebuild a numpy.random.RandomState"),
        (make_pipeline(SVC(kernel="rfb")), "'kernel' parameter of SVC must be"),
        (ml.Algorithm("sklearn.svm.SVC", {"c": 1}), "unexpected keyword argument 'c'"),
        (SVC, "is a class; pass an instance"),
        (Ridge(), "Ridge is for regression, but the portfolio is for classification"),
    ],
)
def test_collect_with_invalid_algorithm_raises_before_creating_campaign(
    campaign, algorithm, message
):
    portfolio = {"tree": TREE, "invalid": algorithm}
    with pytest.raises(ml.InputError, match=f"algorithm 'invalid'.*{message}"):
        ml.collect(make_plants(), campaign=campaign, portfolio=portfolio)
    assert not campaign.exists()


def test_validate_portfolio_with_builtin_portfolio_does_not_import_sklearn():
    script = (
        "import sys\n"
        "from metaloom.common.config.portfolio import load_portfolio\n"
        "from metaloom.worker.plugins.validation import validate_portfolio\n"
        "validate_portfolio(load_portfolio('default'))\n"
        "print('sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
