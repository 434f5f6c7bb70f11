"""Find the rows below a header that are not data, such as repeated headers, totals and footers.

A row is skipped only on evidence from the other rows, and never for one word alone.
"""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..data.raw_table import DecimalMark
from ..text import format_count
from ..types import BoolArray, FloatArray, IntArray
from .cell_values import format_cell
from .cells import Cells, to_float_array
from .header_detection import MIN_EVIDENCE_ROWS, MISSING_VALUES, QUANTITY_START, SAMPLE_ROW_COUNT
from .numbers import parse_bare_numbers, parse_numbers

MAX_TRAILING_ROWS = 50
# A spreadsheet exports rounded numbers, whose sum differs slightly from the exported sum.
AGGREGATE_TOLERANCE = 0.005

_SUMMARY_LABEL = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average)( \(.*\))?:?")
_ANNOTATION = re.compile(r"(?i)[#*©]|(sources?|notes?)( \w+)?:")


def find_data_rows(
    names: list[str],
    columns: list[Cells],
    decimal_mark: DecimalMark | None,
    *,
    is_first: bool = True,
    is_last: bool = True,
) -> tuple[BoolArray, list[str]]:
    """Return a mask of the rows of `columns` that are data, and notes that list the others.

    Only the first part of a file may start with units, and only the last may end with a summary.
    """
    is_empty = _match_rows(columns, [""] * len(columns))
    is_header = _match_repeated_headers(columns, names) & ~is_empty
    is_data = ~(is_empty | is_header)
    last_indices = _find_last_indices(is_data, MAX_TRAILING_ROWS)
    # Empty rows after the last filled one are outside the table.
    empty_count = np.count_nonzero(is_empty[: last_indices[-1]]) if len(last_indices) else 0
    notes = [
        f"skipped {format_count(int(count), noun)}"
        for count, noun in ((empty_count, "empty row"), (is_header.sum(), "repeated header"))
        if count
    ]

    @cache
    def get_row(index: int) -> list[str]:
        return [_format_value(cells[index].as_py()) for cells in columns]

    first_index = int(is_data.argmax()) if len(is_data) else 0
    if (
        is_first
        and is_data.sum() > MIN_EVIDENCE_ROWS
        and _is_units_row(get_row(first_index), columns, is_data)
    ):
        is_data[first_index] = False
        units = ", ".join(filter(None, get_row(first_index)))
        notes.append(f"the row of units {units[:60]!r} below the header is skipped")

    indices = last_indices[is_data[last_indices]].tolist() if is_last else []
    while len(indices) > 2:
        index, row = indices[-1], get_row(indices[-1])
        if not _is_footer(
            row, columns, is_data, is_detached=bool(is_empty[indices[-2] : index].any())
        ):
            break
        is_data[indices.pop()] = False
        notes.append(describe_footer(next(filter(None, row))))

    # Rows such as `Total` and `Mean` each summarize the rows above the first of them.
    labeled_count = 0
    while labeled_count < len(indices) and _has_summary_label(get_row(indices[-labeled_count - 1])):
        labeled_count += 1
    for count in range(min(max(labeled_count, 1), len(indices) - 2), 0, -1):
        is_above = is_data.copy()
        is_above[indices[-count] :] = False
        rows = list(map(get_row, indices[-count:]))
        if all(_is_summary(row, columns, is_above, decimal_mark or "point") for row in rows):
            notes += [
                f"the row {next(filter(None, row))!r} below the table is skipped" for row in rows
            ]
            return is_above, notes
    return is_data, notes


def describe_footer(text: str) -> str:
    """Return the note for a skipped line of text below the table."""
    return f"the text {text[:60]!r} below the table is skipped"


def _find_last_indices(mask: BoolArray, count: int) -> IntArray:
    offset = max(len(mask) - count, 0)
    return (
        np.flatnonzero(mask)[-count:] if not mask[offset:].all() else np.arange(offset, len(mask))
    )


def _format_value(value: object) -> str:
    return "" if value is None else format_cell(value)


def _is_text(cells: Cells) -> bool:
    return cells.type in (pa.string(), pa.large_string()) or pa.types.is_dictionary(cells.type)


def _match_cells(cells: Cells, text: str) -> BoolArray:
    """Return a mask of the cells that equal `text`. Null equals the empty string."""
    if pa.types.is_dictionary(cells.type):
        return np.asarray(_match_cells(cells.dictionary, text)[cells.indices.to_numpy()])
    if _is_text(cells):
        return np.asarray(pc.equal(cells, text).fill_null(not text))
    if text and pa.types.is_floating(cells.type):  # a sheet's header may have numbers
        number = parse_bare_numbers(pa.array([text]), "point")[0]
        return np.asarray(pc.equal(cells, number).fill_null(False))
    return np.asarray(cells.is_null()) & (not text)


def _match_rows(columns: list[Cells], texts: list[str]) -> BoolArray:
    is_match = np.ones(len(columns[0]), bool)
    for cells, text in zip(columns, texts, strict=True):
        is_match &= _match_cells(cells, text)
        if not is_match.any():
            break
    return is_match


def _match_repeated_headers(columns: list[Cells], names: list[str]) -> BoolArray:
    """Match the rows equal to `names`, unless each name is also a value, as in the header `0,1`."""
    is_match = _match_rows(columns, names)
    if is_match.any() and all(
        (_match_cells(cells, name) & ~is_match).any()
        for cells, name in zip(columns, names, strict=True)
    ):
        return np.zeros_like(is_match)
    return is_match


def _sample_column(cells: Cells, is_selected: BoolArray) -> list[str]:
    """Return the text of the selected cells among the first rows."""
    values = cells[:SAMPLE_ROW_COUNT].filter(is_selected[:SAMPLE_ROW_COUNT]).to_pylist()
    return list(map(_format_value, values))


def _is_word_among_quantities(text: str, sample: Iterable[str]) -> bool:
    others = [other for other in sample if other and other != text]
    quantity_count = sum(map(bool, map(QUANTITY_START.match, others)))
    return not QUANTITY_START.match(text) and quantity_count > 0.9 * len(others)


def _is_units_row(row: list[str], columns: list[Cells], is_data: BoolArray) -> bool:
    """Return whether `row` has only words that occur once, each above a column of numbers."""
    for text, cells in zip(row, columns, strict=True):
        if text:
            sample = _sample_column(cells, is_data)
            if sample.count(text) > 1 or not _is_word_among_quantities(text, sample):
                return False
    return not set(row) <= MISSING_VALUES


def _is_footer(
    row: list[str], columns: list[Cells], is_data: BoolArray, *, is_detached: bool
) -> bool:
    """Return whether `row` has only a phrase, which its position or its form marks as a remark."""
    filled_indices = [i for i, text in enumerate(row) if text]
    if len(filled_indices) != 1 or len(row) == 1:
        return False
    text, sample = row[filled_indices[0]], _sample_column(columns[filled_indices[0]], is_data)
    if " " not in text or not any(map(str.isalpha, text)) or sample.count(text) > 1:
        return False
    is_remark = _ANNOTATION.match(text) or (is_detached and not QUANTITY_START.match(text))
    return bool(is_remark) or _is_word_among_quantities(text, sample)


def _has_summary_label(row: list[str]) -> bool:
    return bool(_SUMMARY_LABEL.fullmatch(next(filter(None, row))))


def _is_summary(
    row: list[str], columns: list[Cells], is_above: BoolArray, decimal_mark: DecimalMark
) -> bool:
    """Return whether `row` summarizes the rows in the mask `is_above`."""
    row_numbers = _to_numbers(pa.array(row, pa.string()), decimal_mark)
    number_indices = np.flatnonzero(~np.isnan(row_numbers)).tolist()
    first_index = next(i for i, text in enumerate(row) if text)

    @cache
    def get_numbers(index: int, row_count: int | None = None) -> FloatArray:
        numbers = _to_numbers(columns[index][:row_count], decimal_mark)[is_above[:row_count]]
        return numbers[~np.isnan(numbers)]

    def is_aggregate(index: int, *, allow_mean: bool) -> bool:
        numbers = get_numbers(index)
        with np.errstate(over="ignore"):
            aggregates = numbers.sum() / np.array([1, max(len(numbers), 1) if allow_mean else 1])
        return bool(np.isclose(row_numbers[index], aggregates, AGGREGATE_TOLERANCE, 0).any())

    def exceeds_column(index: int, row_count: int | None = None) -> bool:
        numbers = get_numbers(index, row_count)
        return len(numbers) >= MIN_EVIDENCE_ROWS and bool(
            abs(row_numbers[index]) > abs(numbers).max()
        )

    if not _has_summary_label(row):
        # The label is absent or in another language, so nothing but sums may follow it.
        return (
            sum(map(bool, row)) == len({first_index, *number_indices})
            and (len(number_indices) > 1 or not all(row))
            and any(exceeds_column(i, SAMPLE_ROW_COUNT) for i in number_indices[:10])
            and all(is_aggregate(i, allow_mean=False) for i in number_indices)
            and any(map(exceeds_column, number_indices))
        )
    label, label_cells = row[first_index], columns[first_index]
    if (_match_cells(label_cells, label) & is_above).any():
        return False
    if _is_word_among_quantities(label, _sample_column(label_cells, is_above)):
        return True
    if 2 * sum(is_aggregate(i, allow_mean=True) for i in number_indices) > len(number_indices):
        return True
    # A summary has no value for a column of words, which all other rows fill.
    return any(
        not text and not (_match_cells(cells, "") & is_above).any() and not len(get_numbers(i))
        for i, (text, cells) in enumerate(zip(row, columns, strict=True))
    )


def _to_numbers(cells: Cells, decimal_mark: DecimalMark) -> FloatArray:
    """Return `cells` as floats, with NaN for a cell that is not a number."""
    if pa.types.is_dictionary(cells.type):
        return np.asarray(_to_numbers(cells.dictionary, decimal_mark)[cells.indices.to_numpy()])
    if _is_text(cells):
        cells = parse_numbers(cells, decimal_mark)
    elif not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        return np.full(len(cells), np.nan)
    return to_float_array(cells)
