"""Pooling of fold results into scores."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.messaging.status import RunStatus
from metaloom.scheduler.metadata.aggregation import (
    FoldResult,
    pool_problem_results,
    score_first_folds,
)
from sklearn.metrics import confusion_matrix, f1_score

CLASSES = [0, 1, 2]
FOLDS = st.lists(
    st.lists(st.tuples(st.sampled_from(CLASSES), st.sampled_from(CLASSES)), min_size=1),
    min_size=1,
    max_size=4,
)


def create_result(**fields):
    return FoldResult(RunStatus.OK, 1.0, score_statistics=[[3, 1], [1, 3]])._replace(**fields)


@given(FOLDS)
def test_score_first_folds_equals_score_of_concatenated_predictions(folds):
    results = [
        create_result(score_statistics=confusion_matrix(*np.transpose(pairs), labels=CLASSES))
        for pairs in folds
    ]
    fold_counts = range(1, len(folds) + 1)
    expected = [f1_score(*np.concatenate(folds[:n]).T, average="macro") for n in fold_counts]
    scores = score_first_folds(results, ["macro_f1"], fold_counts)
    assert scores["macro_f1"] == pytest.approx(expected)


def test_score_first_folds_with_narrow_dtype_does_not_overflow():
    results = [create_result(score_statistics=np.array([[200, 50], [0, 0]], np.uint8))] * 3
    assert score_first_folds(results, ["accuracy"], [3])["accuracy"].tolist() == [0.8]


def test_score_first_folds_averages_custom_metric_where_defined():
    results = [create_result(custom_metrics=values) for values in ({}, {"m": 1}, {}, {"m": 2})]
    scores = score_first_folds(results, ["m"], [1, 2, 3, 4])["m"]
    np.testing.assert_array_equal(scores, [math.nan, 1, 1, 1.5])


def test_pool_problem_results_with_failed_fold_has_no_score():
    folds = {1: FoldResult(RunStatus.TIMEOUT, 5), 0: create_result(), 2: FoldResult("skipped")}
    pooled = pool_problem_results({0: folds}, "classification")[0]
    assert (pooled.status, pooled.fold_count, pooled.cpu_seconds) == ("timeout", 1, 6)
    assert not pooled.scores


def test_pool_problem_results_omits_algorithm_with_fewer_folds():
    results = {0: {0: create_result()}, 1: {0: create_result(), 1: create_result()}}
    pooled = pool_problem_results(results, "classification")
    assert {index: score.scores["accuracy"] for index, score in pooled.items()} == {1: 0.75}
