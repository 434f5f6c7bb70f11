"""Locate the header in the first rows of a delimited file or a sheet, below any titles."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import filterfalse, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.raw_table import DecimalMark
from ..errors import InputError
from ..types import FloatArray
from .cells import BLANK_VALUES, to_float_array
from .numbers import parse_bare_numbers, parse_numbers
from .numeric_text import NA_VALUES

SAMPLE_ROW_COUNT = 200
# With fewer rows, the values of a column do not show what is typical of it.
MIN_EVIDENCE_ROWS = 10

MISSING_VALUES = frozenset((*BLANK_VALUES, *NA_VALUES))
_DIGITS = re.compile(r"[+-]?\d[\d.,]*")
QUANTITY_START = re.compile(r"\W{0,3}\d")  # of a number, a price, a date or a time

Row = list[str]


@dataclass
class Header:
    """The column names, and the indices in the sample of the table's first row and first data."""

    names: list[str]
    start_index: int
    body_index: int
    notes: list[str]


def detect_header(rows: list[Row], line_numbers: list[int], column_count: int) -> Header:
    """Locate the header among the first non-empty `rows`, or generate names if there is none.

    Raises `InputError` if the header does not have `column_count` names.
    """
    index, notes = _find_first_full_row(rows, column_count), []
    has_header = not _is_data_row(rows[index], rows[index + 1 :])
    # Above a row of data, a sparse row is data with missing values, or a header with few names.
    while not has_header and index and len(rows[index - 1]) == column_count:
        has_header = not _is_data_row(rows[index - 1], rows[index:])
        if has_header and not rows[index - 1][-1]:  # a title
            has_header = False
            break
        index -= 1
    if index:
        notes.append(f"the table starts on line {line_numbers[index]}; the text above is skipped")
    if not has_header:
        notes.append("there is no header; the columns are named column_1, column_2 and so on")
        return Header([f"column_{i + 1}" for i in range(column_count)], index, index, notes)
    names = rows[index]
    if len(names) == column_count - 1:
        # Either R's write.table omitted the name of its row names, or each row ends in a delimiter.
        names = ["", *names] if any(row[-1] for row in rows[index + 1 :]) else [*names, ""]
    if len(names) < column_count or any(names[column_count:]):
        raise InputError(
            f"line {line_numbers[index]}: the header has {len(names)} names, "
            f"but the rows have {column_count} values"
        )
    if not np.isnan(_parse_names([name for name in names if name])).any():
        notes.append(f"the numbers on line {line_numbers[index]} are read as the column names")
    return Header(names[:column_count], index, index + 1, notes)


def _find_first_full_row(rows: list[Row], column_count: int) -> int:
    """Return the index of the first row that fills most cells. Titles and comments fill few."""
    filled_counts = [sum(map(bool, row[:column_count])) for row in rows]
    for i, row in enumerate(rows[:-2]):
        is_comment = row[0].startswith("# ") and len(row) != column_count
        if filled_counts[i] * 2 <= max(filled_counts) or is_comment:
            continue
        # Export metadata or column group names, above a fuller row that contains only names.
        is_above_header = (
            filled_counts[i] < filled_counts[i + 1]
            and len(rows) > MIN_EVIDENCE_ROWS
            and _has_only_names(rows[i + 1], rows[i + 2 :])
        )
        if not is_above_header:
            return i
    return 0


def _has_only_names(row: Row, later_rows: list[Row]) -> bool:
    """Return whether no cell resembles its column, and some column is more than free text."""
    columns = _get_columns(row, later_rows)
    is_number = ~np.isnan(_parse_names(row))
    if is_number.any() or any(map(_resembles_column, row, columns, strict=True)):
        return False
    return any(len(set(cells)) * 2 < len(cells) or _is_numeric(cells) for cells in columns)


def _is_data_row(row: Row, later_rows: list[Row]) -> bool:
    """Return whether `row` is a row of values like `later_rows`, rather than their header."""
    # pandas names unnamed columns with consecutive integers, after an empty name for the index.
    names = row[1:] if len(row) > 2 and not row[0] else row
    column_numbers = [str(i) for i in range(len(names) + 1)]
    if not later_rows or names in (column_numbers[:-1], column_numbers[1:]):
        return False
    columns, numbers = _get_columns(row, later_rows), _parse_names(row)
    text_indices = np.flatnonzero(np.isnan(numbers))
    unusual_indices = [i for i in text_indices if not _resembles_column(row[i], columns[i])]
    number_indices = np.flatnonzero(~np.isnan(numbers))
    if len(number_indices) < 3 or len(later_rows) < MIN_EVIDENCE_ROWS:
        return not unusual_indices
    # Numbers that are names, such as years or wavelengths, are in order and unlike the values.
    is_in_order = _is_monotonic(numbers[number_indices])
    in_range_share = np.mean([_is_in_range(numbers[i], columns[i]) for i in number_indices[:50]])
    if unusual_indices:  # an identifier or a rare level, unless it is above numbers
        is_typical = not is_in_order and in_range_share >= 0.75
        return bool(is_typical and not any(_is_numeric(columns[i]) for i in unusual_indices))
    if not is_in_order or in_range_share > 0 or any(row[i] for i in text_indices):
        return True
    return _is_monotonic(
        _parse_cells([columns[i][0] if columns[i] else "" for i in number_indices])
    )


def _get_columns(row: Row, later_rows: list[Row]) -> list[list[str]]:
    """Return the non-missing cells below each cell of `row`, except in repetitions of `row`."""
    other_rows = [later_row for later_row in later_rows if later_row != row]
    columns = islice(zip_longest(row, *other_rows, fillvalue=""), len(row))
    return [list(filterfalse(MISSING_VALUES.__contains__, cells[1:])) for cells in columns]


def _resembles_column(cell: str, column: list[str]) -> bool:
    """Return whether `cell` is missing, recurs, or has the others' format, as a date does."""
    if cell in MISSING_VALUES or cell in column:
        return True
    if not (column and QUANTITY_START.match(cell)):
        return False
    return {_DIGITS.sub("0", other) for other in column} == {_DIGITS.sub("0", cell)}


def _is_numeric(cells: list[str]) -> bool:
    return bool(np.isfinite(_parse_cells(cells)).sum() * 2 > len(cells))


def _is_in_range(number: float, cells: list[str]) -> bool:
    numbers = _parse_cells(cells)
    return bool((numbers <= number).any() and (numbers >= number).any())


def _is_monotonic(numbers: FloatArray) -> bool:
    return bool((numbers[1:] > numbers[:-1]).all() or (numbers[1:] < numbers[:-1]).all())


def _parse_names(cells: list[str]) -> FloatArray:
    """Parse the `cells` of a possible header. A number with a unit, as in `2 weeks`, is a name."""
    return _parse_cells(cells, parse_bare_numbers)


def _parse_cells(
    cells: list[str], parse: Callable[[pa.Array, DecimalMark], pa.Array] = parse_numbers
) -> FloatArray:
    """Parse `cells` under either decimal mark, with NaN for a cell that is not a number."""
    array = pa.array(cells, pa.string())
    return to_float_array(pc.coalesce(parse(array, "point"), parse(array, "comma")))
