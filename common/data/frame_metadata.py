"""Build DataFrames that remember which of their numbers were dates, durations or quantities.

A model that is fitted on such a frame can then read new rows that still have the original text.
"""

from collections.abc import Sequence

import msgspec
import pandas as pd

from .table import Column, NumberFormat, to_typed_labels

_ATTRS_KEY = "metaloom.number_formats"


def build_frame(columns: Sequence[Column], index: pd.Index | None = None) -> pd.DataFrame:
    """Return `columns` as a DataFrame, with their number formats in `attrs`."""
    frame = pd.DataFrame({column.name: column.to_pandas() for column in columns}, index, copy=False)
    formats = {
        column.name: column.number_format
        for column in columns
        if column.number_format != NumberFormat()
    }
    if formats:
        # One string, because pandas deep-copies `attrs` in every operation.
        frame.attrs[_ATTRS_KEY] = msgspec.json.encode(formats).decode()
    return frame


def build_target(target: Column, *, keep_strings: bool = False) -> pd.Series:
    """Return `target` as a Series. Unless `keep_strings`, integer and boolean classes are typed."""
    series = pd.Series(target.to_pandas(), name=target.name)
    if target.levels is None or keep_strings:
        return series
    labels = to_typed_labels(target.levels)
    if labels.dtype == object:
        return series
    return pd.Series(labels[target.codes], name=target.name).where(target.is_present)


def get_number_formats(data: object) -> dict[str, NumberFormat]:
    """Return the formats that `build_frame` stored in `data`, by column name."""
    encoded = data.attrs.get(_ATTRS_KEY, "{}") if isinstance(data, pd.DataFrame) else "{}"
    return msgspec.json.decode(encoded, type=dict[str, NumberFormat])
