"""Read Parquet files, after checking how far their encodings and compression expand."""

import base64

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..data.raw_table import RawTable
from ..data.read_options import ReadOptions
from ..errors import InputError
from .dataframe import convert_arrow_table, get_dictionary_names
from .limits import MAX_BYTES, validate_byte_count, validate_shape

# The decoded size of a value by its physical type. That of a string is its offset.
_VALUE_BYTES = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "BYTE_ARRAY": 4}
_MAX_BATCH_BYTES = 2**23
_MAX_BATCH_ROWS = 2**20
_SUBJECT = "the decoded table"


def read_parquet(content: bytes, options: ReadOptions) -> RawTable:
    """Read a Parquet file. Raises `InputError` if it is corrupt or exceeds the size limits."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        table = _read_flat_columns(content, file)
        # Parquet restores only the dictionaries of strings. The stored Arrow schema has them all.
        stored_schema = file.schema_arrow
        if encoded_schema := (file.metadata.metadata or {}).get(b"ARROW:schema"):
            stored_schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(encoded_schema)))
        return convert_arrow_table(table, get_dictionary_names(stored_schema))
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(f"not a readable Parquet file ({' '.join(str(error).split())})") from None


def _read_flat_columns(content: bytes, file: pq.ParquetFile) -> pa.Table:
    """Read the table. A nested column, which no model can use, is not decoded and has no fields."""
    metadata, schema = file.metadata, file.schema_arrow
    validate_shape(metadata.num_rows, len(schema))
    row_groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
    is_nested = [pa.types.is_nested(field.type) for field in schema]
    # A leaf's path starts with the name of its top-level column.
    nested_names = {field.name for field in schema if pa.types.is_nested(field.type)}
    chunks_by_leaf = {
        i: [row_group.column(i) for row_group in row_groups]
        for i, path in enumerate(file.reader.column_paths)
        if len(path) == 1 or path[0] not in nested_names
    }
    # Keeping the file's dictionaries saves a copy of each string for each of its occurrences.
    dictionary_leaves = [
        i
        for i, chunks in chunks_by_leaf.items()
        if file.schema.column(i).physical_type == "BYTE_ARRAY"
        and all(chunk.has_dictionary_page and not _shares_prefixes(chunk) for chunk in chunks)
    ]
    file = pq.ParquetFile(
        pa.BufferReader(content), metadata=metadata, read_dictionary=dictionary_leaves
    )
    _validate_decoded_size(file, chunks_by_leaf, set(dictionary_leaves))
    flat_columns = iter(file.reader.read_all(list(chunks_by_leaf)).columns)
    columns = [
        pa.nulls(metadata.num_rows, pa.struct([])) if nested else next(flat_columns)
        for nested in is_nested
    ]
    return pa.table(columns, schema.names, metadata=schema.metadata)


def _shares_prefixes(chunk: pq.ColumnChunkMetaData) -> bool:
    return "DELTA_BYTE_ARRAY" in chunk.encodings


def _validate_decoded_size(
    file: pq.ParquetFile,
    chunks_by_leaf: dict[int, list[pq.ColumnChunkMetaData]],
    dictionary_leaves: set[int],
) -> None:
    """Raise `InputError` if the columns would exceed `MAX_BYTES`, in constant memory."""
    row_count = file.metadata.num_rows
    byte_count, stored_byte_count = 0, 0
    # A string is no longer than its column's pages, but an encoding can repeat it in every row.
    max_lengths = {}
    for i, chunks in chunks_by_leaf.items():
        leaf = file.schema.column(i)
        sizes = [chunk.total_uncompressed_size for chunk in chunks]
        byte_count += row_count * _VALUE_BYTES.get(leaf.physical_type, max(leaf.length, 8))
        stored_byte_count += sum(sizes)
        if leaf.physical_type == "BYTE_ARRAY":
            if any(chunk.has_dictionary_page or _shares_prefixes(chunk) for chunk in chunks):
                max_lengths[i] = max(sizes)
            else:
                byte_count += sum(sizes)
    validate_byte_count(max(byte_count, stored_byte_count), _SUBJECT)
    if byte_count + row_count * sum(max_lengths.values()) <= MAX_BYTES:
        return
    for i, max_length in max_lengths.items():
        batch_size = _MAX_BATCH_ROWS if i in dictionary_leaves else _MAX_BATCH_BYTES // max_length
        row_groups = range(file.num_row_groups)
        for batch in file.reader.iter_batches(max(batch_size, 16), row_groups, [i]):
            byte_count += _count_string_bytes(batch.column(0))
            validate_byte_count(byte_count, _SUBJECT)


def _count_string_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return int(cells.nbytes)
    return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
