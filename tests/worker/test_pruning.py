"""Pessimistic and cost-complexity pruning."""

import numpy as np
import pytest
from metaloom.worker.pruning import PrunedTreeClassifier, compute_pessimistic_errors, prune_tree


def test_pessimistic_errors_without_errors_equal_closed_form_limit():
    row_counts = np.array([6.0, 9.0, 1.0])
    leaf_errors = compute_pessimistic_errors(row_counts, np.zeros(3), 0.25)
    np.testing.assert_allclose(leaf_errors, row_counts * (1 - 0.25 ** (1 / row_counts)))
    assert compute_pessimistic_errors(np.array([16.0]), np.array([1.0]), 0.25) < leaf_errors.sum()


def test_prune_tree_with_nested_subtrees_compares_node_with_pruned_subtree():
    children = [1, 2, -1, -1, -1], [4, 3, -1, -1, -1]
    assert prune_tree(*children, np.array([4.5, 3, 2, 2, 1])).tolist() == [0, 1, 1, 1, 4]
    assert prune_tree(*children, np.array([4.0, 3, 2, 2, 1])).tolist() == [0] * 5


def test_pruned_tree_with_label_noise_outperforms_unpruned_tree():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=(4000, 12)).astype(float)
    y = (x[:, 0] == 1) ^ (rng.random(4000) < 0.15)
    model = PrunedTreeClassifier(random_state=0).fit(x[:1000], y[:1000])
    assert model.score(x[1000:], y[1000:]) > model.grown_.score(x[1000:], y[1000:]) + 0.03


@pytest.mark.parametrize(("complexity", "leaf_count"), [(0, 3), (0.19, 3), (0.21, 2), (0.81, 1)])
def test_pruned_tree_with_complexity_keeps_splits_that_remove_more_errors(complexity, leaf_count):
    # The root has 20 errors. The first split removes 16 of them, and the second removes 4.
    x = np.repeat([0, 1, 2], [30, 16, 4])[:, None]
    model = PrunedTreeClassifier(complexity=complexity).fit(x, x.ravel())
    assert len(set(model.predict(x))) == leaf_count


@pytest.mark.parametrize(("name", "value"), [("confidence", 1), ("complexity", -0.1)])
def test_pruned_tree_with_parameter_out_of_range_raises(name, value):
    with pytest.raises(ValueError, match=f"{name} must be .*; got {value}"):
        PrunedTreeClassifier(**{name: value}).fit([[0], [1]], [0, 1])
