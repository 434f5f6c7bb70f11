"""Infer whether a column holds numbers, nominal levels or free text."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.raw_table import DecimalMark, RawColumn, RawTable
from ..data.read_options import ReadOptions
from ..data.table import Column, NumberFormat, Table, map_columns
from ..data.words import is_free_text
from ..errors import InputError
from .cells import (
    MAX_EXACT_INTEGER,
    Cells,
    TextCells,
    convert_typed_cells,
    encode_text_cells,
    get_value_type,
    to_float_array,
)
from .dates import DATE_COLUMN_NOTE
from .numbers import parse_numbers
from .numeric_text import NA_VALUES, Parse, describe_invalid_value, parse_numeric_text
from .spellings import are_codes, find_merged_codes, find_spelling_variants, is_na_a_code

# A column with more distinct numbers than this holds neither codes nor classes.
MAX_CODE_COUNT = 500
# Beside up to this many numbers other than zero, `none` is a value.
MAX_COUNTS_BESIDE_NONE = 10
_MAX_REPORTED_MERGES = 3
_SAMPLE_SIZE = 1000
# Codes such as `v1`, `level_2` and `1a` are never numbers, so their columns skip the parsers.
_PLAIN_CODE = r"^(([A-Za-z]|[A-Za-z][a-z]{2,}|[A-Za-z]+_)[0-9]+|[0-9][a-c])$"
_NOTES = {"date": DATE_COLUMN_NOTE, "duration": "times or durations, as days"}


def infer_table(raw_table: RawTable, options: ReadOptions) -> Table:
    """Infer the type of each column of `raw_table`.

    Raises `InputError` for ambiguous numbers or dates, and for a few invalid values among them.
    """
    decimal_mark = options.decimal or raw_table.decimal_mark
    columns = map_columns(
        lambda column: infer_column(column, options, decimal_mark),
        raw_table.columns,
        row_count=len(raw_table.columns[0].cells) if raw_table.columns else 0,
    )
    return Table(columns, raw_table.declared_target, raw_table.notes, raw_table.declared_ignored)


def infer_column(raw: RawColumn, options: ReadOptions, decimal_mark: DecimalMark | None) -> Column:
    """Convert `raw` to a numeric column if possible, and otherwise to a nominal or a text one."""
    if pa.types.is_nested(get_value_type(raw.cells)):
        reason = "a column of lists or records, not of single values"
        return Column(raw.name, np.full(len(raw.cells), np.nan), unreadable_reason=reason)
    if raw.is_nominal or _is_name_listed(raw.name, options.nominal):
        return read_nominal_column(raw, options)
    column = None
    if not _has_inexact_integers(raw.cells):
        column = convert_typed_cells(raw.name, raw.cells, options.missing)
    if column is None and decimal_mark == "point" and not options.missing:
        column = _cast_continuous_text(raw)
    if column is None:
        column = _infer_from_text(raw, options, decimal_mark)
    if column.levels is not None:
        return column
    unit = column.number_format.unit
    return replace(column, note=_NOTES.get(column.number_format.quantity, unit and f"in {unit}"))


def read_nominal_column(raw: RawColumn, options: ReadOptions) -> Column:
    """Convert `raw` to a nominal column, whatever its cells look like."""
    cells = encode_text_cells(raw.cells, options.missing, is_verbatim=raw.is_nominal)
    if raw.is_nominal:
        return Column.from_codes(raw.name, cells.codes, cells.labels)
    return _build_nominal_column(raw.name, cells, options)


def _is_name_listed(name: str, listed_names: Collection[str]) -> bool:
    return any(name.casefold() == listed.strip().casefold() for listed in listed_names)


def _has_inexact_integers(cells: Cells) -> bool:
    """Return whether `cells` are integers that a float may not tell apart."""
    if cells.type not in (pa.int64(), pa.uint64()):
        return False
    return any(abs(limit or 0) > MAX_EXACT_INTEGER for limit in pc.min_max(cells).as_py().values())


def _cast_continuous_text(raw: RawColumn) -> Column | None:
    """Convert a long column of plain numbers, without the cost of finding its distinct values."""
    sample = raw.cells[:_SAMPLE_SIZE]
    if pa.types.is_string(sample.type) and len(pc.unique(sample)) > MAX_CODE_COUNT:
        with suppress(pa.ArrowInvalid):
            to_float_array(pc.if_else(pc.equal(sample, ""), None, sample))
            cells = pc.if_else(pc.equal(raw.cells, ""), None, raw.cells)
            return Column.from_numbers(raw.name, to_float_array(cells))
    return None


def _infer_from_text(
    raw: RawColumn, options: ReadOptions, decimal_mark: DecimalMark | None
) -> Column:
    cells = encode_text_cells(raw.cells, options.missing)
    if not len(cells.texts):
        return Column(raw.name, np.full(len(cells.codes), np.nan))
    has_digits = pc.any(pc.match_substring_regex(cells.texts, "[0-9]")).as_py()
    if has_digits and not pc.all(pc.match_substring_regex(cells.texts, _PLAIN_CODE)).as_py():
        try:
            if column := _read_numeric_column(raw.name, cells, options, decimal_mark):
                return column
        except InputError:
            if not _is_name_listed(raw.name, options.ignore):  # an ignored column may be invalid
                raise
    column = _build_nominal_column(raw.name, cells, options)
    if is_free_text(column.levels or (), int(column.is_present.sum())):
        return replace(column, is_text=True, note="free text, as its frequent words", warnings=())
    return column


def _read_numeric_column(
    name: str, cells: TextCells, options: ReadOptions, decimal_mark: DecimalMark | None
) -> Column | None:
    """Return the numeric reading of `cells`, or None if they are not numbers, or are codes."""
    expected_format = NumberFormat(date_order=options.date_order)
    parse = parse_numeric_text(name, cells.texts, decimal_mark, expected_format)
    if parse.is_invalid.any():
        invalid_texts = cells.texts.filter(parse.is_invalid)
        if parse.number_format.unit and not parse_numbers(invalid_texts, "point").null_count:
            column = _build_nominal_column(name, cells, options)
            description, _ = describe_invalid_value(cells, parse)
            return replace(column, warnings=(f"it {description}, so it is not numeric",))
        _reject_few_invalid_values(name, cells, parse)
        return None
    column = parse.to_column(name, cells)
    marker_warnings = column.warnings
    if len(cells.texts) > MAX_CODE_COUNT:
        return column
    is_number = np.isfinite(parse.values)
    numbers = dict(
        zip(
            cells.texts.filter(is_number).to_pylist(), parse.values[is_number].tolist(), strict=True
        )
    )
    if _is_none_a_value(cells.labels, numbers.values()):
        return None
    merged_groups = find_merged_codes(numbers) if len(set(numbers.values())) < len(numbers) else []
    if merged_groups:
        if are_codes(cells.label_counts, merged_groups):
            return None
        first, second, *_ = merged_groups[0]
        warning = f"{first!r} and {second!r} are read as one number (--nominal keeps them apart)"
        column = replace(column, warnings=(*column.warnings, warning))
    # As a level, a number has one name, unless its spellings may be codes.
    names = {label: label for label in numbers}
    if not merged_groups:
        is_plain = not parse.number_format.unit and parse.number_format.quantity == "number"
        if is_plain and len(set(numbers.values())) == len(numbers):
            return column
        names_by_number = {
            number: repr(number + 0.0).removesuffix(".0") if is_plain else label
            for label, number in numbers.items()
        }
        names = {label: names_by_number[number] for label, number in numbers.items()}
    written = Column.from_codes(name, cells.codes, [names.get(label) for label in cells.labels])
    name_counts = Counter(names.values())
    variants = {label: level for label, level in names.items() if name_counts[level] > 1}
    warnings = (*marker_warnings, *_describe_variants(variants))
    return replace(column, written=replace(written, warnings=warnings))


def _describe_variants(variants: Mapping[str, str]) -> list[str]:
    """Describe the labels in `variants` that are read as another level."""
    lines = [
        f"{label!r} is read as {level!r}" for label, level in variants.items() if label != level
    ]
    if (omitted_count := len(lines) - _MAX_REPORTED_MERGES) > 1:
        lines[_MAX_REPORTED_MERGES:] = [f"{omitted_count} more spellings are merged likewise"]
    return lines


def _is_none_a_value(labels: list[str], numbers: Collection[float]) -> bool:
    if len(numbers) > MAX_COUNTS_BESIDE_NONE or 0 in numbers:
        return False
    return any(label.lower() in ("none", "nil") for label in labels)


def _reject_few_invalid_values(name: str, cells: TextCells, parse: Parse) -> None:
    """Raise `InputError` if the column is continuous, but up to a fifth of its values are invalid.

    Otherwise one typo would turn a numeric column into a nominal one, or into an identifier.
    """
    values = parse.values[~np.isnan(parse.values)]
    has_fractions = parse.number_format.quantity != "duration" and np.count_nonzero(values % 1) >= 5
    invalid_count = np.count_nonzero(cells.expand(parse.is_invalid.astype(float)) == 1)
    valid_count = np.count_nonzero(~np.isnan(cells.expand(parse.values)))
    if (len(values) >= 20 or has_fractions) and invalid_count * 4 <= valid_count:
        description, text = describe_invalid_value(cells, parse)
        raise InputError(
            f"column {name!r} {description}; correct it, or pass --missing {text!r}, "
            f"--nominal {name!r} or --ignore {name!r}"
        )


def _build_nominal_column(name: str, cells: TextCells, options: ReadOptions) -> Column:
    """Merge spelling variants, decide what `NA` means, and report both."""
    label_counts = {
        label: count for label, count in cells.label_counts.items() if label not in NA_VALUES
    }
    variants = find_spelling_variants(label_counts)
    warnings = _describe_variants(variants)
    replacements: dict[str, str | None] = dict(variants)
    notes = list(warnings)
    for label in sorted(cells.label_counts.keys() & NA_VALUES):
        if options.na_is_level:
            notes.append(f"{label!r} is read as a level")
        elif label == "NA" and is_na_a_code(label_counts):
            notes.append("'NA' is read as a level, among other codes (--missing NA changes that)")
        else:
            replacements[label] = None
            notes.append(f"{label!r} is read as a missing value (--na-is-level makes it a level)")
            warnings.append(notes[-1])
    levels = [replacements.get(label, label) for label in cells.labels]
    column = Column.from_codes(name, cells.codes, levels, "; ".join(notes) or None)
    return replace(column, warnings=tuple(warnings))
