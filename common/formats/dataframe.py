"""Read tables that are in memory: DataFrames, Arrow tables, arrays and lists of rows."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import scipy.sparse

from ..data.raw_table import RawColumn, RawTable
from ..data.read_options import ReadOptions
from ..data.table import Table
from ..errors import InputError
from ..text import escape_surrogates
from .cell_values import convert_objects
from .limits import validate_shape
from .type_inference import infer_table

_TRANSPOSE_BLOCK_BYTES = 2**18


@runtime_checkable
class ArrowStream(Protocol):
    """A table with the Arrow stream interface, such as a Polars DataFrame or a PyArrow table."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Frame = pd.DataFrame | ArrowStream


def read_dataframe(data: object, options: ReadOptions) -> Table:
    """Read `data` as `read_raw_frame` does, and infer the column types."""
    return infer_table(read_raw_frame(data), options)


def read_raw_frame(data: object) -> RawTable:
    """Wrap the columns of `data`, without a copy where their memory layout allows it.

    `data` is a pandas DataFrame (whose index is ignored), an `ArrowStream`, a two-dimensional,
    structured or sparse array, a list of rows or of dicts, or a dict of columns. Unnamed columns
    are named "0", "1" and so on. Raises `InputError` for anything else, or an exceeded size limit.
    """
    try:
        if isinstance(data, pd.DataFrame):
            validate_shape(*data.shape)
            columns = [
                _convert_series(escape_surrogates(name), series) for name, series in data.items()
            ]
            return RawTable(columns, notes=_describe_index(data.index.names))
        if isinstance(data, ArrowStream) and not isinstance(data, pd.Series):
            return convert_arrow_table(pa.table(data))
        if isinstance(data, list | tuple | Mapping) and not hasattr(data, "toarray"):
            return read_raw_frame(_build_object_frame(data))
        return RawTable(_convert_array(data))
    except InputError:
        raise
    except (pa.ArrowException, TypeError, ValueError) as error:
        if isinstance(error, MemoryError):
            raise
        raise InputError(f"the {type(data).__name__} is not a table ({error})") from None


def convert_arrow_table(table: pa.Table, nominal_names: Collection[str] | None = None) -> RawTable:
    """Wrap the columns of `table`, except a saved pandas index.

    The columns in `nominal_names`, by default the dictionary-encoded ones, are nominal. So are
    those that were pandas categoricals.
    """
    validate_shape(*table.shape)
    if nominal_names is None:
        nominal_names = get_dictionary_names(table.schema)
    try:
        metadata = table.schema.pandas_metadata
        index_names = [name for name in metadata["index_columns"] if name in table.column_names]
        categorical_names = {
            column["field_name"]
            for column in metadata["columns"]
            if column["pandas_type"] == "categorical"
        }
    except ValueError, TypeError, KeyError:  # not saved by pandas
        index_names, categorical_names = [], set()
    nominal_names = {*nominal_names, *categorical_names}
    columns = [
        RawColumn(name, _normalize_type(cells), is_nominal=name in nominal_names)
        for name, cells in zip(table.column_names, table.columns, strict=True)
        if name not in index_names
    ]
    given_names = [name for name in index_names if not name.startswith("__index_level_")]
    return RawTable(columns, notes=_describe_index(given_names))


def get_dictionary_names(schema: pa.Schema) -> set[str]:
    """Return the names of the dictionary-encoded columns, which are Arrow's categoricals."""
    return {field.name for field in schema if pa.types.is_dictionary(field.type)}


def _describe_index(names: Iterable[object]) -> list[str]:
    return [
        f"the index {escape_surrogates(name)!r} is not a column; reset_index() makes it one"
        for name in names
        if name is not None
    ]


def _build_object_frame(data: Sequence[Any] | Mapping[Any, Any]) -> pd.DataFrame:
    """Build a frame of the original objects: pandas would round integers beside a missing value."""
    if isinstance(data, Sequence) and not all(isinstance(row, Mapping) for row in data):
        for row_number, row in enumerate(data, start=1):
            if isinstance(row, str | bytes | Mapping) or not isinstance(row, Iterable):
                raise InputError(
                    f"row {row_number} must be a list of values; got {type(row).__name__}"
                )
            if len(row) != len(data[0]):  # type: ignore[arg-type]
                raise InputError(
                    f"row {row_number} has {len(row)} values, but row 1 has {len(data[0])}"  # type: ignore[arg-type]
                )
    return pd.DataFrame(data, dtype=object)


def _convert_array(data: Any) -> list[RawColumn]:
    if not isinstance(data, np.ndarray) and scipy.sparse.issparse(data) and data.ndim == 2:
        validate_shape(*data.shape)
        data = data.toarray(order="F")
    array = data if np.ma.isMaskedArray(data) else np.asarray(data)
    if array.dtype.names and array.ndim == 1:
        validate_shape(len(array), len(array.dtype.names))
        return [RawColumn(name, _convert_values(array[name])) for name in array.dtype.names]
    if array.ndim != 2:
        raise InputError(
            "the data must be a DataFrame, a two-dimensional array or a list of rows; "
            f"got {type(data).__name__} with shape {array.shape}"
        )
    validate_shape(*array.shape)
    return [RawColumn(str(i), _convert_values(row)) for i, row in enumerate(_transpose(array))]


def _transpose(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Transpose `array` to contiguous rows, in blocks that stay in the CPU cache."""
    if array.flags.f_contiguous or np.ma.isMaskedArray(array):
        return array.T
    transposed = np.empty(array.shape[::-1], array.dtype)
    step = max(_TRANSPOSE_BLOCK_BYTES // array[0].nbytes, 16)
    for start in range(0, len(array), step):
        transposed[:, start : start + step] = array[start : start + step].T
    return transposed


def _convert_series(name: str, series: pd.Series) -> RawColumn:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, levels = series.cat.codes.to_numpy(), _convert_levels(series.cat.categories)
        cells = pa.DictionaryArray.from_arrays(codes, levels, mask=codes < 0, safe=False)
        return RawColumn(name, cells, is_nominal=True)
    if isinstance(series.dtype, pd.SparseDtype):
        series = pd.Series(np.asarray(series))
    if isinstance(series.dtype, np.dtype):
        return RawColumn(name, _convert_values(series.to_numpy()))
    try:
        cells = pa.array(series.array)
    except pa.ArrowException, TypeError, ValueError:  # a third-party extension type
        cells = convert_objects(series.to_numpy(object))
    return RawColumn(name, _normalize_type(cells), is_nominal=pa.types.is_dictionary(cells.type))


def _convert_levels(categories: pd.Index) -> pa.Array:
    levels = _convert_series("", categories.to_series()).cells
    return levels.combine_chunks() if isinstance(levels, pa.ChunkedArray) else levels


def _convert_values(values: npt.NDArray[Any]) -> pa.Array | pa.ChunkedArray:
    """Convert a NumPy column. A float column keeps NaN, rather than null, for a missing value."""
    if np.ma.isMaskedArray(values):
        return _normalize_type(convert_objects(np.fromiter(values.tolist(), object)))
    if values.ndim == 1 and values.dtype.kind in "biufmM":
        if values.dtype.kind in "mM":  # pandas converts the units that Arrow lacks
            return pa.array(pd.array(values))
        native_type = np.float64 if values.itemsize > 8 else values.dtype.newbyteorder("=")
        return pa.array(values.astype(native_type, copy=False))
    objects = values.astype(object, copy=False) if values.ndim == 1 else np.fromiter(values, object)
    return _normalize_type(convert_objects(objects))


def _normalize_type(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Convert the Arrow types that few compute functions accept, and bytes that are text."""
    cell_type = cells.type
    if isinstance(cell_type, pa.BaseExtensionType):
        values = cells.to_pandas()
        if isinstance(values.dtype, pd.PeriodDtype):
            return pa.array(values.dt.to_timestamp())
        if cell_type.extension_name == "arrow.uuid":
            values = pd.Series(cells.to_pylist())
        return _normalize_type(convert_objects(values.to_numpy(object)))
    if pa.types.is_run_end_encoded(cell_type):
        return _normalize_type(pc.run_end_decode(cells))
    if pa.types.is_dictionary(cell_type):
        if isinstance(cells, pa.ChunkedArray):
            if cells.num_chunks != 1:
                chunks = [_normalize_type(chunk) for chunk in cells.chunks]
                return pa.chunked_array(chunks) if chunks else pa.nulls(0)
            cells = cells.chunk(0)
        levels = _normalize_type(cells.dictionary)
        return pa.DictionaryArray.from_arrays(cells.indices, levels, safe=False)
    if cell_type in (pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view()):
        with suppress(pa.ArrowInvalid):  # not UTF-8
            return cells.cast(pa.large_string())
    return cells
