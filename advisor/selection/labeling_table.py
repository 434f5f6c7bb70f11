"""A table to be labeled: the columns shown to the annotator and those that the models use."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ...common.data.builder import MAX_CLASSES
from ...common.data.column_filters import get_exclusion_reason
from ...common.data.column_roles import assign_roles, find_split_columns
from ...common.data.inspection import describe_columns
from ...common.data.raw_table import RawColumn
from ...common.data.read_options import ReadOptions
from ...common.data.sources import Source
from ...common.data.table import Column
from ...common.data.target_copies import find_target_copies
from ...common.errors import InputError
from ...common.formats.cells import get_value_type
from ...common.formats.type_inference import infer_table
from ...common.types import IntArray
from .fingerprints import Fingerprint, create_cell_fingerprint, is_cell_unchanged
from .prediction_columns import ModelPredictions, is_probability_column, read_predictions

# With fewer labels, a column may map one-to-one onto the classes by coincidence.
MIN_LABELS_FOR_LEAKAGE_CHECK = 30
# A column with non-integer numbers and more distinct values than this is treated as continuous.
MAX_FRACTIONAL_CLASSES = 10
# Text that is shown as a number, because no digit or unit is lost.
_PLAIN_NUMBER_PATTERN = r"(?!.{16})-?(0|[1-9]\d*)(\.\d+)?"


@dataclass
class LabelingTable:
    """A table whose `target` is missing in the rows that are unlabeled."""

    display_columns: list[Column]  # all except the target
    raw_columns: list[RawColumn]  # the cells of `display_columns`, as the file has them
    input_columns: list[Column]  # the attributes; empty for pretrained models
    models: ModelPredictions | None  # None unless the models are pretrained
    target: Column
    has_string_target: bool  # whether the source declares that its labels are strings
    options: ReadOptions
    notes: list[str]

    def __len__(self) -> int:
        return len(self.target.values)

    def get_classes(self) -> list[str]:
        """Return the classes of the target and of the pretrained models."""
        return list(self.models.classes if self.models else self.target.levels or ())

    def get_labels(self) -> dict[int, str]:
        """Return the class name of each row that is labeled in the data, by row index."""
        rows, levels = np.flatnonzero(self.target.is_present), self.target.levels or ()
        codes = self.target.codes[rows].tolist()
        return {row: levels[code] for row, code in zip(rows.tolist(), codes, strict=True)}

    def drop_unlabeled_rows(self) -> LabelingTable:
        """Return a table of the labeled rows, with no display columns."""
        rows, models = np.flatnonzero(self.target.is_present), self.models
        return replace(
            self,
            display_columns=[],
            raw_columns=[],
            input_columns=[column.take(rows) for column in self.input_columns],
            models=models and models._replace(predictions=models.predictions.take(rows)),
            target=self.target.take(rows),
        )

    def to_display_frame(self, rows: list[int]) -> pd.DataFrame:
        """Return `rows` as the file has them, with the columns that the models do not use too."""
        indices = np.array(rows, np.intp)
        columns = {
            column.name: _to_display_values(raw, column, indices)
            for raw, column in zip(self.raw_columns, self.display_columns, strict=True)
        }
        return pd.DataFrame(columns, index=rows)

    def get_fingerprint(self, row: int) -> Fingerprint:
        """Return the cells of `row` for the answers database, to detect later changes to it."""
        fingerprint: Fingerprint = {"": self.target.name}
        for raw, column in zip(self.raw_columns, self.display_columns, strict=True):
            fingerprint[column.name] = create_cell_fingerprint(raw.cells[row].as_py(), column, row)
        return fingerprint

    def is_row_unchanged(self, row: int, stored: Fingerprint) -> bool:
        """Compare the target's name and the shared columns, of which there must be at least one."""
        if row >= len(self) or stored[""] != self.target.name:
            return False
        matches = [
            is_cell_unchanged(
                stored[column.name], raw.cells[row].as_py(), column, row, self.options.missing
            )
            for raw, column in zip(self.raw_columns, self.display_columns, strict=True)
            if column.name in stored
        ]
        return bool(matches) and all(matches)


def read_labeling_table(source: Source, *, pretrained: bool) -> LabelingTable:
    """Read `source`, whose other columns are predictions if `pretrained`, or else attributes.

    Raise `InputError` if the target does not contain classes or too few columns are usable.
    """
    for name in ("time_column", "fold_column", "splitter"):
        if getattr(source.options, name) is not None:
            raise InputError(f"{name} does not apply to select, which uses no fixed folds")
    with source.open_raw_table() as raw_table:
        options = source.options
        table = infer_table(raw_table, options)
        columns, target_index, target_reason, exclusions = assign_roles(table, options)
        exclusions |= dict.fromkeys(find_split_columns(columns, options).values(), "the group")
        target = _to_class_column(columns[target_index])
        other_columns = {i: column for i, column in enumerate(columns) if i != target_index}
        candidates = {i: column for i, column in other_columns.items() if i not in exclusions}
        find_exclusions = _find_unusable_predictions if pretrained else _find_unusable_attributes
        exclusions |= find_exclusions(candidates, target)
        input_columns = [column for i, column in candidates.items() if i not in exclusions]
        models = _read_models(input_columns, target) if pretrained else None
        usable_count = len(models.model_names if models else input_columns)
        if usable_count < (2 if pretrained else 1):
            requirement = "two prediction columns" if pretrained else "one attribute column"
            raise InputError(
                f"the table must have at least {requirement} besides the target "
                f"{target.name!r}; got {usable_count} usable"
            )
        notes = [f"target {target.name!r} ({target_reason})", *table.notes]
        notes += describe_columns(columns, exclusions)
        target_type = get_value_type(raw_table.columns[target_index].cells)
        return LabelingTable(
            display_columns=list(other_columns.values()),
            raw_columns=[raw_table.columns[i] for i in other_columns],
            input_columns=[] if pretrained else input_columns,
            models=models,
            target=target,
            has_string_target=not isinstance(source.origin, Path) and _is_string_type(target_type),
            options=options,
            notes=notes + (models.notes if models else []),
        )


def _to_class_column(column: Column) -> Column:
    has_fractions = column.levels is None and np.any(column.values[column.is_present] % 1)
    max_classes = MAX_FRACTIONAL_CLASSES if has_fractions else MAX_CLASSES
    if column.distinct_count > max_classes:
        raise InputError(
            f"column {column.name!r} has {column.distinct_count:,} distinct values, but a class "
            f"column may have at most {max_classes:,}; check --target and --ignore"
        )
    return column.to_nominal()


def _read_models(columns: list[Column], target: Column) -> ModelPredictions:
    probability_columns = [column for column in columns if _has_probabilities(column, target)]
    class_columns = [
        _to_class_column(column) for column in columns if column not in probability_columns
    ]
    return read_predictions(class_columns, probability_columns, target)


def _has_probabilities(column: Column, target: Column) -> bool:
    """Return whether `column` has probabilities, rather than classes such as 0.5 of `target`."""
    if not is_probability_column(column):
        return False
    has_fractional_classes = any(name.startswith("0.") for name in target.levels or ())
    return not (has_fractional_classes and column.distinct_count <= MAX_FRACTIONAL_CLASSES)


def _find_unusable_predictions(columns: dict[int, Column], target: Column) -> dict[int, str]:
    """Return an exclusion reason, by index, for each column that shares no class with another."""
    probability_names = [
        column.name.casefold() for column in columns.values() if _has_probabilities(column, target)
    ]
    classes_by_column = {
        index: {level.casefold() for level in _to_class_column(column).levels or ()}
        for index, column in (columns | {-1: target}).items()
        if column.name.casefold() not in probability_names
    }
    column_counts = Counter(name for classes in classes_by_column.values() for name in classes)
    return {
        index: "none of its values is a class of another column"
        for index, classes in classes_by_column.items()
        if index >= 0
        and all(column_counts[name] == 1 for name in classes)
        and not any(name.endswith(tuple(classes)) for name in probability_names)
    }


def _find_unusable_attributes(columns: dict[int, Column], target: Column) -> dict[int, str]:
    """Return an exclusion reason, by index, for each uninformative or target-leaking column."""
    reasons = {
        index: reason
        for index, column in columns.items()
        if (reason := get_exclusion_reason(column))
    }
    if target.is_present.sum() >= MIN_LABELS_FOR_LEAKAGE_CHECK and target.distinct_count > 1:
        column_indices = list(columns)
        for position in find_target_copies(target, list(columns.values())):
            index = column_indices[position]
            # A column that also has values in unlabeled rows is a good attribute, not leakage.
            if not columns[index].is_present[~target.is_present].any():
                reasons[index] = f"a copy of the target {target.name!r}"
    return reasons


def _is_string_type(cell_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(cell_type) or pa.types.is_large_string(cell_type))


def _to_display_values(raw: RawColumn, column: Column, rows: IntArray) -> object:
    """Return the cells of `rows`, as numbers if they are plain numbers."""
    cells = raw.cells.take(rows)
    cell_type = get_value_type(cells)
    if pa.types.is_integer(cell_type):
        return pd.array(cells.to_pylist(), "UInt64" if cell_type == pa.uint64() else "Int64")
    series = cells.cast(cell_type).to_pandas()
    if _is_string_type(cell_type):
        series = series.where(series != "")
        is_plain = series.dropna().str.fullmatch(_PLAIN_NUMBER_PATTERN).all()
        if (
            column.levels is not None
            or not is_plain
            or column.number_format.decimal_mark != "point"
        ):
            return series.array
    elif not pa.types.is_floating(cell_type):
        return series.array
    values = series.to_numpy(float, na_value=np.nan)
    is_integer = np.all(
        np.isnan(values) | ((np.round(values) == values) & (np.abs(values) < 2**53))
    )
    return pd.Series(values).astype("Int64").array if is_integer else pd.to_numeric(series).array
