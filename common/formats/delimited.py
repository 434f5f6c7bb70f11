"""Read CSV and TSV files, including spreadsheet exports with titles, footers and totals."""

import csv
import io
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import pyarrow as pa

from ..data.column_roles import TARGET_NAMES
from ..data.raw_table import DecimalMark, RawColumn, RawTable
from ..data.read_options import ReadOptions
from ..errors import InputError
from .dialect import CsvDialect, detect_dialect, iterate_records
from .limits import MAX_ROW_BYTES, create_row_size_error
from .numbers import detect_decimal_mark
from .row_filters import MAX_TRAILING_ROWS, describe_footer, find_data_rows
from .tokenizer import decode_text, split_cells

logger = logging.getLogger(__name__)

# A column with at most this many distinct values may hold codes, such as 1.1 and 1.10.
MAX_CODE_COUNT = 50

_MAX_SAMPLE_CELLS = 100_000
# A number without a leading zero, and with at most 15 digits before any decimal point.
_MEASUREMENT = re.compile(
    r"[+-]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
)


@dataclass
class CellGrid:
    """The header and the cells of a delimited file or a sheet, before type inference."""

    names: list[str]
    columns: list[pa.Array]
    decimal_mark: DecimalMark | None
    notes: list[str]

    def to_raw_table(self) -> RawTable:
        """Wrap the same cells in a `RawTable`."""
        columns = list(map(RawColumn, self.names, self.columns, strict=True))
        return RawTable(columns, notes=self.notes, decimal_mark=self.decimal_mark)


def read_raw_delimited(content: bytes, options: ReadOptions) -> RawTable:
    """Read a file delimited by commas, tabs, semicolons or vertical bars."""
    return read_grid(content, options).to_raw_table()


def read_grid(content: bytes, options: ReadOptions | None = None) -> CellGrid:
    """Split a delimited file into text cells, without empty rows, repeated headers or totals.

    With `options`, columns of measurements may be returned as floats, which is several times
    faster. Raises `InputError` for an empty file, a malformed row or an exceeded size limit.
    """
    text = decode_text(content)
    return read_body(text, detect_dialect(text, options.nominal if options else ()), options)


def read_body(
    text: str,
    dialect: CsvDialect,
    options: ReadOptions | None,
    *,
    is_first: bool = True,
    is_last: bool = True,
) -> CellGrid:
    """Read the rows of `text`, which may be one of several parts of a file."""
    sample_cells = chain.from_iterable(record.cells for record in dialect.sample)
    decimal_mark = detect_decimal_mark(islice(sample_cells, _MAX_SAMPLE_CELLS))
    if decimal_mark is None and dialect.delimiter == ",":
        decimal_mark = "point"
    logger.debug(
        "delimiter %r, decimal mark %s, %d columns, table starts on line %d",
        dialect.delimiter,
        decimal_mark,
        len(dialect.names),
        dialect.header_line_number,
    )
    float_indices: set[int] = set()
    dictionary_indices: set[int] = set()
    if options is not None:
        rows = [
            record.cells for record in dialect.sample if len(record.cells) >= len(dialect.names)
        ]
        samples = [set(cells) for cells in zip(*rows, strict=False)]
        dictionary_indices = {i for i, cells in enumerate(samples) if len(cells) * 2 <= len(rows)}
        if (options.decimal or decimal_mark) == "point":
            candidates = _find_attribute_indices(dialect.names, options) if rows else []
            float_indices = {i for i in candidates if _is_measurement(samples[i] - {""})}
    end_offset, footer_notes = _find_body_end(text, dialect) if is_last else (len(text), [])
    split = partial(
        split_cells,
        column_count=len(dialect.names),
        float_indices=float_indices,
        dictionary_indices=dictionary_indices,
    )
    columns = _split_body(text, end_offset, dialect, split)
    is_data, notes = find_data_rows(
        dialect.names,
        columns,
        (options and options.decimal) or decimal_mark,
        is_first=is_first,
        is_last=is_last,
    )
    if not is_data.all():
        mask = pa.array(is_data)
        for i in range(len(columns)):  # in place, so that each original is freed at once
            columns[i] = columns[i].filter(mask)
    return CellGrid(dialect.names, columns, decimal_mark, dialect.notes + notes + footer_notes)


def _find_attribute_indices(names: list[str], options: ReadOptions) -> list[int]:
    """Return the indices of the columns that cannot become the target, a group or nominal."""
    keys = [name.casefold() for name in names]
    text_keys = {name.strip().casefold() for name in (*options.nominal, options.target) if name}
    if not text_keys <= set(keys):  # a generated name, such as `unnamed_3`
        return []
    ignored_keys = {"", *(name.strip().casefold() for name in options.ignore)}
    last_keys = [key for key in keys if key not in ignored_keys][-1:]
    text_keys |= {*TARGET_NAMES, *last_keys, (options.group_column or "").strip().casefold()}
    return [i for i, key in enumerate(keys[:-1]) if key not in text_keys]


def _is_measurement(cells: set[str]) -> bool:
    """Return whether the distinct `cells` are many plain numbers, which floats keep distinct."""
    return (
        len(cells) > MAX_CODE_COUNT
        and all(map(_MEASUREMENT.fullmatch, cells))
        and len(set(map(float, cells))) == len(cells)
    )


def _find_body_end(text: str, dialect: CsvDialect) -> tuple[int, list[str]]:
    """Return the offset at which only blank lines and footers follow, and a note for each footer.

    A footer is a phrase on a line with too few cells. Unless that is its only cell, it may be a
    truncated row, so a blank line must precede the footers.
    """
    blank_characters = f" \t\n{dialect.delimiter}"
    end_offset = filled_offset = _find_filled_end(text, len(text), blank_characters)
    notes: list[str] = []
    unconfirmed_notes: list[str] = []
    for _ in range(MAX_TRAILING_ROWS):
        if filled_offset <= dialect.body_offset:
            break
        start_offset = text.rfind("\n", 0, filled_offset) + 1
        line = text[start_offset : text.find("\n", filled_offset) + 1 or None]
        record = next(iterate_records(line, dialect.delimiter), None)
        if record is None or line.count('"') % 2 or len(line) > MAX_ROW_BYTES:
            break
        if len(record.cells) >= len(dialect.names) or " " not in record.cells[0]:
            break
        unconfirmed_notes.insert(0, describe_footer(line.strip()))
        filled_offset = _find_filled_end(text, start_offset, blank_characters)
        if (
            len(record.cells) == 1 == len(unconfirmed_notes)
            or text.count("\n", filled_offset, start_offset) > 1
        ):
            end_offset, notes, unconfirmed_notes = filled_offset, unconfirmed_notes + notes, []
    return text.find("\n", end_offset) + 1 or len(text), notes


def _find_filled_end(text: str, end_offset: int, blank_characters: str) -> int:
    """Return `len(text[:end_offset].rstrip(blank_characters))`, without a copy of `text`."""
    while end_offset:
        start_offset = max(end_offset - 2**16, 0)
        if filled_part := text[start_offset:end_offset].rstrip(blank_characters):
            return start_offset + len(filled_part)
        end_offset = start_offset
    return 0


def _split_body(
    text: str, end_offset: int, dialect: CsvDialect, split: Callable[..., list[pa.Array]]
) -> list[pa.Array]:
    """Call `split` on the rows between the header and `end_offset`."""
    delimiter, start_offset = dialect.delimiter, dialect.body_offset
    has_quotes = text.find('"', start_offset, end_offset) >= 0
    # PyArrow would keep the quotes of `a, "b"`, and extend an unclosed quote over later rows.
    if not has_quotes or (
        text.find(f'{delimiter} "', start_offset, end_offset) < 0
        and text.count('"', start_offset, end_offset) % 2 == 0
    ):
        with suppress(pa.ArrowInvalid):
            return split(
                text,
                delimiter=delimiter,
                quoted=has_quotes,
                start_offset=start_offset,
                end_offset=end_offset,
            )
    logger.debug("rows are irregular; parsing them with the csv module")
    body = _normalize_body(text[:end_offset], dialect)
    return split(body, delimiter=",", quoted=True)


def _normalize_body(text: str, dialect: CsvDialect) -> str:
    """Rewrite the rows as standard CSV. Raises `InputError` for a malformed row."""
    column_count = len(dialect.names)
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for record in iterate_records(text, dialect.delimiter, dialect.body_offset):
        record.line_number += dialect.line_offset
        row_text = text[record.start_offset : record.end_offset - 1]
        if row_text.count('"') % 2 and "\n" in row_text:
            raise InputError(f"line {record.line_number}: unclosed quote")
        if len(row_text) > MAX_ROW_BYTES:
            raise create_row_size_error(f"it starts on line {record.line_number}")
        if len(record.cells) < column_count or any(record.cells[column_count:]):
            raise InputError(
                f"line {record.line_number} has {len(record.cells)} values, but the header on "
                f"line {dialect.header_line_number} has {column_count}"
            )
        writer.writerow(record.cells[:column_count])
    return buffer.getvalue()
