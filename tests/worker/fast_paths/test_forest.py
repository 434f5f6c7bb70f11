"""The forest fast paths, compared with scikit-learn's plain fit."""

import numpy as np
import pytest
from metaloom.worker.fast_paths import forest
from metaloom.worker.fast_paths.compatibility import SelfCheckError
from sklearn import ensemble
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

from estimator_checks import assert_fast_path_matches_plain_fit, make_discrete_data

FORESTS = [
    ensemble.RandomForestClassifier(12, random_state=3),
    ensemble.ExtraTreesClassifier(12, random_state=4, max_features=0.5),
    ensemble.RandomForestRegressor(12, random_state=5),
    ensemble.ExtraTreesRegressor(12, random_state=6, bootstrap=True),
    ensemble.RandomForestClassifier(12, random_state=7, criterion="entropy", min_samples_leaf=4),
    ensemble.ExtraTreesRegressor(12, random_state=8, max_depth=4, min_samples_split=0.1),
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", FORESTS, ids=repr)
def test_fit_forest_with_supported_parameters_matches_plain_fit(estimator, seed):
    assert_fast_path_matches_plain_fit(estimator, *make_discrete_data(seed))


def test_fit_forest_with_different_tree_seeds_fails_self_check(monkeypatch):
    monkeypatch.setattr(forest, "_MAX_SEED", 1000)
    with pytest.raises(SelfCheckError, match="first tree differs"):
        forest.fit_forest(FORESTS[0], *make_discrete_data(1))


@pytest.mark.parametrize("tree_class", [ExtraTreeClassifier, ExtraTreeRegressor])
@pytest.mark.parametrize("is_compatible", [True, False])
def test_fit_trees_with_or_without_builder_matches_plain_loop(
    tree_class, is_compatible, monkeypatch, caplog
):
    if not is_compatible:
        monkeypatch.setattr(forest, "_MAX_DEPTH", 1)
    x, y = make_discrete_data(1)
    actual_trees = forest.fit_trees(tree_class, x.astype(np.float32), y // 2, 4, seed=7)
    rng = np.random.RandomState(7)
    expected_trees = [tree_class(random_state=rng).fit(x, y // 2).tree_ for _ in range(4)]
    for actual, expected in zip(actual_trees, expected_trees, strict=True):
        np.testing.assert_array_equal(actual.threshold, expected.threshold)
    assert caplog.text.count("fast path 'landmarker trees'") == (0 if is_compatible else 1)
