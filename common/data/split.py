"""`Split`: how a dataset's rows are divided into folds, and the generation of those folds."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, starmap
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from ..types import IntArray
from .inspection import SplitKind
from .table import Column

# Only the largest groups are assigned one at a time. Smaller ones barely affect the balance.
MAX_GREEDY_GROUPS = 1000
MIN_SAMPLED_CLASS_ROWS = 5


class Fold(NamedTuple):
    """The row indices of one fold. Estimators receive the training rows in this order."""

    train_rows: IntArray
    test_rows: IntArray


@dataclass(frozen=True, eq=False)
class Split:
    """The constraints on a dataset's folds. With none, rows are split at random.

    Attributes
    ----------
    groups : ndarray of int, optional
        Each row's group. No group has rows in both the training and the test set of a fold.
    times : ndarray of int, optional
        The rank of each row's time, or -1 if it has none. Training rows precede test rows.
    folds : tuple of Fold, optional
        The folds themselves. They exclude `groups` and `times`.
    """

    groups: IntArray | None = None
    times: IntArray | None = None
    folds: tuple[Fold, ...] | None = field(default=None, repr=False)

    @property
    def kind(self) -> SplitKind:
        if self.folds is not None:
            return "predefined"
        if self.times is not None:
            return "time"
        return "random" if self.groups is None else "group"

    def to_arrays(self) -> dict[str, list[IntArray]]:
        """Map each attribute that is set to its arrays. Training and test rows alternate."""
        if self.folds is not None:
            return {"folds": [rows for fold in self.folds for rows in fold]}
        arrays = {"groups": self.groups, "times": self.times}
        return {name: [array] for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Sequence[IntArray]]) -> Split:
        """Invert `to_arrays`."""
        if "folds" in arrays:
            return cls(folds=tuple(starmap(Fold, batched(arrays["folds"], 2, strict=True))))
        groups, times = (
            arrays[name][0] if name in arrays else None for name in ("groups", "times")
        )
        return cls(groups, times)

    def take(self, row_indices: IntArray) -> Split:
        """Restrict the split to the ascending `row_indices`, which are renumbered from 0."""
        if self.folds is None:
            arrays = self.to_arrays().items()
            return Split.from_arrays({name: [array[row_indices]] for name, [array] in arrays})
        # The last entry stands for every row after the selected ones.
        new_indices = np.full(row_indices.max(initial=-1) + 2, -1)
        new_indices[row_indices] = np.arange(len(row_indices))

        def renumber_rows(rows: IntArray) -> IntArray:
            renumbered = new_indices.take(rows, mode="clip")
            return np.asarray(renumbered[renumbered >= 0])

        return Split(folds=tuple(Fold(*map(renumber_rows, fold)) for fold in self.folds))

    def iter_folds(
        self, y: Any, fold_count: int, repeat_count: int = 1, seed: int = 0
    ) -> Iterator[Fold]:
        """Yield the folds of the rows whose targets are `y`.

        Integer `y` are class indices, by which folds are stratified; floats are a quantity. There
        are fewer than `fold_count` folds if there are too few groups or times. Only random and
        group folds are repeated. Time and predefined folds are skipped if they have no test row,
        or if their training rows have a single target value.
        """
        if self.folds is not None:
            yield from _skip_unusable_folds(iter(self.folds), y)
        elif self.times is not None:
            yield from _skip_unusable_folds(
                _iter_time_folds(self.times, self.groups, fold_count), y
            )
        elif self.groups is not None:
            rng = np.random.default_rng(seed)
            for _ in range(repeat_count):
                assignments = _assign_groups(self.groups, y, fold_count, rng)
                for fold_index in range(assignments.max() + 1):
                    is_test = assignments == fold_index
                    yield Fold(np.flatnonzero(~is_test), np.flatnonzero(is_test))
        else:
            yield from _iter_random_folds(y, fold_count, repeat_count, seed)

    def count_folds(self, y: Any, fold_count: int, repeat_count: int = 1) -> int:
        """Return the number of folds that `iter_folds` yields."""
        if self.kind in ("time", "predefined"):
            return sum(1 for _ in self.iter_folds(y, fold_count))
        if self.groups is not None:
            fold_count = min(fold_count, int(np.count_nonzero(np.bincount(self.groups))))
        return fold_count * repeat_count

    def can_evaluate(self, y: Any) -> bool:
        """Return whether there are folds whose training rows have more than one target value."""
        if self.kind == "random":
            return True
        if self.kind != "group":
            return any(True for _ in self.iter_folds(y, 2))
        groups = np.asarray(self.groups)
        if not _has_classes(y):
            return bool(np.ptp(groups))
        group_of_class = np.zeros(y.max() + 1, np.intp)
        group_of_class[y] = groups
        classes_in_several_groups = np.bincount(y[groups != group_of_class[y]])
        return bool(np.count_nonzero(classes_in_several_groups) >= 2)


def encode_target(target: Column) -> Any:
    """Return the class indices of a nominal `target`, or the values of a numeric one."""
    return target.values if target.levels is None else target.codes


def sample_rows(y: Any, rows: IntArray, max_count: int | None) -> IntArray:
    """Return about `max_count` of `rows`, in their order. `y` is indexed by row.

    Classes keep their proportions, but at least `MIN_SAMPLED_CLASS_ROWS` rows. A smaller sample is
    part of a larger one.
    """
    if max_count is None or len(rows) <= max_count:
        return rows
    classes = y[rows] if _has_classes(y) else np.zeros(len(rows), np.intp)
    class_counts = np.bincount(classes)
    order = np.random.default_rng(0).permutation(len(rows))
    order = order[np.argsort(classes[order].astype(np.int16), kind="stable")]
    ranks = np.arange(len(rows)) - np.repeat(class_counts.cumsum() - class_counts, class_counts)
    limits = np.maximum(np.rint(class_counts * (max_count / len(rows))), MIN_SAMPLED_CLASS_ROWS)
    return np.asarray(rows[np.sort(order[ranks < np.repeat(limits, class_counts)])])


def _has_classes(y: Any) -> bool:
    return bool(np.issubdtype(y.dtype, np.integer))


def _skip_unusable_folds(folds: Iterator[Fold], y: Any) -> Iterator[Fold]:
    for fold in folds:
        if len(fold.test_rows) and len(fold.train_rows) and np.ptp(y[fold.train_rows]):
            yield fold


def _iter_random_folds(y: Any, fold_count: int, repeat_count: int, seed: int) -> Iterator[Fold]:
    splitter_class = RepeatedStratifiedKFold if _has_classes(y) else RepeatedKFold
    splitter = splitter_class(n_splits=fold_count, n_repeats=repeat_count, random_state=seed)
    folds = splitter.split(y, y)
    for _ in range(fold_count * repeat_count):
        with warnings.catch_warnings(action="ignore"):  # a class may have fewer rows than folds
            fold = Fold(*next(folds))
        yield fold


def _iter_time_folds(times: IntArray, groups: IntArray | None, fold_count: int) -> Iterator[Fold]:
    """Yield the folds of `TimeSeriesSplit`, with each boundary moved to the start of its time.

    With `groups`, a fold does not train on the groups that it tests.
    """
    rows = np.argsort(times, kind="stable")[np.count_nonzero(times < 0) :]
    sorted_times = times[rows]
    fold_count = min(fold_count, len(rows) - 1)
    if fold_count < 1:
        return
    starts = len(rows) - len(rows) // (fold_count + 1) * np.arange(fold_count, 0, -1)
    starts = np.unique(np.searchsorted(sorted_times, sorted_times[starts]))
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        train_rows, test_rows = rows[:start], np.sort(rows[start:stop])
        if groups is not None:
            train_rows = train_rows[~np.isin(groups[train_rows], groups[test_rows])]
        yield Fold(train_rows, test_rows)


def _assign_groups(groups: IntArray, y: Any, fold_count: int, rng: np.random.Generator) -> IntArray:
    """Return each row's fold, so that groups are whole and each class is spread evenly.

    `StratifiedGroupKFold` has the same aim, but takes minutes for the million groups of a large
    table with a few copies, and can leave a fold empty.
    """
    classes = y if _has_classes(y) else np.zeros(len(y), np.intp)
    _, first_rows, groups, sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    fold_count = min(fold_count, len(sizes))
    class_sizes = np.bincount(classes)
    # Groups with a large share of a class come first. The noise gives each repeat other folds.
    weights = np.bincount(groups, 1 / class_sizes[classes]) * rng.uniform(0.5, 1, len(sizes))
    order = np.argsort(-weights, kind="stable")
    large_groups, small_groups = order[:MAX_GREEDY_GROUPS], order[MAX_GREEDY_GROUPS:]
    fold_by_group = np.empty(len(sizes), np.intp)
    small_groups = small_groups[np.argsort(classes[first_rows[small_groups]], kind="stable")]
    fold_by_group[small_groups] = np.arange(len(small_groups)) % fold_count

    group_ranks = np.argsort(order)[groups]
    is_large = group_ranks < len(large_groups)
    class_shares = np.zeros((len(large_groups), len(class_sizes)))
    np.add.at(class_shares, (group_ranks[is_large], classes[is_large]), 1)
    class_shares /= np.maximum(class_sizes, 1)
    fold_shares, fold_sizes = np.zeros((fold_count, len(class_sizes))), np.zeros(fold_count)
    for group, shares in zip(large_groups, class_shares, strict=True):
        # This minimizes the sum of the squared shares. A tie goes to the smallest fold, so none
        # stays empty. Rounding makes ties independent of the platform's order of summation.
        fold_index = np.lexsort((fold_sizes, (fold_shares @ shares).round(14)))[0]
        fold_by_group[group] = fold_index
        fold_shares[fold_index] += shares
        fold_sizes[fold_index] += sizes[group]
    return np.asarray(fold_by_group[groups])
