"""The JSON form of a run's score statistics. A confusion matrix of many classes is sparse."""

from typing import Any

import numpy as np
from msgspec import Struct

# Below this, a dense matrix is short anyway, and faster to decode.
_MIN_SPARSE_CLASS_COUNT = 16
_MAX_SPARSE_DENSITY = 1 / 3


class SparseConfusion(Struct):
    """The nonzero cells of a confusion matrix of `size` classes, in row-major order."""

    size: int
    gaps: list[int]  # between the flat indices of consecutive cells, starting from 0
    counts: list[int]


EncodedStatistics = list[list[int | float]] | SparseConfusion


def encode_confusion(confusion: Any) -> EncodedStatistics:
    """Return the shorter form of a confusion matrix."""
    confusion, size = np.asarray(confusion), len(confusion)
    if size < _MIN_SPARSE_CLASS_COUNT or (confusion != 0).mean() > _MAX_SPARSE_DENSITY:
        dense: list[list[int | float]] = confusion.tolist()
        return dense
    cells = np.flatnonzero(confusion)
    return SparseConfusion(size, np.diff(cells, prepend=0).tolist(), confusion.flat[cells].tolist())


def decode_statistics(encoded: EncodedStatistics) -> Any:
    """Return score statistics as a dense array or nested lists."""
    if not isinstance(encoded, SparseConfusion):
        return (
            encoded if len(encoded) < _MIN_SPARSE_CLASS_COUNT else narrow_dtype(np.array(encoded))
        )
    confusion = np.zeros((encoded.size, encoded.size), np.min_scalar_type(max(encoded.counts)))
    confusion.flat[np.cumsum(encoded.gaps)] = encoded.counts
    return confusion


def narrow_dtype(confusion: Any) -> Any:
    """Return a large `confusion` in few bytes: a label holds hundreds, of up to 500 by 500."""
    if len(confusion) < _MIN_SPARSE_CLASS_COUNT:
        return confusion
    return confusion.astype(np.min_scalar_type(confusion.max()))
