"""Compare a stored dataset with a table, where the two may have been read by different rules.

Releases differ in what they take for a number, a missing value or a spelling variant, and in the
columns that they exclude. These functions accept such differences, and no others.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import Struct

from ...common.data.builder import LoadedDataset
from ...common.data.dataset import Dataset
from ...common.data.raw_table import RawColumn, RawTable
from ...common.data.read_options import ReadOptions, has_split_option
from ...common.data.table import Column
from ...common.errors import InputError
from ...common.formats.type_inference import infer_table
from ...common.types import BoolArray, FloatArray

# Normalized labels that one release may read as a missing value, and another as a level.
_MISSING_MARKER = re.compile(
    r"n\.?/?a|#n/a|<na>|\\n|nan|<?null>?|none|nil|missing|unknown|[+-]?inf(inity)?|[-–—.]*|#.*[!?]"
)
_IGNORED_AS_ASKED = "ignored as asked"
_REASONS_THAT_KEEP_OVERRIDES = ("an identifier", "a copy of the target")


class StoredColumn(Struct):
    """The fields of a `ColumnSummary` that every release stores."""

    name: str
    kind: str
    missing: int
    reason: str | None = None


class StoredInspection(Struct):
    """The fields of an `Inspection` that every release stores."""

    rows: int
    target: str
    columns: list[StoredColumn]
    datasetoids: list[str]
    rows_without_target: int
    split: str = "random"

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def has_same_options(stored: StoredInspection, loaded: LoadedDataset, options: ReadOptions) -> bool:
    """Return whether `options` agree with an inspection that was stored without its options."""
    inspection = loaded.inspection
    if stored.target != inspection.target or (
        has_split_option(options) and not options.random_split
    ):
        return False
    if stored.column_names != [column.name for column in inspection.columns]:
        return False
    kept, ignored = _fold_names(options.keep), _fold_names(options.ignore)
    nominal, numeric = _fold_names(options.nominal), _fold_names(options.numeric)
    for old, new in zip(stored.columns, inspection.columns, strict=True):
        name, old_reason, new_reason = old.name.casefold(), old.reason or "", new.reason or ""
        # An ignored column may have another reason now. OpenML's names have become declarations.
        is_still_ignored = name in ignored or new_reason.startswith("declared")
        if (
            (old_reason == _IGNORED_AS_ASKED and not is_still_ignored)
            or (old_reason != _IGNORED_AS_ASKED and new_reason == _IGNORED_AS_ASKED)
            or (old_reason.startswith(_REASONS_THAT_KEEP_OVERRIDES) and name in kept)
            or (new_reason.startswith(_REASONS_THAT_KEEP_OVERRIDES) and not old_reason)
            or (old.kind == "numeric" and name in nominal)
            or (old.kind == "nominal" and name in numeric and old.name != stored.target)
        ):
            return False
    return True


def has_same_cells(
    stored: Dataset, inspection: StoredInspection, loaded: LoadedDataset, options: ReadOptions
) -> bool:
    """Return whether every cell of `stored` is in the table of `loaded`, in the same position.

    Of a column that `stored` excludes, only the number of missing values is known.
    """
    columns = {column.name: column for column in loaded.columns}
    target = columns[inspection.target]
    is_labeled = target.is_present
    if is_labeled.sum() != inspection.rows:
        is_labeled = is_labeled & ~_find_missing_markers(target, options, stored.columns[-1].levels)
    if is_labeled.sum() != inspection.rows:
        return False
    for summary in inspection.columns:
        if summary.reason not in (None, _IGNORED_AS_ASKED):
            column = columns[summary.name].take(is_labeled)
            missing_count = np.count_nonzero(~column.is_present)
            marker_count = np.count_nonzero(_find_missing_markers(column, options))
            if not missing_count <= summary.missing <= missing_count + marker_count:
                return False
    return all(
        old.name in columns
        and _is_same_column(
            old, columns[old.name].take(is_labeled), options, is_target=old is stored.columns[-1]
        )
        for old in stored.columns
    )


def share_most_rows(first: Dataset, second: Dataset) -> bool:
    """Return whether most rows of one dataset occur in the other, in their common columns."""
    second_columns = {(column.name, column.levels is None): column for column in second.columns}
    pairs = [
        (column, second_columns[key])
        for column in first.columns
        if (key := (column.name, column.levels is None)) in second_columns
    ]
    if not pairs:
        return False
    first_rows, second_rows = map(_hash_rows, zip(*pairs, strict=True))
    return bool(
        first_rows.isin(second_rows).mean() > 0.5 or second_rows.isin(first_rows).mean() > 0.5
    )


def _hash_rows(columns: Iterable[Column]) -> pd.Series:
    cells = (column.values if column.levels is None else _to_labels(column) for column in columns)
    return pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(cells))), index=False)


def _fold_names(names: Iterable[str]) -> set[str]:
    return {name.strip().casefold() for name in names}


def _is_same_column(old: Column, new: Column, options: ReadOptions, *, is_target: bool) -> bool:
    is_same = ~old.is_present & (~new.is_present | _find_missing_markers(new, options))
    if old.levels is not None and new.levels is not None:
        is_same |= old.is_present & (_to_labels(old) == _to_labels(new))
    elif old.levels is not None and not is_target:
        # Text that is now read as quantities. Plain numbers were nominal only by an option.
        is_plain = not np.isnan(_to_numbers(old)[old.is_present]).any()
        return not is_plain and _is_read_as(old, new, options)
    is_same |= np.isclose(_to_numbers(old), _to_numbers(new), rtol=1e-14, atol=0)
    return bool(is_same.all()) or (is_target and _is_read_as(old, new, options))


def _is_read_as(old: Column, new: Column, options: ReadOptions) -> bool:
    """Return whether today's type inference turns the levels of `old` into the numbers of `new`."""
    if old.levels is None or new.levels is not None:
        return False
    cells = pa.array(old.levels, pa.string()).take(pa.array(old.codes, mask=~old.is_present))
    for decimal_mark in ("point", "comma"):
        raw_table = RawTable([RawColumn(old.name, cells)], decimal_mark=decimal_mark)
        with suppress(InputError):
            [column] = infer_table(raw_table, options).columns
            if column.levels is None and np.array_equal(column.values, new.values, equal_nan=True):
                return True
    return False


def _normalize_label(label: str) -> str:
    return unicodedata.normalize("NFKC", label).strip().casefold().removesuffix(".")


def _to_labels(column: Column) -> np.ndarray:
    """Return each row's normalized level, or None."""
    labels = np.array([*map(_normalize_label, column.levels or ()), None], object)
    return np.asarray(labels[column.codes])


def _to_numbers(column: Column) -> FloatArray:
    """Return each row's number, or NaN if its level is not a plain number."""
    if column.levels is None:
        return column.values
    levels = np.array([level.replace(",", ".") for level in column.levels], object)
    numbers = np.append(pd.to_numeric(levels, errors="coerce").astype(float), np.nan)
    return np.asarray(numbers[column.codes])


def _find_missing_markers(
    column: Column, options: ReadOptions, known_levels: Iterable[str] | None = None
) -> BoolArray:
    """Return a mask of the rows whose level may have been read as a missing value."""
    if column.levels is None or options.na_is_level:
        return np.zeros(len(column.values), bool)
    known = set(known_levels or ())
    is_marker = [
        level not in known and bool(_MISSING_MARKER.fullmatch(_normalize_label(level)))
        for level in column.levels
    ]
    return np.array([*is_marker, False])[column.codes]
