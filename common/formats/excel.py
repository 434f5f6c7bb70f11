"""Read Excel and OpenDocument workbooks, keeping the types of their cells."""

import io
import logging
import re
import zipfile
from contextlib import suppress

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from ..data.raw_table import DecimalMark, RawTable
from ..data.read_options import ReadOptions
from ..errors import InputError
from ..text import format_count
from .cell_values import convert_objects, format_cell
from .delimited import CellGrid
from .header_detection import SAMPLE_ROW_COUNT, detect_header
from .limits import validate_byte_count, validate_shape
from .numbers import detect_decimal_mark
from .row_filters import find_data_rows

logger = logging.getLogger(__name__)


def read_workbook(content: bytes, options: ReadOptions) -> RawTable:
    """Read the sheet `options.sheet`, or else the largest visible sheet."""
    return read_sheet_grid(content, options).to_raw_table()


def read_sheet_grid(content: bytes, options: ReadOptions, *, as_text: bool = False) -> CellGrid:
    """Read a sheet's table, without its titles, empty rows, repeated headers or totals.

    A column has the type of its cells. It is text if they have several types, or with `as_text`.
    Raises `InputError` if the workbook is corrupt or too large, or the sheet is absent or empty.
    """
    sheet, notes = _choose_sheet(content, options.sheet)
    cells, error_count = _load_cells(sheet)
    sample_indices = np.flatnonzero(np.not_equal(cells, None).any(axis=1))[:SAMPLE_ROW_COUNT]
    if not len(sample_indices):
        raise InputError(f"sheet {sheet.name!r} is empty")
    sample = [_format_cells(row) for row in cells[sample_indices]]
    row_numbers = sample_indices + (sheet.start or (0, 0))[0] + 1
    header = detect_header(sample, row_numbers.tolist(), sheet.width)
    has_header = header.body_index > header.start_index
    body = cells[sample_indices[header.start_index] + has_header :]
    texts = (cell for cell in body[:SAMPLE_ROW_COUNT].flat if isinstance(cell, str))
    decimal_mark = options.decimal or detect_decimal_mark(texts) or "point"

    columns = [_convert_cells(values, decimal_mark) for values in body.T]
    is_data, row_notes = find_data_rows(header.names, columns, decimal_mark)
    if as_text:
        columns = [pa.array(_format_cells(values), pa.string()) for values in body[is_data].T]
    elif not is_data.all():  # a skipped row may have been a column's only text
        columns = [_convert_cells(values, decimal_mark) for values in body[is_data].T]
    notes += header.notes + row_notes
    if error_count:
        notes.append(f"{format_count(error_count, 'formula error')} read as missing")
    return CellGrid(header.names, columns, decimal_mark, notes)


def _choose_sheet(content: bytes, sheet_name: str | None) -> tuple[CalamineSheet, list[str]]:
    """Return the sheet `sheet_name`, or else the visible one with the most cells, and notes."""
    try:
        _validate_unpacked_size(content)
        sheets = _load_sheets(CalamineWorkbook.from_filelike(io.BytesIO(content)), sheet_name)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"not a readable workbook ({error})") from None
    if not sheets:
        subject = "the workbook" if sheet_name is None else f"sheet {sheet_name!r}"
        raise InputError(f"{subject} is empty")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    logger.debug("reading sheet %r: %d rows, %d columns", sheet.name, sheet.height, sheet.width)
    note = f"sheet {sheet.name!r} is read, the largest of {len(sheets)} (--sheet takes another)"
    return sheet, [note] if len(sheets) > 1 else []


def _load_sheets(workbook: CalamineWorkbook, sheet_name: str | None) -> list[CalamineSheet]:
    """Load the non-empty sheets that match `sheet_name`, or all visible ones if it is None."""
    if sheet_name is None:
        names = [
            metadata.name
            for metadata in workbook.sheets_metadata
            if metadata.visible == SheetVisibleEnum.Visible
        ]
    else:
        names = [name for name in workbook.sheet_names if name.casefold() == sheet_name.casefold()]
        if not names:
            raise InputError(
                f"no sheet {sheet_name!r}; the sheets are {', '.join(workbook.sheet_names)}"
            )
    sheets = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
    return [sheet for sheet in sheets if sheet.height]


def _load_cells(sheet: CalamineSheet) -> tuple[npt.NDArray[np.object_], int]:
    """Return the cells and the number of errors. Text is trimmed; a blank or an error is None."""
    validate_shape(sheet.height, sheet.width)
    cells = np.array(sheet.to_python(preserve_errors=True, empty_as_none=True), object)
    cell_types = np.frompyfunc(type, 1, 1)(cells)
    is_text, is_error = np.equal(cell_types, str), np.equal(cell_types, CellError)
    cells[is_text] = np.fromiter((text.strip() or None for text in cells[is_text]), object)
    cells[is_error] = None
    first_row, first_column = sheet.start or (0, 0)
    with suppress(MergedCellsNotSupported):
        # A cell that is merged across rows holds the value of each of them.
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if top >= first_row and left >= first_column:
                merged = cells[top - first_row : bottom - first_row + 1, left - first_column :]
                merged[1:, :1] = merged[:1, :1]
    return cells, int(is_error.sum())


def _format_cells(values: npt.NDArray[np.object_]) -> list[str]:
    return ["" if value is None else format_cell(value) for value in values]


def _convert_cells(values: npt.NDArray[np.object_], decimal_mark: DecimalMark) -> pa.Array:
    cells = convert_objects(values)
    if decimal_mark == "point" or cells.type != pa.large_string():
        return cells
    # The numbers in a mixed column take the decimal mark of its text.
    localized_values = (
        format_cell(value).replace(".", ",") if isinstance(value, float) else value
        for value in values
    )
    return convert_objects(np.fromiter(localized_values, object))


def _validate_unpacked_size(content: bytes) -> None:
    """Check the size limits before parsing, which allocates each sheet's whole bounding box."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        validate_byte_count(byte_count, "the unpacked workbook")
        for member_name in archive.namelist():
            if not member_name.startswith("xl/worksheets/"):
                continue
            with archive.open(member_name) as file:
                last_cell = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)', file.read(4096))
            if last_cell:
                letters = reversed(last_cell[1])  # base 26, with A (byte 65) as 1
                column_count = sum(26**i * (letter - 64) for i, letter in enumerate(letters))
                validate_shape(int(last_cell[2]), column_count)
