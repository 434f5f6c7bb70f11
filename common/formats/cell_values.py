"""Convert a column of Python objects, from a DataFrame or a workbook, to an Arrow array."""

import datetime
import decimal
from contextlib import suppress

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from ..text import escape_surrogates

# A type belongs to its first match: `bool` derives from `int`, as `numpy.timedelta64` does from
# `numpy.integer`.
_KINDS: dict[str, tuple[type, ...]] = {
    "boolean": (bool, np.bool),
    "duration": (datetime.timedelta, np.timedelta64),
    "integer": (int, np.integer),
    "float": (float, np.floating),
    "decimal": (decimal.Decimal,),
    "timestamp": (datetime.date, np.datetime64),
    "time": (datetime.time,),
    "bytes": (bytes,),
    "nested": (list, set, dict, np.ndarray),
}


def convert_objects(values: npt.NDArray[np.object_]) -> pa.Array:
    """Convert `values` to their common type, or to text that keeps distinct values distinct."""
    if pd.api.types.infer_dtype(values) == "string":
        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(values, pa.large_string(), from_pandas=True)
    is_missing = pd.isna(values)
    kinds = set(map(_get_kind, set(map(type, values[~is_missing]))))
    values = np.where(is_missing, np.array(None), values)
    if "nested" in kinds:  # type inference leaves the column out, so the content is irrelevant
        return pa.nulls(len(values), pa.struct([]))
    with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
        if kinds == {"timestamp"}:  # PyArrow would cut the times off if the first value is a date
            return pa.array(pd.to_datetime(values.tolist(), utc=True))
        if kinds == {"duration"}:
            return pa.array(pd.to_timedelta(values))
        if kinds == {"integer", "float"}:  # raises for an integer that no float equals
            return pa.array(values, pa.float64())
        if len(kinds) <= 1 and None not in kinds:
            return pa.array(values)
    texts = [None if value is None else format_cell(value) for value in values]
    return pa.array(texts, pa.large_string())


def format_cell(value: object) -> str:
    """Format `value` as a CSV file would hold it."""
    match value:
        case float() | np.floating():
            return str(value).removesuffix(".0")
        case datetime.timedelta():
            sign = "-" if value < datetime.timedelta() else ""
            hours, remainder = divmod(abs(value), datetime.timedelta(hours=1))
            minutes_and_seconds = (datetime.datetime.min + remainder).time().isoformat()[2:]
            return f"{sign}{hours}{minutes_and_seconds}"
        case bytes():
            return value.decode(errors="backslashreplace")
    return escape_surrogates(value)


def _get_kind(value_type: type) -> str | None:
    return next((kind for kind, types in _KINDS.items() if issubclass(value_type, types)), None)
