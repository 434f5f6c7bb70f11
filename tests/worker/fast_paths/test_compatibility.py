"""The fallback from a fast path, and its warning."""

import logging
from unittest.mock import Mock

import numpy as np
import pytest
import sklearn
from metaloom.common.messaging.results import RunResult
from metaloom.common.messaging.status import RunStatus
from metaloom.worker.evaluation.fitting import fit_estimator
from metaloom.worker.evaluation.scoring import score_classifier
from metaloom.worker.evaluation.splits import PreparedFold
from metaloom.worker.fast_paths import boosting, compatibility, forest, mlp
from metaloom.worker.fast_paths.compatibility import call_with_fallback
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from estimator_checks import make_discrete_data

ESTIMATORS = {
    "boosting": HistGradientBoostingClassifier(max_iter=3),
    "forest": RandomForestClassifier(3, random_state=0),
    "mlp": MLPClassifier(random_state=0, tol=1),
}


def evaluate_estimator(estimator, *, use_fast_paths=True, target_scale=1):
    """Return the confusion matrix and the AUC of `estimator` on its training data."""
    x, y = make_discrete_data(1)
    y = y // 2 * target_scale
    fold = PreparedFold(x, y, x, y, class_count=3, target_mean=0, test_rows=range(len(y)))
    model, _ = fit_estimator(estimator, fold, use_fast_paths=use_fast_paths)
    run = RunResult("", 0, "algorithm", 1, RunStatus.OK)
    score_classifier(run, model, fold)
    return run.score_statistics, run.auc


def get_warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fast_path_with_installed_sklearn_logs_no_warning(name, caplog):
    evaluate_estimator(ESTIMATORS[name])
    assert get_warnings(caplog) == []


@pytest.mark.parametrize(
    ("name", "module", "attribute", "replacement", "cause"),
    [
        ("boosting", boosting, "clone", Mock(side_effect=TypeError("max_bins")), "TypeError"),
        ("forest", forest, "_MAX_SEED", 1000, "SelfCheckError: tree_.feature"),
        ("mlp", mlp, "_BATCH_SIZE", 100, "SelfCheckError: loss_curve_"),
        ("mlp", mlp, "_AdamOptimizer", Mock(return_value=object()), "AttributeError"),
    ],
)
def test_fast_path_with_incompatible_sklearn_falls_back_and_warns_once(
    name, module, attribute, replacement, cause, monkeypatch, caplog
):
    expected = evaluate_estimator(ESTIMATORS[name], use_fast_paths=False)
    monkeypatch.setattr(module, attribute, replacement)
    assert [evaluate_estimator(ESTIMATORS[name]) for _ in range(2)] == [expected] * 2
    [warning] = get_warnings(caplog)
    assert f"fast path {name!r} is incompatible with scikit-learn {sklearn.__version__}" in warning
    assert cause in warning


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["boosting", "forest", "mlp"])
def test_fast_path_with_invalid_data_raises_without_warning(name, caplog):
    with pytest.raises(ValueError, match="NaN"):
        evaluate_estimator(ESTIMATORS[name], target_scale=np.nan)
    assert get_warnings(caplog) == []


def test_call_with_fallback_after_invalid_data_still_warns_of_incompatibility(caplog):
    fast_path = Mock(side_effect=ValueError("from the fast path"))
    with pytest.raises(ValueError, match="from the fallback"):
        call_with_fallback("forest", fast_path, Mock(side_effect=ValueError("from the fallback")))
    assert get_warnings(caplog) == []
    assert call_with_fallback("forest", fast_path, lambda: "model") == "model"
    assert len(get_warnings(caplog)) == 1


def test_call_with_fallback_for_two_fast_paths_warns_for_each(caplog):
    for name in ("forest", "mlp", "forest", "mlp"):
        call_with_fallback(name, Mock(side_effect=ImportError("removed")), lambda: "model")
    assert [warning.split()[2] for warning in get_warnings(caplog)] == ["'forest'", "'mlp'"]


def test_call_with_fallback_for_inapplicable_fast_path_logs_no_warning(caplog):
    assert call_with_fallback("forest", lambda: None, lambda: "scores") == "scores"
    assert get_warnings(caplog) == []


def test_call_with_fallback_on_memory_error_does_not_fall_back():
    fallback = Mock()
    with pytest.raises(MemoryError):
        call_with_fallback("forest", Mock(side_effect=MemoryError), fallback)
    fallback.assert_not_called()


def test_tested_sklearn_series_matches_installed_version():
    """Update the constant once the other tests here pass with a new scikit-learn series."""
    assert sklearn.__version__.startswith(f"{compatibility.TESTED_SKLEARN_SERIES}.")
