"""Decode bytes and split delimited text into columns of cells, for all text formats."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit

from ..errors import InputError
from .cells import MAX_EXACT_INTEGER
from .limits import MAX_CELLS, MAX_ROW_BYTES, create_row_size_error, validate_shape

_MIN_COLLAPSED_LENGTH = 100


def decode_text(content: bytes) -> str:
    """Decode `content` and convert line endings to line feeds. Raises `InputError` if binary."""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise InputError("the file is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = text.replace("\ufeff", "")  # concatenated files have byte order marks in the middle
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split_cells(
    text: str,
    column_count: int,
    delimiter: str,
    *,
    quoted: bool,
    start_offset: int = 0,
    end_offset: int | None = None,
    float_indices: Collection[int] = (),
    dictionary_indices: Collection[int] = (),
    missing_values: Collection[str] = ("",),
) -> list[pa.Array]:
    """Split delimited rows into one array per column.

    Parameters
    ----------
    text, column_count, delimiter
        The rows, the number of cells in each, and the character between cells.
    quoted
        Whether double quotes enclose cells.
    start_offset, end_offset
        The range of the rows in `text`, which saves a copy of it.
    float_indices
        The columns to parse as floats. If one of their cells is neither a float nor in
        `missing_values`, all columns are returned as strings. So is a column with a number
        above `MAX_EXACT_INTEGER`, because distinct integers could become equal floats.
    dictionary_indices
        The columns to dictionary-encode, unless they are floats. That suits few distinct values.
    missing_values
        The cells that become null in a float column.

    Returns
    -------
    list of pyarrow.Array
        Floats or trimmed strings. Trimming may leave duplicates in a dictionary.

    Raises
    ------
    pyarrow.ArrowInvalid
        If a non-blank row does not have `column_count` cells.
    InputError
        If the table or one row exceeds a size limit.
    """
    # Lines may be empty, so the rows are counted by their delimiters, and only if they are many.
    delimiter_count = text.count(delimiter) if len(text) > MAX_CELLS else 0
    validate_shape(delimiter_count // max(column_count - 1, 1), column_count)
    text_types = [
        pa.dictionary(pa.int32(), pa.string()) if i in dictionary_indices else pa.string()
        for i in range(column_count)
    ]

    def read_columns(float_indices: Collection[int]) -> list[pa.ChunkedArray]:
        types = [pa.float64() if i in float_indices else t for i, t in enumerate(text_types)]
        return _read_columns(
            text, slice(start_offset, end_offset), types, delimiter, missing_values, quoted=quoted
        )

    columns = None
    if float_indices:
        with suppress(pa.ArrowInvalid):
            columns = read_columns(float_indices)
            if inexact_indices := {i for i in float_indices if _has_large_integer(columns[i])}:
                columns = read_columns(set(float_indices) - inexact_indices)
    columns = columns or read_columns(())
    for i in range(column_count):  # in place, so that each original is freed at once
        columns[i] = _trim_cells(columns[i])
    pa.default_memory_pool().release_unused()
    return columns


def _read_columns(
    text: str,
    rows: slice,
    column_types: list[pa.DataType],
    delimiter: str,
    missing_values: Collection[str],
    *,
    quoted: bool,
) -> list[pa.ChunkedArray]:
    types_by_name = {str(i): column_type for i, column_type in enumerate(column_types)}

    def handle_invalid_row(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(delimiter + " \t") else "skip"

    # Small blocks stay in the CPU cache, but a row must fit in one block.
    block_size, use_threads = 2**20 + 2**10 * len(column_types), True
    while True:
        try:
            return pyarrow.csv.read_csv(  # type: ignore[no-any-return]
                pa.BufferReader(_copy_to_buffer(text, rows)),
                pyarrow.csv.ReadOptions(
                    use_threads=use_threads, block_size=block_size, column_names=list(types_by_name)
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter,
                    quote_char='"' if quoted else False,
                    newlines_in_values=quoted,
                    invalid_row_handler=None if use_threads else handle_invalid_row,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types_by_name, null_values=list(missing_values)
                ),
            ).columns
        except pa.ArrowInvalid as error:
            if use_threads and str(error).startswith("CSV parse error"):
                text, rows = _collapse_blank_lines(text[rows], delimiter), slice(None)
                use_threads = False
            elif not str(error).startswith("straddling object"):
                raise
            elif block_size < MAX_ROW_BYTES:
                block_size = MAX_ROW_BYTES
            else:
                longest_line = max(re.findall(r".+", text), key=len)
                location = f"the longest line starts with {longest_line[:30]!r}"
                raise create_row_size_error(location) from None


def _copy_to_buffer(text: str, rows: slice) -> pa.Buffer:
    """Copy `text[rows]` to an Arrow buffer that ends with a line feed.

    PyArrow's threads must hold no Python object. They may outlive a failed read, and one that needs
    the interpreter during shutdown blocks the exit.
    """
    start, stop, _ = rows.indices(len(text))
    *_, buffer = pa.array([text, "\n"], pa.large_string()).buffers()
    byte_count = len(buffer) - len(text[stop:].encode()) - (stop < len(text))
    return buffer[len(text[:start].encode()) : byte_count]


def _collapse_blank_lines(text: str, delimiter: str) -> str:
    """Remove long runs of blank lines, each of which would cost a call of a Python function."""
    return re.sub(
        rf"\n[ \t\n{re.escape(delimiter)}]*\n",
        lambda run: run[0] if len(run[0]) < _MIN_COLLAPSED_LENGTH else "\n",
        text,
    )


def _has_large_integer(numbers: pa.ChunkedArray) -> bool:
    extremes = pc.min_max(numbers).as_py().values()
    return any(abs(number or 0) >= MAX_EXACT_INTEGER for number in extremes)


def _trim_cells(cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Trim the text in `cells`, and narrow the indices of a dictionary."""
    if cells.type == pa.string():
        return pc.utf8_trim_whitespace(cells).combine_chunks()
    if not pa.types.is_dictionary(cells.type):
        return cells
    encoded = cells.combine_chunks()
    index_type = pa.from_numpy_dtype(np.min_scalar_type(-len(encoded.dictionary) - 1))
    return pa.DictionaryArray.from_arrays(
        encoded.indices.cast(index_type), pc.utf8_trim_whitespace(encoded.dictionary), safe=False
    )
