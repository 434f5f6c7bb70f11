"""Choose a table's split from the read options, or else from its subjects and repeated rows."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from ..errors import InputError, format_exception
from ..text import format_count
from ..types import BoolArray, IntArray
from .column_roles import find_column_index, find_split_columns
from .dataset import Dataset, Problem
from .read_options import ReadOptions
from .repeated_rows import find_repeated_rows
from .split import Fold, Split, encode_target
from .subjects import encode_groups, find_subject
from .table import Column

MAX_PREDEFINED_FOLDS = 10_000
MAX_PREDEFINED_INDICES = 500_000_000
# Copies that link subjects are ignored if they would put more of the rows in one group.
MAX_MERGED_GROUP_SHARE = 0.1
_TRAINING_LEVELS = ("train", "training")
_SORTABLE_PERIOD = re.compile(r"\d{4}\D*\d*")


@dataclass
class Grouping:
    """The rows that belong together, and the columns that only serve to split rows.

    `groups` is None if all rows are independent. `subject` is the name of the column that gave
    them, if one did. `exclusion_reasons` maps the index of each column that must not be an
    attribute to the reason.
    """

    groups: IntArray | None = None
    subject: str | None = None
    exclusion_reasons: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def find_grouping(
    columns: Sequence[Column],
    target_index: int,
    exclusion_reasons: Mapping[int, str],
    options: ReadOptions,
) -> Grouping:
    """Group the rows by `options.group_column` or a detected subject, and by being copies.

    The target has no missing value, and is nominal in classification. `exclusion_reasons` has the
    indices of the columns that are already excluded. Raises `InputError` if `options` conflict.
    """
    split_columns = find_split_columns(columns, options)
    target = columns[target_index]
    _validate_split_options(options, split_columns, target_index)
    kept_indices = {find_column_index(list(columns), name, "--keep") for name in options.keep}
    grouping = Grouping()
    for option in ("group_column", "fold_column"):
        if option in split_columns and split_columns[option] not in kept_indices:
            grouping.exclusion_reasons[split_columns[option]] = f"the {option.replace('_', ' ')}"
    if options.random_split:
        return grouping

    def list_attribute_indices() -> list[int]:
        excluded_indices = {target_index, *exclusion_reasons, *grouping.exclusion_reasons}
        return [i for i in range(len(columns)) if i not in excluded_indices]

    candidates = set(range(len(columns))) - {target_index, *kept_indices, *split_columns.values()}
    if "group_column" in split_columns:
        column = columns[split_columns["group_column"]]
        grouping.groups, grouping.subject = encode_groups(column), column.name
    elif subject := find_subject(columns, target, list_attribute_indices(), sorted(candidates)):
        grouping.groups, grouping.subject = subject.groups, columns[subject.column_index].name
        reason = "the identifier of a subject (--keep makes it an attribute)"
        grouping.exclusion_reasons |= dict.fromkeys(subject.identifier_indices, reason)
    if grouping.groups is not None:
        count_text = format_count(int(grouping.groups.max()) + 1, "group")
        grouping.notes.append(f"rows with the same {grouping.subject!r} ({count_text})")
    if attributes := [columns[i] for i in list_attribute_indices()]:
        _add_copies(grouping, attributes, target)
    return grouping


def select_split(
    dataset: Dataset,
    columns: Sequence[Column],
    grouping: Grouping,
    options: ReadOptions,
    is_labeled: BoolArray,
) -> tuple[Split, list[str]]:
    """Return the split of `dataset`, and the notes that describe it to the user.

    `columns` are all columns of the table, in the dataset's rows. `is_labeled` marks those among
    the rows of the table. Raises `InputError` if no fold is usable.
    """
    named = {option: columns[i] for option, i in find_split_columns(columns, options).items()}
    time_column = named.get("time_column")
    times = None if time_column is None else _rank_times(time_column)
    repeated = " and ".join(grouping.notes)
    if options.splitter is not None:
        table_rows = np.where(is_labeled, np.cumsum(is_labeled) - 1, -1)
        problem = dataset.get_problem(dataset.target_index)
        split = _apply_splitter(options.splitter, problem, grouping.groups, times, table_rows)
        description = f"the split is predefined ({format_count(len(split.folds or ()), 'fold')})"
    elif "fold_column" in named:
        split = _read_fold_column(named["fold_column"])
        description = f"the folds are those of {named['fold_column'].name!r}"
    elif time_column is not None:
        split = Split(grouping.groups if "group_column" in named else None, times)
        description = f"each fold trains only on rows with an earlier {time_column.name!r}"
        if "group_column" in named:
            description += f", and not on a {grouping.subject!r} that it tests"
    elif grouping.groups is not None:
        split, description = Split(grouping.groups), f"{repeated} stay in one fold"
        if not named:
            description += " (--random-split separates them)"
    else:
        return Split(), []

    problem = dataset.get_problem(dataset.target_index)
    problem_split = split.take(problem.row_indices)
    if not problem_split.can_evaluate(problem.y):
        raise InputError(
            f"cannot cross-validate if {description}: a fold needs test rows, and training rows "
            "with at least two target values"
        )
    notes = [description]
    if time_column is not None and (missing_count := np.count_nonzero(~time_column.is_present)):
        notes.append(f"rows in no fold for having no {time_column.name!r}: {missing_count}")
    if split.folds and (skipped := len(split.folds) - problem_split.count_folds(problem.y, 2)):
        notes.append(f"folds skipped for having no test row or one target value: {skipped}")
    if grouping.groups is not None and split.groups is None:
        groups = grouping.groups[problem.row_indices]
        folds = problem_split.iter_folds(problem.y, 2)
        if any(np.isin(groups[test], groups[train]).any() for train, test in folds):
            notes.append(f"these folds separate {repeated}, so scores may be optimistic")
    return split, notes


def _format_flag(option: str) -> str:
    return f"--{option.replace('_', '-')}"


def _validate_split_options(
    options: ReadOptions, split_columns: Mapping[str, int], target_index: int
) -> None:
    for option, index in split_columns.items():
        if index == target_index:
            raise InputError(
                f"column {getattr(options, option)!r} is both the target and the "
                f"{_format_flag(option)}; choose another with --target"
            )
    given = [_format_flag(option) for option in split_columns]
    given += ["splitter"] * (options.splitter is not None)
    given += ["--random-split"] * options.random_split
    if len(given) > 1 and (options.random_split or "fold_column" in split_columns):
        raise InputError(f"{' and '.join(given)} cannot be combined")


def _add_copies(grouping: Grouping, attributes: Sequence[Column], target: Column) -> None:
    """Merge the groups of `grouping` that hold copies of one row."""
    copies = find_repeated_rows(attributes, target)
    if copies is None:
        return
    row_count, groups = len(copies), copies
    if grouping.groups is not None:
        edges = np.ones(row_count, bool), (grouping.groups, copies + row_count)
        graph = coo_array(edges, shape=(2 * row_count, 2 * row_count))
        components = connected_components(graph, directed=False)[1]
        groups = pd.factorize(components[grouping.groups])[0]
        max_size = max(int(np.bincount(grouping.groups).max()), MAX_MERGED_GROUP_SHARE * row_count)
        if groups.max() == grouping.groups.max() or np.bincount(groups).max() > max_size:
            return
    if Split(groups).can_evaluate(encode_target(target)):
        grouping.groups = groups
        count_text = format_count(row_count - int(copies.max()) - 1, "repeated row")
        grouping.notes.append(f"copies of a row ({count_text})")


def _rank_times(column: Column) -> IntArray:
    """Return the rank of each row's time, or -1 if it is missing."""
    # Periods such as 2024-Q1 are not dates, but sort as text if they have one format.
    formats = {re.sub(r"\d", "0", level) for level in column.levels or ()}
    if len(formats) > 1 or not all(map(_SORTABLE_PERIOD.fullmatch, formats)):
        raise InputError(
            f"--time-column {column.name!r} must hold dates or numbers; "
            f"got text such as {(column.levels or ('',))[0]!r}"
        )
    return np.asarray(pd.factorize(column.values, sort=True)[0])


def _read_fold_column(column: Column) -> Split:
    """Create one fold per value. As in `PredefinedSplit`, -1 and a missing value are never tested.

    If a value is "train", every fold trains on exactly those rows.
    """
    _validate_fold_size(column.distinct_count, column.distinct_count * len(column.values))
    if column.levels is None:
        labels = np.where(column.values == -1, np.nan, column.values)
        training_codes = []
    else:
        levels = [level.casefold() for level in column.levels]
        training_codes = [i for i, level in enumerate(levels) if level in _TRAINING_LEVELS]
        untested_codes = training_codes + [i for i, level in enumerate(levels) if level == "-1"]
        labels = np.where(np.isin(column.values, untested_codes), np.nan, column.values)
    folds = []
    for label in np.unique(labels[~np.isnan(labels)]):
        is_train = np.isin(column.values, training_codes) if training_codes else labels != label
        folds.append(Fold(np.flatnonzero(is_train), np.flatnonzero(labels == label)))
    return Split(folds=tuple(folds))


def _apply_splitter(
    splitter: Any,
    problem: Problem,
    groups: IntArray | None,
    times: IntArray | None,
    table_rows: IntArray,
) -> Split:
    """Store the folds of a scikit-learn splitter, or of a sequence of (train, test) indices.

    The splitter receives the rows of `problem`, sorted by `times` if there are any.
    """
    rows = problem.row_indices
    order = np.arange(len(rows))
    if times is not None:
        order = np.argsort(times[rows], kind="stable")[np.count_nonzero(times[rows] < 0) :]
    rows = rows[order]
    pairs, index_count = [], 0
    try:
        for train, test in _call_splitter(splitter, problem, order, groups):
            pairs.append((_to_indices(train), _to_indices(test)))
            index_count += len(train) + len(test)
            _validate_fold_size(len(pairs), index_count)
    except InputError:
        raise
    except Exception as error:  # the splitter is the user's code
        raise InputError(f"splitter failed: {format_exception(error)}") from error
    max_index = max((indices.max(initial=0) for pair in pairs for indices in pair), default=0)
    if max_index >= len(rows):
        # The indices count the table's rows, including those without a target value.
        if max_index >= len(table_rows) or times is not None:
            raise InputError(f"splitter gave the row index {max_index}; there are {len(rows)} rows")
        rows = table_rows
    folds: list[Fold] = []
    for train, test in pairs:
        if np.isin(test, train).any():
            raise InputError(f"splitter's fold {len(folds)} tests rows that it trains on")
        train_rows, test_rows = rows[train], np.unique(rows[test])
        folds.append(Fold(train_rows[train_rows >= 0], test_rows[test_rows >= 0]))
    return Split(folds=tuple(folds))


def _call_splitter(
    splitter: Any, problem: Problem, order: IntArray, groups: IntArray | None
) -> Any:
    if not hasattr(splitter, "split"):
        return splitter
    # Reading the table again, as a resume does, must give the same folds.
    splitter = deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        splitter.random_state = 0
    x, y = (data.iloc[order].reset_index(drop=True) for data in problem.to_pandas())
    if groups is None:
        return splitter.split(x, y)
    return splitter.split(x, y, groups[problem.row_indices[order]])


def _to_indices(rows: Any) -> IntArray:
    array = np.asarray(rows)
    if array.dtype == bool:
        return np.flatnonzero(array)
    if array.ndim != 1 or (len(array) and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise InputError(f"splitter must give arrays of row indices from 0; got {rows!r:.60}")
    return array.astype(np.intp)


def _validate_fold_size(fold_count: int, index_count: int) -> None:
    if fold_count > MAX_PREDEFINED_FOLDS or index_count > MAX_PREDEFINED_INDICES:
        raise InputError(
            f"too many predefined folds: the limits are {MAX_PREDEFINED_FOLDS:,} folds and "
            f"{MAX_PREDEFINED_INDICES:,} row indices in all; for groups, use --group-column"
        )
