"""Assign a problem's rows to folds, and cache preprocessed folds for all runs in a process."""

from collections.abc import Callable, MutableMapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from ...common.config.portfolio import Preprocessing
from ...common.config.settings import EvaluationProtocol
from ...common.data.dataset import Dataset, Problem
from ...common.data.split import Fold, Split, sample_rows
from ...common.types import FloatArray, IntArray
from .frames import adapt_inputs
from .preprocessing import build_estimator_inputs

FOLD_CACHE_BYTES = 256 * 2**20
# A bin takes an eighth of a number, so these take at most as much memory as their fold.
MAX_BINNED_VARIANTS = 8


@dataclass(frozen=True)
class PreparedFold:
    """The preprocessed training and test data of one fold."""

    x_train: Any
    y_train: Any
    x_test: Any
    y_test: Any
    class_count: int  # 0 in regression
    target_mean: float  # over all rows of the problem
    # The problem's row index of each row of `x_test`, ascending.
    test_rows: IntArray = field(default_factory=lambda: np.empty(0, np.intp))
    train_split: Split = field(default_factory=Split)  # the groups and times of the training rows
    train_weights: FloatArray | None = None
    # LightGBM's datasets, by binning parameters. With None, its own estimators are fitted.
    binned_data: MutableMapping[Any, Any] | None = None


def assign_folds(problem: Problem, protocol: EvaluationProtocol) -> IntArray:
    """Return the index of the fold that tests each row, with shape (repeat count, row count).

    Fold indices continue across repeats: with 10 folds, the second repeat has 10 to 19. A new
    repeat starts with each fold that tests a row again. A row that a repeat does not test has -1.
    """
    repeats: list[IntArray] = []
    for fold_index, (_, test_rows) in enumerate(problem.iter_folds(protocol)):
        if not repeats or (repeats[-1][test_rows] >= 0).any():
            repeats.append(np.full(len(problem.y), -1))
        repeats[-1][test_rows] = fold_index
    return np.array(repeats)


def prepare_fold(
    dataset: Dataset,
    target_index: int,
    protocol: EvaluationProtocol,
    preprocessing: Preprocessing,
    fold_index: int,
    max_train_rows: int | None = None,
) -> PreparedFold:
    """Return a fold's cached data. Pass it through `adapt_fold` for each estimator."""
    return _build_cached_fold(
        dataset, target_index, protocol, preprocessing, fold_index, max_train_rows
    )


def clear_fold_cache() -> None:
    """Release the cached folds and the datasets that they refer to."""
    _build_cached_fold.cache_clear()
    _split_problem.cache_clear()


def adapt_fold(estimator: Any, fold: PreparedFold) -> PreparedFold:
    """Return `fold` as `estimator` expects it, and such that it cannot modify the original.

    Matrices are read-only already. A DataFrame is copied, which pandas defers until a write.
    """
    if not isinstance(fold.x_train, pd.DataFrame):
        return fold
    x_train, x_test = adapt_inputs(estimator, fold.x_train.copy(False), fold.x_test.copy(False))
    return replace(fold, x_train=x_train, y_train=fold.y_train.copy(), x_test=x_test)


def _make_cache_key(dataset: Dataset, *arguments: object) -> tuple[object, ...]:
    return dataset.hash, *arguments


@cached(LRUCache(4), key=_make_cache_key)
def _split_problem(
    dataset: Dataset, target_index: int, protocol: EvaluationProtocol
) -> tuple[list[int], IntArray, Any, Callable[[int], Fold]]:
    """Return the attribute indices, row indices, target values, and a function that gets a fold."""
    problem = dataset.get_problem(target_index)
    get_fold: Callable[[int], Fold]
    if problem.split.kind in ("random", "group"):
        # The folds of many repeats are too large to cache, so they are derived from assignments.
        get_fold = partial(_get_assigned_fold, assign_folds(problem, protocol))
    else:
        get_fold = list(problem.iter_folds(protocol)).__getitem__
    return problem.attribute_indices, problem.row_indices, problem.y, get_fold


def _get_assigned_fold(assignments: IntArray, fold_index: int) -> Fold:
    is_test = (assignments == fold_index).any(axis=0)
    return Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def _build_fold(
    dataset: Dataset,
    target_index: int,
    protocol: EvaluationProtocol,
    preprocessing: Preprocessing,
    fold_index: int,
    max_train_rows: int | None,
) -> PreparedFold:
    attribute_indices, row_indices, y, get_fold = _split_problem(dataset, target_index, protocol)
    train_rows, test_rows = get_fold(fold_index)
    train_rows = sample_rows(y, train_rows, max_train_rows)
    columns = [dataset.columns[i] for i in attribute_indices]
    x_train, x_test = build_estimator_inputs(
        columns,
        [row_indices[train_rows], row_indices[test_rows]],
        protocol.max_levels,
        preprocessing,
    )
    arrays = x_train, y[train_rows], x_test, y[test_rows]
    if preprocessing != "none":
        for array in arrays:
            array.flags.writeable = False  # other algorithms receive the same arrays
    class_count = 0 if dataset.columns[target_index].levels is None else int(y.max()) + 1
    train_split = Split(dataset.split.groups, dataset.split.times).take(row_indices[train_rows])
    return PreparedFold(
        *arrays,
        class_count,
        float(y.mean()),
        test_rows,
        train_split,
        None if dataset.weights is None else dataset.weights[row_indices[train_rows]],
        binned_data=LRUCache(MAX_BINNED_VARIANTS),
    )


def _count_fold_bytes(fold: PreparedFold) -> int:
    return 8 * int(fold.x_train.size + fold.x_test.size)


_build_cached_fold = cached(
    LRUCache(FOLD_CACHE_BYTES, getsizeof=_count_fold_bytes), key=_make_cache_key
)(_build_fold)
