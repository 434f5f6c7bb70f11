"""Read a delimited or Parquet file in parts, so that its size is not limited by memory."""

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace as replace_fields
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from msgspec.structs import replace

from ..data.raw_table import RawTable
from ..data.read_options import ReadOptions
from ..errors import InputError
from .dataframe import convert_arrow_table
from .delimited import read_body, read_raw_delimited
from .dialect import detect_dialect
from .limits import MAX_ROW_BYTES, create_row_size_error
from .readers import READERS, convert_exceptions, read_raw_table, split_file_name
from .tokenizer import decode_text

PART_BYTES = 2**22


def iter_raw_tables(
    path: Path, options: ReadOptions, text_columns: Iterable[str] = ()
) -> Iterator[RawTable]:
    """Yield consecutive parts of what `read_raw_table` returns. Other formats have one part."""
    options = replace(options, nominal=(*options.nominal, *text_columns))
    extension, is_compressed = split_file_name(path)[1], path.suffix.lower() == ".gz"
    if path.is_file() and READERS.get(extension) is read_raw_delimited:
        with convert_exceptions(extension):
            yield from _iter_delimited_parts(_iter_row_blocks(path, is_compressed), options)
    elif path.is_file() and extension == ".parquet" and not is_compressed:
        with convert_exceptions(extension):
            yield from _iter_parquet_parts(path)
    else:
        yield read_raw_table(path, options)


def _iter_parquet_parts(path: Path) -> Iterator[RawTable]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        row_count = max(PART_BYTES // (8 * max(len(file.schema_arrow), 1)), 1000)
        for batch in file.iter_batches(row_count):
            yield convert_arrow_table(pa.Table.from_batches([batch]))
        if not file.metadata.num_rows:
            yield convert_arrow_table(file.schema_arrow.empty_table())


def _iter_delimited_parts(blocks: Iterator[bytes], options: ReadOptions) -> Iterator[RawTable]:
    """Read every block with the first one's dialect. Only the last may end in totals or notes."""
    dialect, line_offset = None, 0
    for block, next_block in pairwise(chain(blocks, [None])):
        text, is_first = decode_text(block or b""), dialect is None
        dialect = (
            replace_fields(dialect, body_offset=0, line_offset=line_offset, notes=[])
            if dialect
            else detect_dialect(text, options.nominal)
        )
        grid = read_body(text, dialect, options, is_first=is_first, is_last=next_block is None)
        yield grid.to_raw_table()
        line_offset += text.count("\n")
    if dialect is None:
        raise InputError("the file is empty")


def _iter_row_blocks(path: Path, is_compressed: bool) -> Iterator[bytes]:
    """Yield blocks of whole rows. The last is at least as large as a part, or is the only one."""
    try:
        with (gzip.open if is_compressed else open)(path, "rb") as file:
            stream: Any = file
            is_utf16 = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            file.seek(0)
            if is_utf16:  # its line feeds cannot be found as bytes
                stream = codecs.EncodedFile(stream, "utf-8", "utf-16")
            pending = b""
            while more := stream.read(PART_BYTES):
                pending += more
                while len(pending) >= 2 * PART_BYTES and (end := _find_row_end(pending)):
                    yield pending[:end]
                    pending = pending[end:]
            if pending:
                yield pending
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"corrupt or truncated gzip file ({error})") from None


def _find_row_end(content: bytes) -> int | None:
    """Return the end of the first row that passes `PART_BYTES`, or None if more must be read."""
    line_end = b"\n" if b"\n" in content else b"\r"
    first_end = end = content.find(line_end, PART_BYTES) + 1
    quote_count = content.count(b'"', 0, end)
    while end and quote_count % 2:  # the line ends within a quoted cell
        next_end = content.find(line_end, end) + 1
        quote_count, end = quote_count + content.count(b'"', end, next_end), next_end
    if end or len(content) < PART_BYTES + MAX_ROW_BYTES:
        return end or None
    if not first_end:
        raise create_row_size_error("it has no line break")
    return first_end  # no cell is that long, so the odd quote is literal, as in `5" nail`
