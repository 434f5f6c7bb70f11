"""Models that are derived from a shared fit, and the times that are reported for them."""

from unittest.mock import Mock

import metaloom.api as ml
import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from metaloom.common.config.shared_work import find_shared_work
from metaloom.worker.evaluation import fitting
from metaloom.worker.pruning import PrunedTreeClassifier
from sklearn import ensemble, neighbors
from sklearn.base import clone
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from estimator_checks import make_discrete_data, make_fold

LIGHTGBM_PARAMETERS = {"verbose": -1, "n_jobs": 1, "colsample_bytree": 0.6}


def iter_fits(estimators, fold, *, use_fast_paths=True):
    """Yield each estimator's model, fit time and CPU adjustment, as in one job."""
    planned_work = [find_shared_work(ml.Algorithm.of(estimator)) for estimator in estimators]
    fitter = fitting.FoldFitter(planned_work, use_fast_paths=use_fast_paths)
    for estimator, work in zip(estimators, planned_work, strict=True):
        yield *fitter.fit_estimator(estimator, fold, work), fitter.pop_cpu_adjustment()


def assert_equal_to_separate_fits(estimators, fold, use_fast_paths):
    with threadpool_limits(1):
        fits = iter_fits(estimators, fold, use_fast_paths=use_fast_paths)
        for estimator, (model, _, _) in zip(estimators, fits, strict=True):
            expected = clone(estimator).fit(fold.x_train, fold.y_train)
            for method in {"predict", "predict_proba"} & set(dir(expected)):
                np.testing.assert_allclose(
                    getattr(model, method)(fold.x_test),
                    getattr(expected, method)(fold.x_test),
                    rtol=1e-14,
                )


@pytest.mark.parametrize("use_fast_paths", [False, True])
@pytest.mark.parametrize(
    ("estimator", "size_parameter", "expected_fit_count"),
    [
        (ensemble.RandomForestClassifier(), "n_estimators", 1),
        (ensemble.ExtraTreesRegressor(max_leaf_nodes=9), "n_estimators", 1),
        (ensemble.GradientBoostingClassifier(subsample=0.5), "n_estimators", 1),
        (ensemble.GradientBoostingRegressor(n_iter_no_change=1), "n_estimators", 3),
        (ensemble.HistGradientBoostingClassifier(max_features=0.5), "max_iter", 1),
        (ensemble.HistGradientBoostingRegressor(early_stopping=True), "max_iter", 3),
        (LGBMClassifier(**LIGHTGBM_PARAMETERS), "n_estimators", 1),
        (LGBMRegressor(subsample=0.5, subsample_freq=1, **LIGHTGBM_PARAMETERS), "n_estimators", 1),
        (LGBMRegressor(boosting_type="dart", **LIGHTGBM_PARAMETERS), "n_estimators", 3),
        (XGBClassifier(subsample=0.5, n_jobs=1), "n_estimators", 1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_fitter_with_several_sizes_matches_separate_fits(
    estimator, size_parameter, expected_fit_count, use_fast_paths, monkeypatch
):
    monkeypatch.setattr(fitting, "fit_estimator", Mock(wraps=fitting.fit_estimator))
    x, y = make_discrete_data(1)
    estimators = [
        clone(estimator).set_params(random_state=0, **{size_parameter: size}) for size in (9, 4, 1)
    ]
    assert_equal_to_separate_fits(estimators, make_fold(x, y // 2, x + 0.05), use_fast_paths)
    assert fitting.fit_estimator.call_count == expected_fit_count


@pytest.mark.parametrize("column_count", [3, 20])
@pytest.mark.parametrize("value_count", [2, 10**6], ids=["ties", "no_ties"])
@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("model", [neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor])
def test_fitter_with_neighbor_counts_matches_separate_fits(model, power, value_count, column_count):
    rng = np.random.default_rng(0)
    x, x_test = rng.integers(value_count, size=(2, 150, column_count)) / value_count
    estimators = [
        model(k, weights=weights, p=power)
        for k in (100, 9, 4, 1)
        for weights in ("uniform", "distance")
    ]
    fold = make_fold(x, rng.integers(3, size=150), x_test)
    assert_equal_to_separate_fits(estimators, fold, use_fast_paths=True)
    assert_equal_to_separate_fits(estimators[2:], fold, use_fast_paths=True)


def test_fitter_with_neighbor_counts_searches_once(monkeypatch):
    model_class, calls = neighbors.KNeighborsRegressor, []
    search = model_class.kneighbors
    monkeypatch.setattr(model_class, "kneighbors", lambda *a: calls.append(a[2:]) or search(*a))
    x = np.random.default_rng(0).random((100, 3))
    for model, _, _ in iter_fits([model_class(k) for k in (9, 4, 1)], make_fold(x, x[:, 0])):
        model.predict(x)
    assert calls == [(10,)]


def test_fitter_with_shared_fit_divides_cpu_time_by_size(monkeypatch):
    monkeypatch.setattr(fitting, "read_cpu_clock", Mock(side_effect=[0, 0, 12, 12, 20, 21]))
    estimators = [ensemble.RandomForestClassifier(size, random_state=0) for size in (3, 1)]
    fits = iter_fits(estimators, make_fold(*make_discrete_data(1)), use_fast_paths=False)
    assert [fit[1:] for fit in fits] == [(12, -3), (5, 3)]


def test_fitter_with_pruned_and_unpruned_tree_grows_it_once():
    pruned = PrunedTreeClassifier(random_state=0)
    reseeded = pruned.create_base_tree().set_params(random_state=1)
    estimators = [pruned, pruned.create_base_tree(), reseeded]
    first, *others = (fit[0] for fit in iter_fits(estimators, make_fold(*make_discrete_data(1))))
    assert [model is first.grown_ for model in others] == [True, False]


@pytest.mark.parametrize("use_fast_paths", [True, False])
def test_fit_estimator_with_fast_path_reports_no_fit_seconds(use_fast_paths):
    estimator = ensemble.RandomForestClassifier(3, random_state=0)
    fold = make_fold(*make_discrete_data(1))
    fitted = fitting.fit_estimator(estimator, fold, use_fast_paths=use_fast_paths)
    assert (fitted.fit_seconds is None) == use_fast_paths
