"""LightGBM on shared bins, compared with its scikit-learn estimators."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from metaloom.worker.evaluation.early_stopping import add_early_stopping, get_best_iteration
from metaloom.worker.evaluation.fitting import fit_estimator

from estimator_checks import make_discrete_data, make_fold

CONFIGURATIONS = [
    {},
    {"num_leaves": 4, "extra_trees": True, "colsample_bytree": 0.5},
    {"early_stopping_rounds": 2, "learning_rate": 0.5},
    {"early_stopping_rounds": 3, "reg_lambda": 2},
    {"min_child_samples": 150, "colsample_bytree": 0.5},
]


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("class_count", [0, 2, 3])
def test_fit_booster_with_shared_bins_matches_plain_fit(class_count, is_weighted):
    x, y = make_discrete_data(1)
    frame = pd.DataFrame(x, columns=list("abcd")).mask(x == 2 / 7).astype({"c": "category"})
    y = np.minimum(y, 2 * class_count - 2) if class_count else y + x[:, 2]
    fold = replace(make_fold(frame, y), train_weights=1 + x[:, 3] if is_weighted else None)
    estimator_class = LGBMClassifier if class_count else LGBMRegressor
    for parameters in CONFIGURATIONS:
        booster = estimator_class(n_estimators=20, verbose=-1, n_jobs=1, random_state=1)
        estimator = add_early_stopping(booster.set_params(**parameters), seed=1)
        fast, plain = (fit_estimator(estimator, fold, use_fast_paths=x) for x in (True, False))
        assert fast.fit_seconds is None
        assert get_best_iteration(fast.model) == get_best_iteration(plain.model)
        for method in ["predict", "predict_proba"] if class_count else ["predict"]:
            actual, expected = (getattr(fit.model, method)(frame) for fit in (fast, plain))
            np.testing.assert_array_equal(actual, expected)
    assert len(fold.binned_data) == 3
