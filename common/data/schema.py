"""`Schema`: the column types and levels of a training table, applied to new rows."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, get_args

from msgspec import Struct, structs

from ..errors import DataWarning, InputError
from ..formats.type_inference import infer_table, read_nominal_column
from ..types import IntArray
from ..validation import validate_choice
from .column_conversion import (
    MIN_UNKNOWN_COUNT,
    ColumnSpec,
    convert_column,
    convert_to_numbers,
    validate_unknown_count,
)
from .column_filters import get_exclusion_reason
from .column_roles import apply_type_options, find_ignored_columns, make_names_unique
from .inspection import describe_columns
from .raw_table import RawColumn, RawTable
from .read_options import ReadOptions
from .split_selection import find_grouping
from .table import Column, ColumnKind, NumberFormat, map_columns

_MAX_LISTED_NAMES = 5


class Schema(Struct, frozen=True):
    """The attributes that a model uses, and the names of all columns of its training table."""

    columns: list[ColumnSpec]
    target: ColumnSpec | None  # None if the training labels had no name
    input_names: list[str]
    options: ReadOptions

    def apply(self, table: RawTable, converted_names: Container[str] = ()) -> list[Column]:
        """Read the attributes from `table`, whose other columns are ignored.

        The columns in `converted_names` hold the plain numbers of an earlier reading.
        Raises `InputError` if an attribute is absent, or its values are not of the learned kind.
        """
        names = [spec.name for spec in self.columns]
        specs = [
            structs.replace(spec, value_range=None) if spec.name in converted_names else spec
            for spec in self.columns
        ]
        columns = self._convert_columns(find_columns(table, names, self.input_names), specs, table)
        for column, spec in zip(columns, specs, strict=True):
            is_empty = len(column.values) >= MIN_UNKNOWN_COUNT and not column.is_present.any()
            if is_empty and not spec.has_missing_values:
                message = f"column {spec.name!r} is empty, but had no missing value in training"
                warnings.warn(message, DataWarning, stacklevel=2)
        return columns

    def apply_parts(self, tables: Iterable[RawTable]) -> Iterator[list[Column]]:
        """Yield `apply` of each part of a table. Unknown levels are judged on all, at the end."""
        specs = [structs.replace(spec, expects_new_levels=True) for spec in self.columns]
        lenient_schema = structs.replace(self, columns=specs)
        examples: dict[ColumnSpec, str] = {}
        unknown_counts: Counter[ColumnSpec] = Counter()
        value_counts: Counter[ColumnSpec] = Counter()
        for table in tables:
            columns = lenient_schema.apply(table)
            for spec, column in zip(self.columns, columns, strict=True):
                if spec.kind == "nominal" and not spec.expects_new_levels:
                    value_counts[spec] += int(column.is_present.sum())
                    if new_levels := (column.levels or ())[len(spec.levels) :]:
                        examples.setdefault(spec, new_levels[0])
                        unknown_counts[spec] += int((column.values >= len(spec.levels)).sum())
            yield columns
        for spec, example in examples.items():
            validate_unknown_count(spec, example, unknown_counts[spec], value_counts[spec])

    def read_target(self, table: RawTable, name: str | None) -> Column | None:
        """Read the target from the column `name`, or else from its own column if `table` has it."""
        if self.target is None:
            if name is not None:
                raise InputError(
                    f"cannot read {name!r}: the model's labels were not a named Series"
                )
            return None
        if name is None and self.target.name not in get_column_names(table):
            return None
        raw_columns = find_columns(table, [name or self.target.name], self.input_names)
        return self._convert_columns(raw_columns, [self.target], table)[0]

    def _convert_columns(
        self, raw_columns: list[RawColumn], specs: list[ColumnSpec], table: RawTable
    ) -> list[Column]:
        decimal_mark = table.decimal_mark or self.options.decimal
        return map_columns(
            lambda raw, spec: convert_column(raw, spec, self.options, decimal_mark),
            raw_columns,
            specs,
            row_count=len(table.columns[0].cells),
        )


class Attributes(NamedTuple):
    """The columns that a model learns from, and notes on what was left out or merged."""

    columns: list[Column]
    notes: list[str]
    groups: IntArray | None = None  # rows of one group must stay in one fold


def infer_attributes(
    table: RawTable,
    target: Column | None,
    options: ReadOptions,
    formats: Mapping[str, NumberFormat],
) -> Attributes:
    """Choose and read the attributes of `table`, as for a dataset whose target is `target`.

    `formats` describes the columns that an earlier reading has converted to plain numbers. If no
    column is informative, all are kept. A copy of `target` is kept, as no score depends on it here.
    """
    columns = apply_type_options(infer_table(table, options).columns, options)
    columns = [_restore_format(column, formats) for column in columns]
    reasons = {
        i: reason for i, column in enumerate(columns) if (reason := get_exclusion_reason(column))
    }
    reasons |= find_ignored_columns(columns, None, options)
    groups = None
    if target and target.is_present.all():
        if not target.name.isdecimal():  # an index may name both the target and an attribute
            reasons |= {
                i: "the target" for i, column in enumerate(columns) if column.name == target.name
            }
        grouping = find_grouping(
            [*columns, replace(target, name="")], len(columns), reasons, options
        )
        groups, reasons = grouping.groups, reasons | grouping.exclusion_reasons
    if len(reasons) == len(columns):
        reasons = {}
    used_columns = [column for i, column in enumerate(columns) if i not in reasons]
    return Attributes(used_columns, describe_columns(columns, reasons), groups)


def read_declared_attributes(
    table: RawTable,
    kinds: Mapping[str, ColumnKind],
    options: ReadOptions,
    formats: Mapping[str, NumberFormat],
) -> Attributes:
    """Read the columns that `kinds` names, each as that kind. `infer_attributes` has `formats`."""

    def read_column(raw: RawColumn, kind: ColumnKind) -> Column:
        if kind != "numeric":
            return replace(read_nominal_column(raw, options), is_text=kind == "text")
        column = convert_to_numbers(raw, NumberFormat(), options, options.decimal or "point")
        return _restore_format(column, formats)

    for name, kind in kinds.items():
        validate_choice(f"the kind of column {name!r}", kind, get_args(ColumnKind))
    names = list(map(str, kinds))
    raw_columns = find_columns(table, names, names)
    row_count = len(raw_columns[0].cells)
    columns = map_columns(read_column, raw_columns, kinds.values(), row_count=row_count)
    return Attributes(columns, describe_columns(columns, {}))


def create_schema(
    columns: list[Column], target: Column | None, input_names: list[str], options: ReadOptions
) -> Schema:
    """Describe `columns`, which were read with `options` from a table with `input_names`."""
    specs = [ColumnSpec.from_column(column) for column in columns]
    return Schema(
        specs,
        ColumnSpec.from_column(target) if target and target.name else None,
        input_names,
        options,
    )


def get_column_names(table: RawTable) -> list[str]:
    """Return the names of the columns, made unique."""
    return make_names_unique([column.name for column in table.columns])


def find_columns(table: RawTable, names: list[str], input_names: list[str]) -> list[RawColumn]:
    """Return the columns of `table` that have `names`, a subset of `input_names`.

    Names match despite case and surrounding spaces. If one side has no names, as with an array,
    columns match by index. Raises `InputError` that lists the absent columns.
    """
    table_names = get_column_names(table)
    indices_by_key = defaultdict(list)
    known_names = set(input_names)
    for index, name in enumerate(table_names):
        if name not in known_names:  # `a` is not a spelling of `A` if training had both
            indices_by_key[_to_name_key(name)].append(index)
    exact_indices = {name: index for index, name in enumerate(table_names)}
    indices = {
        name: matches[0]
        for name in names
        if len(matches := indices_by_key[_to_name_key(name)]) == 1
    } | exact_indices
    absent_names = [name for name in names if name not in indices]
    has_other_names = _are_indices(input_names) and known_names.isdisjoint(table_names)
    if absent_names and (_are_indices(table_names) or has_other_names):
        for ordered_names in (input_names, names):
            if len(ordered_names) == len(table_names) and set(names) <= set(ordered_names):
                indices, absent_names = {name: i for i, name in enumerate(ordered_names)}, []
                break
    if absent_names:
        raise InputError(
            f"the data lacks {len(absent_names)} of the model's columns: "
            f"{_list_names(absent_names)}; its columns are {_list_names(table_names)}"
        )
    return [replace(table.columns[indices[name]], name=name) for name in names]


def _restore_format(column: Column, formats: Mapping[str, NumberFormat]) -> Column:
    if column.levels is None and column.number_format == NumberFormat() and column.name in formats:
        return replace(column, number_format=formats[column.name])
    return column


def _to_name_key(name: str) -> str:
    """Normalize `name`, and undo the difference to pandas in naming unnamed or repeated columns."""
    key = " ".join(unicodedata.normalize("NFKC", name).lstrip("\ufeff").casefold().split())
    return re.sub(r"(?:(?<=^unnamed): |\.)(\d+)$", lambda match: f"_{int(match[1]) + 1}", key)


def _are_indices(names: Sequence[str]) -> bool:
    return all(name == str(index) for index, name in enumerate(names))


def _list_names(names: Iterable[str]) -> str:
    literals = [repr(name) for name in names]
    suffix = ", ..." if len(literals) > _MAX_LISTED_NAMES else ""
    return ", ".join(literals[:_MAX_LISTED_NAMES]) + suffix
