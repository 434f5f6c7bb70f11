"""Folds under each kind of split."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from metaloom.common.data.split import (
    MAX_GREEDY_GROUPS,
    MIN_SAMPLED_CLASS_ROWS,
    Fold,
    Split,
    sample_rows,
)
from sklearn.model_selection import TimeSeriesSplit

ROWS = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 2)), min_size=2, max_size=60)
quick = settings(max_examples=60, derandomize=True, deadline=None)


def to_lists(folds):
    return [[rows.tolist() for rows in fold] for fold in folds]


@quick
@given(ROWS, st.integers(2, 10))
def test_group_folds_test_each_row_once_per_repeat_and_keep_groups_whole(rows, fold_count):
    groups, y = np.array(rows).T
    split = Split(groups)
    folds = list(split.iter_folds(y, fold_count, 2))
    assert len(folds) == split.count_folds(y, fold_count, 2)
    assert (np.bincount(np.concatenate([test for _, test in folds])) == 2).all()
    for train, test in folds:
        assert len(test)
        assert not set(groups[train]) & set(groups[test])
        if split.can_evaluate(y):
            assert len(set(y[train])) > 1


@quick
@given(ROWS, st.integers(2, 10))
def test_time_folds_with_ties_and_missing_times_train_only_on_the_past(rows, fold_count):
    times, y = np.array(rows).T
    times -= 1
    for train, test in Split(times=times).iter_folds(y, fold_count):
        assert 0 <= times[train].min() <= times[train].max() < times[test].min()


def test_time_folds_with_distinct_times_equal_time_series_split():
    folds = Split(times=np.arange(103)).iter_folds(np.arange(103) % 2, 5, repeat_count=3)
    assert to_lists(folds) == to_lists(TimeSeriesSplit(5).split(np.arange(103)))


def test_group_folds_with_many_groups_spread_a_rare_class():
    groups = np.arange(8 * MAX_GREEDY_GROUPS) // 2
    y = (groups % 20 == 0).astype(np.intp)
    tests = [test for _, test in Split(groups).iter_folds(y, 10, 2)]
    assert np.ptp([y[test].sum() for test in tests]) <= 4
    assert np.ptp([len(test) for test in tests]) <= 8
    assert not any(np.array_equal(tests[0], test) for test in tests[1:])


def test_take_predefined_folds_renumbers_rows_in_order():
    split = Split(folds=(Fold(np.array([4, 0, 5, 1]), np.array([2, 3])),))
    assert to_lists(split.take(np.array([0, 3, 4])).folds) == [[[2, 0], [1]]]


@given(st.lists(st.integers(0, 3), min_size=1, max_size=200), st.integers(1, 100))
def test_sample_rows_keeps_order_and_every_class_and_is_nested(classes, max_count):
    y, rows = np.array(classes), np.arange(len(classes))[::-1]
    small, large = (sample_rows(y, rows, count) for count in (max_count, 2 * max_count))
    assert set(y[small]) == set(classes)
    assert min(len(y), max_count) - 2 <= len(small) <= max_count + 4 * MIN_SAMPLED_CLASS_ROWS
    assert (np.diff(small) < 0).all()
    assert set(small) <= set(large)
