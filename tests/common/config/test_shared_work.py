"""Which algorithms share a fit."""

import metaloom.api as ml
from metaloom.common.config.shared_work import group_by_shared_work
from metaloom.worker.pruning import PrunedTreeClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier


def group_estimators(**estimators):
    return group_by_shared_work({name: ml.Algorithm.of(item) for name, item in estimators.items()})


def test_group_by_shared_work_with_equal_base_trees_returns_one_group():
    assert group_estimators(
        pruned=PrunedTreeClassifier(confidence=0.01),
        shallow=DecisionTreeClassifier(criterion="entropy", min_samples_leaf=30),
        cart=PrunedTreeClassifier(complexity=0.1),
        unpruned=PrunedTreeClassifier().create_base_tree(),
    ) == [["pruned", "cart", "unpruned"], ["shallow"]]


def test_group_by_shared_work_with_forest_sizes_puts_largest_first():
    assert group_estimators(
        small=RandomForestClassifier(10),
        default=RandomForestClassifier(),
        reseeded=RandomForestClassifier(50, random_state=1),
        large=RandomForestClassifier(200),
    ) == [["large", "default", "small"], ["reseeded"]]
