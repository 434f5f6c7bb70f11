"""Convert Arrow cells of any type to numbers, or to distinct texts and their indices."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data.table import Column, NumberFormat, count_codes
from ..types import FloatArray
from .durations import SECONDS_PER_DAY

BLANK_VALUES = ("", "?")
MAX_EXACT_INTEGER = 2**53
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

type Cells = pa.Array | pa.ChunkedArray


@dataclass(frozen=True)
class TextCells:
    """A column as indices into its distinct `texts`, with -1 for a blank cell."""

    codes: npt.NDArray[np.signedinteger]
    texts: pa.Array

    @cached_property
    def labels(self) -> list[str]:
        return list(self.texts.to_pylist())

    @cached_property
    def label_counts(self) -> Counter[str]:
        row_counts = count_codes(self.codes, len(self.texts))
        return Counter(dict(zip(self.labels, row_counts.tolist(), strict=True)))

    def expand(self, values: FloatArray) -> FloatArray:
        """Return each row's element of `values`, which has one per text. A blank cell gives NaN."""
        return np.asarray(np.append(values, np.nan)[self.codes])


def get_value_type(cells: Cells) -> pa.DataType:
    """Return the type of the values, whether or not `cells` are dictionary-encoded."""
    return cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type


def to_float_array(cells: Cells) -> FloatArray:
    """Convert numbers, or text that spells plain numbers, to floats. Null gives NaN."""
    numbers = pc.cast(cells, pa.float64(), safe=False)
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def convert_typed_cells(name: str, cells: Cells, missing: Collection[str]) -> Column | None:
    """Convert cells of a numeric or temporal type. Return None for any other type.

    The numbers in `missing` are missing values.
    """
    value_type, number_format = get_value_type(cells), NumberFormat()
    if pa.types.is_temporal(value_type):
        is_date = pa.types.is_date(value_type) or pa.types.is_timestamp(value_type)
        number_format = NumberFormat("date" if is_date else "duration")
        values = _to_days(pc.cast(cells, value_type))
    elif pa.types.is_decimal(value_type):  # a direct cast is not rounded like a cast of the text
        values = to_float_array(pc.cast(cells, pa.string()))
    elif pa.types.is_integer(value_type) or pa.types.is_floating(value_type):
        values = to_float_array(cells)
    else:
        return None
    column = Column.from_numbers(name, values)
    if missing:
        sentinels = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce")
        column.values[np.isin(column.values, sentinels)] = np.nan
    return replace(column, number_format=number_format)


def encode_text_cells(
    cells: Cells, missing: Collection[str], *, is_verbatim: bool = False
) -> TextCells:
    """Convert `cells` to trimmed, normalized text. A cell in `missing` is blank.

    With `is_verbatim`, the text is unchanged, and an empty cell is a value.
    """
    encoded = pc.dictionary_encode(cells)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    texts = _format_values(encoded.dictionary)
    if not is_verbatim:
        texts = pc.utf8_trim_whitespace(texts)
        missing = [*BLANK_VALUES, *missing]
    # The narrowest type that holds the indices and -1 saves memory and time on a long column.
    index_type = np.min_scalar_type(-len(texts) - 1)
    indices = pc.cast(encoded.indices, pa.from_numpy_dtype(index_type)).fill_null(-1).to_numpy()
    is_used = np.zeros(len(texts) + 1, bool)
    is_used[indices] = True
    is_value = is_used[:-1] & ~np.asarray(pc.is_in(texts, pa.array(missing, texts.type)))
    if not is_verbatim and not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        # NFKC normalizes combining accents, full-width digits and no-break spaces.
        normalized = [text and unicodedata.normalize("NFKC", text) for text in texts.to_pylist()]
        texts = pa.array(normalized, texts.type)
    distinct = pc.if_else(is_value, texts, None).dictionary_encode()
    code_map = np.concatenate([distinct.indices.fill_null(-1), [-1]], dtype=index_type)
    return TextCells(code_map[indices], distinct.dictionary)


def _format_values(values: pa.Array) -> pa.Array:
    if not pa.types.is_boolean(values.type) and not pa.types.is_floating(values.type):
        with suppress(pa.ArrowInvalid):  # raised for bytes that are not UTF-8
            return pc.cast(values, pa.large_string())
    texts = [
        None if pd.isna(value) else str(value).removesuffix(".0") for value in values.to_pylist()
    ]
    return pa.array(texts, pa.large_string())


def _to_days(cells: Cells) -> FloatArray:
    if pa.types.is_date(cells.type):
        cells = pc.cast(cells, pa.timestamp("ms"))
    ticks = pc.cast(cells, pa.int32() if cells.type.bit_width == 32 else pa.int64())
    return to_float_array(ticks) / (SECONDS_PER_DAY * _TICKS_PER_SECOND[cells.type.unit])
