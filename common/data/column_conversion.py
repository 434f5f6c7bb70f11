"""Convert a column of new rows to the type and the levels that it had in training."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from typing import Self

import numpy as np
import pyarrow as pa
from msgspec import Struct, structs

from ..errors import InputError
from ..formats.cells import TextCells, convert_typed_cells, encode_text_cells, get_value_type
from ..formats.durations import SECONDS_PER_DAY
from ..formats.numeric_text import (
    NA_VALUES,
    describe_format,
    describe_invalid_value,
    parse_numeric_text,
)
from ..formats.quantities import get_conversion_factor
from ..formats.spellings import FALSE_WORDS, TRUE_WORDS
from .raw_table import DecimalMark, RawColumn
from .read_options import ReadOptions
from .table import Column, ColumnKind, NumberFormat

# A column is refused if it has at least this many unknown values, and they are this fraction.
MIN_UNKNOWN_COUNT = 5
MAX_UNKNOWN_FRACTION = 0.9
# Plain numbers are days since 1970 if they are at most this far from the training dates.
MAX_DATE_DISTANCE_DAYS = 3653
# `pandas.read_csv` reads these as missing, also where Metaloom reads a level.
_NULL_LABELS = frozenset({*NA_VALUES, "None", "", "?"})
_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_WORD_SEPARATOR = re.compile(r"(?<=[^\W\d_])[-_](?=[^\W\d_])")
_CHECKBOX_KEYS = dict.fromkeys(("x", "✓", "✔", "on", "checked"), "1") | {"off": "0"}
_BOOLEAN_KEYS = dict.fromkeys(TRUE_WORDS, "1") | dict.fromkeys(FALSE_WORDS, "0")


class ColumnSpec(Struct, frozen=True, omit_defaults=True):
    """What training showed of one column. A text column keeps no levels."""

    name: str
    kind: ColumnKind
    levels: tuple[str, ...] = ()
    number_format: NumberFormat = NumberFormat()
    value_range: tuple[float, float] | None = None  # of a numeric column that has values
    has_missing_values: bool = False
    expects_new_levels: bool = False  # most of its rows had a level of their own

    @classmethod
    def from_column(cls, column: Column) -> Self:
        """Describe a training column."""
        has_missing_values = not column.is_present.all()
        if column.is_text:
            return cls(column.name, column.kind, has_missing_values=has_missing_values)
        if column.levels is None:
            low, high = float(np.fmin.reduce(column.values)), float(np.fmax.reduce(column.values))
            value_range = None if np.isnan(low) else (low, high)
            return cls(
                column.name, column.kind, (), column.number_format, value_range, has_missing_values
            )
        level_counts = column.level_counts
        return cls(
            column.name,
            column.kind,
            column.levels or (),
            has_missing_values=has_missing_values,
            expects_new_levels=bool(2 * (level_counts == 1).sum() >= level_counts.sum()),
        )


def convert_column(
    raw: RawColumn, spec: ColumnSpec, options: ReadOptions, decimal_mark: DecimalMark | None
) -> Column:
    """Read `raw` as `spec` describes. New levels follow those of `spec`.

    Raises `InputError` if a value has the wrong type, or if nearly all levels are unknown.
    """
    if pa.types.is_nested(get_value_type(raw.cells)):
        raise InputError(f"column {spec.name!r} contains lists or records, not single values")
    if spec.kind == "numeric":
        expected = spec.number_format
        column = convert_to_numbers(raw, expected, options, decimal_mark or expected.decimal_mark)
        return _convert_to_training_scale(column, spec)
    cells = encode_text_cells(raw.cells, options.missing, is_verbatim=raw.is_nominal)
    if spec.kind == "text":
        labels = [None if label in NA_VALUES else label for label in cells.labels]
        return replace(Column.from_codes(spec.name, cells.codes, labels), is_text=True)
    matcher = _LevelMatcher(spec)
    if pa.types.is_floating(get_value_type(raw.cells)):
        matcher.validate_numbers(cells.labels)
    return matcher.convert_cells(cells)


def validate_unknown_count(
    spec: ColumnSpec, example: str, unknown_count: int, row_count: int
) -> None:
    """Raise `InputError` if nearly all of `row_count` values are unknown levels, like `example`."""
    if unknown_count >= max(MIN_UNKNOWN_COUNT, MAX_UNKNOWN_FRACTION * row_count):
        raise InputError(
            f"column {spec.name!r} has unknown values, such as {example!r}, in "
            f"{unknown_count} of {row_count} rows; in training it had values such as "
            f"{', '.join(map(repr, spec.levels[:3]))}"
        )


def convert_to_numbers(
    raw: RawColumn, expected: NumberFormat, options: ReadOptions, decimal_mark: DecimalMark
) -> Column:
    """Read `raw` as numbers, dates or durations. Raises `InputError` for any other value."""
    if column := convert_typed_cells(raw.name, raw.cells, options.missing):
        return column
    cells = encode_text_cells(raw.cells, options.missing)
    expected = structs.replace(expected, date_order=expected.date_order or options.date_order)
    parse = parse_numeric_text(raw.name, cells.texts, decimal_mark, expected)
    if parse.is_invalid.any():
        keys = [_BOOLEAN_KEYS.get(label.lower(), label) for label in cells.labels]
        parse = parse_numeric_text(raw.name, pa.array(keys), decimal_mark, expected)
    if parse.is_invalid.any():
        raise InputError(f"column {raw.name!r} {describe_invalid_value(cells, parse)[0]}")
    return parse.to_column(raw.name, cells)


def _convert_to_training_scale(column: Column, spec: ColumnSpec) -> Column:
    """Convert `column` to the unit of `spec`, where only one of them shows its unit.

    Raises `InputError` if it has another quantity, or values that do not fit `spec.value_range`.
    """
    actual, expected = column.number_format, spec.number_format
    is_same = (actual.quantity, actual.unit) == (expected.quantity, expected.unit)
    if is_same or not column.is_present.any():
        return column
    if actual.quantity == "number":
        if spec.value_range is None:
            return column
        factor = _find_scale_factor(column, expected, spec.value_range)
    elif actual.quantity == "duration" and expected.unit:
        factor = get_conversion_factor("day", expected.unit)
    else:
        factor = None
    if factor is None:
        raise InputError(
            f"column {column.name!r} contains {describe_format(actual)}, "
            f"but had {describe_format(expected)} in training"
        )
    return replace(column, values=column.values * factor, number_format=expected)


def _find_scale_factor(
    column: Column, expected: NumberFormat, value_range: tuple[float, float]
) -> float | None:
    """Return the factor from the numbers of `column` to `expected`, or None if it is unknown."""
    (low, high), unit = value_range, column.number_format.unit
    magnitude = max(abs(low), abs(high))
    # A workbook stores `5%` as 0.05.
    if unit == "%" and expected.quantity == "number":
        return 0.01 if magnitude <= 1 else 1
    if expected.unit == "%":
        return 100 if magnitude >= 10 and np.nanmax(abs(column.values)) <= 1 else 1
    if expected.quantity == "number" and not (unit and unit[-1].isalpha()):
        return 1  # a bare number in the training unit, or a currency sign
    tolerance = {"date": MAX_DATE_DISTANCE_DAYS, "duration": 10 * magnitude}.get(expected.quantity)
    tolerance = max(high - low, tolerance or 0)
    return 1 if low - tolerance <= np.nanmedian(column.values) <= high + tolerance else None


class _LevelMatcher:
    """Maps labels to a column's levels: exactly, or else as other spellings of one level."""

    def __init__(self, spec: ColumnSpec) -> None:
        self._spec = spec
        self._level_indices = {level: index for index, level in enumerate(spec.levels)}
        keys = {_to_key(level) for level in spec.levels if level not in _NULL_LABELS}
        self._is_boolean = {_BOOLEAN_KEYS.get(key, key) for key in keys} <= {"0", "1"}
        self._indices_by_key: dict[str, list[int]] = defaultdict(list)
        for level, index in self._level_indices.items():
            self._indices_by_key[self._to_key(level)].append(index)

    def validate_numbers(self, labels: Sequence[str]) -> None:
        """Raise `InputError` if a label that was a float stands for several levels."""
        for label in labels:
            if len(indices := self._indices_by_key.get(self._to_key(label), ())) > 1:
                levels = " or ".join(repr(self._spec.levels[index]) for index in indices)
                raise InputError(
                    f"column {self._spec.name!r} has the number {label}, which can be the level "
                    f"{levels}; read the column as text, or pass the file's path"
                )

    def convert_cells(self, cells: TextCells) -> Column:
        """Return the column of `cells`. Raises `InputError` if nearly all of them are unknown."""
        levels, blank_index = list(self._spec.levels), self._get_blank_index()
        indices: list[float] = []
        new_labels: list[str] = []
        for label in cells.labels:
            if (index := self._find_level_index(label)) is None:
                index = len(levels) + len(new_labels)
                new_labels.append(label)
            indices.append(index)
        if new_labels and not self._spec.expects_new_levels:
            unknown_count = sum(cells.label_counts[label] for label in new_labels)
            row_count = cells.label_counts.total()
            validate_unknown_count(self._spec, new_labels[0], unknown_count, row_count)
        values = np.array([*indices, blank_index], np.float64)[cells.codes]
        return Column(self._spec.name, values, (*levels, *new_labels))

    def _find_level_index(self, label: str) -> float | None:
        """Return the index of the level that `label` spells, NaN if it is missing, or else None."""
        if label in self._level_indices:
            return self._level_indices[label]
        key = self._to_key(label)
        if len(indices := self._indices_by_key.get(key, [])) == 1:
            return indices[0]
        is_checkbox = len(self._spec.levels) == 1 and self._spec.has_missing_values
        if is_checkbox and (state := (_CHECKBOX_KEYS | _BOOLEAN_KEYS).get(key, key)) in ("0", "1"):
            is_checked_level = self._to_key(self._spec.levels[0]) != "0"
            return 0 if (state == "1") == is_checked_level else np.nan
        return np.nan if label.strip() in _NULL_LABELS else None

    def _get_blank_index(self) -> float:
        """Return NaN, or the index of the level that another reader would have left blank."""
        indices = [i for i, level in enumerate(self._spec.levels) if level in _NULL_LABELS]
        return indices[0] if len(indices) == 1 and not self._spec.has_missing_values else np.nan

    def _to_key(self, label: str) -> str:
        key = _to_key(label)
        return _BOOLEAN_KEYS.get(key, key) if self._is_boolean else key


def _to_key(label: str) -> str:
    """Return a form of `label` that ignores case, separators, a final period and padding zeros.

    An ISO date has the form of its days since 1970.
    """
    if _ISO_DATE.match(label):
        with suppress(ValueError):
            timestamp = datetime.fromisoformat(label)
            seconds = timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
            label = repr(seconds / SECONDS_PER_DAY)
    key = " ".join(_WORD_SEPARATOR.sub(" ", label).casefold().split()).removesuffix(".")
    if _DECIMAL.fullmatch(key):
        digits = f"{Decimal(key):f}"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    return key
