"""Convert a table to a dataset, and record every decision in an `Inspection`."""

import hashlib
import logging
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..config.settings import Task
from ..errors import InputError
from .column_filters import get_exclusion_reason
from .column_roles import assign_roles, find_column_index
from .dataset import MIN_CLASS_ROWS, Dataset
from .inspection import Inspection, summarize_columns
from .read_options import ReadOptions
from .split_selection import find_grouping, select_split
from .table import Column, Table
from .target_copies import find_possible_copies, find_target_copies

logger = logging.getLogger(__name__)

MAX_CLASSES = 500
# A numeric target with more distinct values than these implies regression.
MAX_INTEGER_CLASSES = 30
MAX_FRACTIONAL_CLASSES = 10
MIN_REGRESSION_ROWS = 6


@dataclass
class LoadedDataset:
    """A dataset and its inspection. `columns` is the source table: every column and every row."""

    dataset: Dataset
    inspection: Inspection
    columns: list[Column]

    @property
    def fingerprint(self) -> str:
        """A hash of the cells that is independent of row order, column order and the target."""
        return _compute_fingerprint(self.columns)


def build_dataset(table: Table, options: ReadOptions) -> LoadedDataset:
    """Choose the target and the task, drop unlabeled rows and excluded columns, and split.

    Raises `InputError` if the target is unsuitable for the task, if no attribute remains, or if the
    rows cannot be split as `options` request.
    """
    columns, target_index, target_reason, exclusion_reasons = assign_roles(table, options)
    source_columns = columns.copy()
    is_labeled = columns[target_index].is_present
    if not is_labeled.all():
        columns = [column.take(is_labeled) for column in columns]

    target = columns[target_index]
    task: Task = options.task or (
        "regression" if _is_regression_target(target) else "classification"
    )
    if task == "regression":
        _validate_regression_target(target)
    else:
        target = columns[target_index] = target.to_nominal()
        _validate_classification_target(target)

    for i, reason in _find_unusable_columns(columns, target, options).items():
        exclusion_reasons.setdefault(i, reason)
    grouping = find_grouping(columns, target_index, exclusion_reasons, options)
    exclusion_reasons |= grouping.exclusion_reasons
    attributes = [
        column
        for i, column in enumerate(columns)
        if i != target_index and i not in exclusion_reasons
    ]
    if not attributes:
        details = [f"{columns[i].name!r} is {reason}" for i, reason in exclusion_reasons.items()]
        raise InputError(
            f"no column remains to predict the target {target.name!r}: {'; '.join(details[:5])}"
        )

    dataset = Dataset([*attributes, target])
    split, split_notes = select_split(dataset, columns, grouping, options, is_labeled)
    dataset = replace(dataset, split=split)
    datasetoid_reasons = {
        attributes[i].name: reason for i, reason in dataset.check_datasetoid_targets().items()
    }
    if options.time_column is not None:
        time_name = columns[find_column_index(columns, options.time_column, "--time-column")].name
        if time_name in datasetoid_reasons:
            datasetoid_reasons[time_name] = "the time column"
    class_counts = (
        dict(zip(target.levels, target.level_counts.tolist(), strict=True)) if target.levels else {}
    )
    inspection = Inspection(
        rows=len(target.values),
        target=target.name,
        target_reason=target_reason,
        task=task,
        classes=class_counts,
        columns=summarize_columns(columns, exclusion_reasons),
        datasetoids=[name for name, reason in datasetoid_reasons.items() if reason is None],
        no_datasetoid={name: reason for name, reason in datasetoid_reasons.items() if reason},
        rows_without_target=int((~is_labeled).sum()),
        classes_set_aside=[name for name, count in class_counts.items() if count < MIN_CLASS_ROWS],
        notes=list(table.notes),
        split=split.kind,
        subject=grouping.subject,
    )
    inspection.notes += _describe_excluded_rows(inspection) + split_notes
    inspection.notes += [
        f"{attributes[i].name!r} matches the target, but that may be chance; if it is a copy, "
        "pass --ignore"
        for i in find_possible_copies(target, attributes)[:3]
        if attributes[i].name not in options.keep
    ]
    logger.debug(
        "target %r, task %s: %d rows, %d attributes, %d ignored columns",
        target.name,
        task,
        inspection.rows,
        len(attributes),
        len(exclusion_reasons),
    )
    return LoadedDataset(dataset, inspection, source_columns)


def _find_unusable_columns(
    columns: list[Column], target: Column, options: ReadOptions
) -> dict[int, str]:
    """Map the index of each target copy, empty column and constant column to the reason."""
    kept_indices = {find_column_index(columns, name, "--keep") for name in options.keep}
    copy_indices = set(find_target_copies(target, columns)) - kept_indices
    reasons = dict.fromkeys(copy_indices, f"a copy of the target {target.name!r} (--keep keeps it)")
    for i, column in enumerate(columns):
        if reason := get_exclusion_reason(column):
            reasons[i] = reason
    return reasons


def _is_regression_target(target: Column) -> bool:
    """Treat numbers as classes only if there are few distinct values, with several rows each."""
    if target.levels is not None or target.distinct_count <= 2:
        return False
    is_integer = bool(np.all(target.values == np.round(target.values)))
    max_class_count = MAX_INTEGER_CLASSES if is_integer else MAX_FRACTIONAL_CLASSES
    return target.distinct_count > min(max_class_count, len(target.values) / 2)


def _validate_regression_target(target: Column) -> None:
    subject, row_count = f"the target {target.name!r}", len(target.values)
    if target.levels is not None or target.distinct_count <= 2:
        raise InputError(
            f"{subject} holds classes, not a quantity, but the task is regression; "
            "choose another with --target"
        )
    if row_count < MIN_REGRESSION_ROWS:
        raise InputError(
            f"too few rows for {subject}: got {row_count}, "
            f"but regression requires at least {MIN_REGRESSION_ROWS}"
        )


def _validate_classification_target(target: Column) -> None:
    subject, row_count = f"the target {target.name!r}", len(target.values)
    levels = target.levels or ()
    if row_count == 1:
        raise InputError(f"too few rows for {subject}: got 1")
    if not levels:
        raise InputError(f"{subject} has no values; choose another with --target")
    if len(levels) == 1:
        raise InputError(
            f"{subject} has only one value, {levels[0]!r}; classification requires at least 2"
        )
    is_usable_class = target.level_counts >= MIN_CLASS_ROWS
    class_count = is_usable_class.sum()
    if class_count < 2 or target.level_counts[is_usable_class].sum() * 2 < row_count:
        raise InputError(
            f"too few rows for {subject}: of its {len(levels)} values in {row_count} rows, "
            f"{class_count} occur more than once; choose another with --target, or add rows"
        )
    if class_count > MAX_CLASSES:
        raise InputError(f"{subject} has {class_count} classes; the limit is {MAX_CLASSES}")


def _describe_excluded_rows(inspection: Inspection) -> list[str]:
    notes = []
    if inspection.rows_without_target:
        notes.append(f"rows left out for having no target value: {inspection.rows_without_target}")
    if rare_classes := inspection.classes_set_aside:
        notes.append(f"classes set aside for having one row: {', '.join(map(repr, rare_classes))}")
    return notes


def _compute_fingerprint(columns: list[Column]) -> str:
    """Sum the cell hashes in each row, then hash the sorted sums, so that no order matters."""
    row_hashes = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        if column.levels is None:
            cell_hashes = pd.util.hash_array(column.values)
        else:
            # The cell `1` must hash equally whether the format declares it a level or a number.
            levels = np.array([level.casefold() for level in column.levels], object)
            numbers = pd.to_numeric(levels, errors="coerce").astype(np.float64)
            level_hashes = pd.util.hash_array(levels if np.isnan(numbers).any() else numbers)
            cell_hashes = np.append(level_hashes, np.uint64(0))[column.codes]
        row_hashes += np.where(column.is_present, cell_hashes, np.uint64(0))
    return hashlib.sha256(np.sort(row_hashes).astype("<u8").data).hexdigest()
