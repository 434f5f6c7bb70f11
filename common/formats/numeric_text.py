"""Parse text cells as numbers, quantities with a unit, dates or durations."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from ..data.raw_table import DecimalMark
from ..data.table import Column, NumberFormat
from ..errors import InputError
from ..types import BoolArray, FloatArray
from .cells import TextCells, to_float_array
from .dates import parse_dates
from .durations import parse_durations
from .numbers import parse_bare_numbers
from .quantities import SplitCells, get_conversion_factor, split_units

# In a nominal column these can be a level (NA for North America) as well as a missing value.
NA_VALUES = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<null>", "<NA>", "\\N")
# In a numeric column these are missing values too.
_MISSING_NUMBER_PATTERN = (
    r"(?i)^(n\.?/?a\.?|na[nt]|<?null>?|none|nil|missing|unknown|[+-]?inf(inity)?|[-–—.]+|#.*[!?])$"
)
_MAX_REPORTED_VALUES = 3
# Fewer distinct texts with an unknown unit, such as `2D` and `3D`, are codes.
MIN_UNKNOWN_UNIT_COUNT = 10


class Parse(NamedTuple):
    """One reading of a column's distinct texts, with NaN for each text that does not fit it."""

    values: FloatArray
    number_format: NumberFormat
    is_invalid: BoolArray  # neither a value nor a marker of a missing value

    def to_column(self, name: str, cells: TextCells) -> Column:
        """Build the column, with a warning for the unusual markers of a missing value."""
        texts = cells.texts.filter(~np.isfinite(self.values)).to_pylist()
        markers = [repr(text) for text in texts if text not in NA_VALUES][:_MAX_REPORTED_VALUES]
        return Column(
            name,
            cells.expand(Column.from_numbers(name, self.values).values),
            number_format=self.number_format,
            warnings=tuple(f"{marker} is read as a missing value" for marker in markers),
        )


def parse_numeric_text(
    name: str, texts: pa.Array, decimal_mark: DecimalMark | None, expected: NumberFormat
) -> Parse:
    """Return the reading of the distinct `texts` that leaves the fewest of them invalid.

    `expected` supplies the unit, and settles what the texts leave open. Raises `InputError` for
    ambiguous dates, and for ambiguous numbers if `decimal_mark` is None.
    """
    if decimal_mark == "point":
        with suppress(pa.ArrowInvalid):
            to_float_array(texts[:100])  # fail early: a cast is slow for each invalid cell
            return Parse(to_float_array(texts), NumberFormat(), np.zeros(len(texts), bool))
    is_missing = pc.or_(
        pc.match_substring_regex(texts, _MISSING_NUMBER_PATTERN),
        pc.is_in(texts, pa.array(NA_VALUES, texts.type)),
    )
    texts = pc.cast(pc.if_else(is_missing, None, texts), pa.string())
    parses = []
    for values, number_format in _iterate_readings(name, texts, decimal_mark, expected):
        parses.append(Parse(values, number_format, np.isnan(values) & ~np.asarray(is_missing)))
        if not parses[-1].is_invalid.any():
            break
    return min(parses, key=lambda parse: int(parse.is_invalid.sum()))


def describe_format(number_format: NumberFormat) -> str:
    """Return what a column of `number_format` contains, such as "numbers in 'kg'"."""
    unit = number_format.unit
    return f"{number_format.quantity}s" + (f" in {unit!r}" if unit else "")


def describe_invalid_value(cells: TextCells, parse: Parse) -> tuple[str, str]:
    """Return a predicate on the first row that does not fit `parse`, and that row's text."""
    row_index = int(np.append(parse.is_invalid, False)[cells.codes].argmax())
    text, content = (
        cells.texts[cells.codes[row_index]].as_py(),
        describe_format(parse.number_format),
    )
    return f"contains {content}, but data row {row_index + 1} has {text!r}", text


def _iterate_readings(
    name: str, texts: pa.Array, decimal_mark: DecimalMark | None, expected: NumberFormat
) -> Iterator[tuple[FloatArray, NumberFormat]]:
    is_duration = expected.quantity == "duration"
    if not is_duration:
        cells = split_units(texts, allow_any_unit=bool(expected.unit))
        yield from _parse_quantities(name, texts, cells, decimal_mark, expected.unit)
    days, has_minutes_first = parse_durations(
        texts, is_expected=is_duration, has_minutes_first=expected.has_minutes_first
    )
    yield days, NumberFormat("duration", has_minutes_first=has_minutes_first)
    days, date_order = parse_dates(name, texts, expected.date_order)
    yield days, NumberFormat("date", date_order=date_order)
    if not expected.unit and len(texts) >= MIN_UNKNOWN_UNIT_COUNT:
        # Every number must have the unit: `12` and `12A` are different codes.
        cells = split_units(texts, allow_any_unit=True)
        if not pc.any(pc.equal(cells.units, "")).as_py():
            readings = _parse_quantities(name, texts, cells, decimal_mark, None)
            yield from (item for item in readings if np.isnan(item[0]).sum() == texts.null_count)


def _parse_quantities(
    name: str,
    texts: pa.Array,
    cells: SplitCells,
    decimal_mark: DecimalMark | None,
    unit: str | None,
) -> list[tuple[FloatArray, NumberFormat]]:
    """Parse `texts` with each decimal mark, in `unit` or else in the most frequent unit."""
    numbers, units = cells
    encoded_units = units.dictionary_encode()
    unit_names = encoded_units.dictionary.to_pylist()
    unit_codes = encoded_units.indices.fill_null(-1).to_numpy()
    unit_counts = Counter(dict(zip(unit_names, np.bincount(unit_codes + 1)[1:], strict=True)))
    unit = unit or max(sorted(filter(None, unit_names)), key=unit_counts.__getitem__, default="")
    factors = np.array([*(get_conversion_factor(name, unit) for name in unit_names), None], float)
    number_format = NumberFormat(unit=unit or None)
    marks: list[DecimalMark] = ["comma", "point"] if decimal_mark == "comma" else ["point", "comma"]
    parses = [to_float_array(parse_bare_numbers(numbers, mark)) for mark in marks]
    if decimal_mark is None and np.isnan(np.stack(parses)).sum() == 2 * texts.null_count:
        _reject_ambiguous_numbers(name, texts, *parses)
    return [
        (values * factors[unit_codes], structs.replace(number_format, decimal_mark=mark))
        for values, mark in zip(parses, marks, strict=True)
    ]


def _reject_ambiguous_numbers(
    name: str, texts: pa.Array, point_numbers: FloatArray, comma_numbers: FloatArray
) -> None:
    # `1,500` is rejected but `1.500` is not, because most programs write three decimals that way.
    ambiguous_indices = np.flatnonzero(abs(point_numbers) > abs(comma_numbers))
    if len(ambiguous_indices):
        i = ambiguous_indices[0]
        raise InputError(
            f"column {name!r}: {texts[i].as_py()!r} can be {point_numbers[i]:g} or "
            f"{comma_numbers[i]:g}; pass --decimal point or --decimal comma"
        )
