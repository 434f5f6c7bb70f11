"""Determine each column's name, type and role (target, attribute or ignored).

These decisions use all rows, including those without a target value.
"""

import difflib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from .column_filters import get_identifier_reason
from .read_options import SPLIT_COLUMN_OPTIONS, ReadOptions
from .table import Column, Table, map_columns

TARGET_NAMES = ("class", "target", "label")


class ColumnRoles(NamedTuple):
    """A table's columns, with the target and the ignored columns identified by index."""

    columns: list[Column]
    target_index: int
    target_reason: str
    exclusion_reasons: dict[int, str]


def assign_roles(table: Table, options: ReadOptions) -> ColumnRoles:
    """Make the column names unique, apply `options`, and choose the target and ignored columns.

    Raises `InputError` if `table` has no rows or only one column, or if `options` do not fit it.
    """
    if not table.columns or not len(table.columns[0].values):
        raise InputError("the table has no data rows")
    if len(table.columns) == 1:
        raise InputError(
            "the table has only one column; separate values with commas, semicolons, tabs or |"
        )
    columns = apply_type_options(table.columns, options)
    target_index, target_reason = _choose_target(columns, table.declared_target, options)
    exclusion_reasons = {
        i: "declared so by the file"
        for i, column in enumerate(columns)
        if column.name in table.declared_ignored and i != target_index
    }
    exclusion_reasons |= find_ignored_columns(columns, target_index, options)
    return ColumnRoles(columns, target_index, target_reason, exclusion_reasons)


def apply_type_options(columns: list[Column], options: ReadOptions) -> list[Column]:
    """Make the names of `columns` unique, and apply `options.nominal` and `options.numeric`."""
    names = make_names_unique([column.name for column in columns])
    columns = [
        column if column.name == name else replace(column, name=name)
        for column, name in zip(columns, names, strict=True)
    ]
    # Fill the `distinct_count` caches now, in parallel for long columns.
    map_columns(lambda column: column.distinct_count, columns, row_count=len(columns[0].values))
    # A checkbox may be saved as one number and blanks, which imputation would make constant.
    columns = [
        column.to_nominal()
        if column.distinct_count == 1 and not column.is_present.all()
        else column
        for column in columns
    ]
    for name in options.nominal:
        index = find_column_index(columns, name, "--nominal")
        columns[index] = columns[index].to_nominal()
    for name in options.numeric:
        index = find_column_index(columns, name, "--numeric")
        columns[index] = _convert_to_numeric(columns[index])
    return columns


def find_column_index(columns: list[Column], name: str, option: str) -> int:
    """Return the index of the column `name`, or else of its only case-insensitive match.

    Raises `InputError` that lists similar names and cites `option`, the setting that gave `name`.
    """
    names = [column.name for column in columns]
    if name in names:
        return names.index(name)
    folded_name = name.strip().casefold()
    matches = [i for i, candidate in enumerate(names) if candidate.casefold() == folded_name]
    if len(matches) == 1:
        return matches[0]
    suggestions = ", ".join(map(repr, difflib.get_close_matches(name, names, n=5, cutoff=0)))
    raise InputError(f"no column {name!r} for {option}; the closest names are {suggestions}")


def find_split_columns(columns: Sequence[Column], options: ReadOptions) -> dict[str, int]:
    """Map each of `group_column`, `time_column` and `fold_column` that is set to its index."""
    return {
        option: find_column_index(list(columns), name, f"--{option.replace('_', '-')}")
        for option in SPLIT_COLUMN_OPTIONS
        if (name := getattr(options, option)) is not None
    }


def _convert_to_numeric(column: Column) -> Column:
    if column.levels is None:
        return column
    numbers = pd.to_numeric(np.array(column.levels, object), errors="coerce").astype(np.float64)
    values = np.append(numbers, np.nan)[column.codes]
    invalid_rows = np.flatnonzero(np.isnan(values) & column.is_present)
    if len(invalid_rows):
        row_index = invalid_rows[0]
        level = column.levels[column.codes[row_index]]
        raise InputError(
            f"column {column.name!r} is declared numeric, but data row {row_index + 1} has "
            f"{level!r}; correct it, or pass --missing {level!r}"
        )
    return Column.from_numbers(column.name, values)


def make_names_unique(names: list[str]) -> list[str]:
    """Name unnamed columns `unnamed_N`, and append `_2`, `_3` and so on to repeated names."""
    original_names = set(names)
    unique_names: dict[str, None] = {}
    for column_number, original_name in enumerate(names, start=1):
        name = stem = original_name or f"unnamed_{column_number}"
        suffix = 1
        while name in unique_names or (name != original_name and name in original_names):
            suffix += 1
            name = f"{stem}_{suffix}"
        unique_names[name] = None
    return list(unique_names)


def _choose_target(
    columns: list[Column], declared_target: str | None, options: ReadOptions
) -> tuple[int, str]:
    """Return the target's index and the reason for choosing it."""
    if options.target is not None:
        return find_column_index(columns, options.target, "the target"), "as asked"
    if declared_target:
        return find_column_index(columns, declared_target, "@output"), "declared by the file"
    ignored_indices = {find_column_index(columns, name, "--ignore") for name in options.ignore}
    ignored_indices.update(find_split_columns(columns, options).values())
    # Spreadsheets often save empty, unnamed columns after the last real one.
    candidate_indices = [
        i
        for i, column in enumerate(columns)
        if i not in ignored_indices
        and not column.unreadable_reason
        and (column.distinct_count or not column.name.startswith("unnamed_"))
    ]
    if not candidate_indices:
        raise InputError("every column is empty or ignored")
    name_matches = [i for i in candidate_indices if columns[i].name.lower() in TARGET_NAMES]
    if len(name_matches) == 1:
        return name_matches[0], "by its name"
    return candidate_indices[-1], "the last column"


def find_ignored_columns(
    columns: list[Column], target_index: int | None, options: ReadOptions
) -> dict[int, str]:
    """Map the index of each identifier, and of each column in `options.ignore`, to the reason."""
    kept_indices = {target_index}
    kept_indices |= {find_column_index(columns, name, "--keep") for name in options.keep}
    kept_indices |= {find_column_index(columns, name, "--numeric") for name in options.numeric}
    reasons = {
        i: reason
        for i, column in enumerate(columns)
        if i not in kept_indices
        and (reason := get_identifier_reason(column, is_first_column=i == 0))
    }
    for name in options.ignore:
        reasons[find_column_index(columns, name, "--ignore")] = "ignored as asked"
    if target_index is not None and target_index in reasons:
        raise InputError(f"column {columns[target_index].name!r} is both the target and ignored")
    return reasons
