"""Impute and scale numeric columns, so that any finite number gives a usable value."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from ...common.config.portfolio import Preprocessing
from ...common.types import FloatArray

# A column is compressed if its range exceeds its typical deviation by this factor. Scaling alone
# would make its ordinary values equal in the single precision that trees use.
MAX_RANGE_RATIO = 1e7
# In a compressed column, values up to this many typical deviations from the median stay linear.
LINEAR_RANGE_RATIO = 1e3
# The variance of numbers beyond this magnitude, or below its inverse, overflows or underflows.
MAX_MAGNITUDE = 1e100
# Standardized values are clipped to this, which only new rows can reach.
MAX_STANDARD_SCORE = 1e9
_SAMPLE_SIZE = 1000
_MAX_FLOAT = 1e300


class Compression(NamedTuple):
    """A monotonic map: multiply by `2**exponent`, then flatten outside `low` to `high`.

    A double logarithm keeps any outlier within 7 typical deviations of that range, so that it does
    not dominate a linear model.
    """

    exponent: int
    low: float
    high: float

    @classmethod
    def fit(cls, values: FloatArray, median: float, deviation: float) -> Self:
        """Fit the map to `values`, which have that `median` and typical `deviation` from it."""
        exponent = -int(np.frexp(deviation or median)[1])
        scaled = np.ldexp(values, exponent)
        ordinary = scaled[abs(scaled - np.ldexp(median, exponent)) <= LINEAR_RANGE_RATIO]
        return cls(exponent, float(ordinary.min()), float(ordinary.max()))

    def apply(self, values: FloatArray) -> FloatArray:
        """Return the compressed `values`. NaN stays NaN."""
        scaled = np.ldexp(values, self.exponent).clip(-_MAX_FLOAT, _MAX_FLOAT)
        linear = scaled.clip(self.low, self.high)
        excess = scaled - linear
        return np.asarray(linear + np.sign(excess) * np.log1p(np.log1p(abs(excess))))


@dataclass(frozen=True)
class NumberEncoding:
    """The compression of extreme columns, the medians that replace missing values, and a scaler."""

    compressions: dict[int, Compression]  # by column index
    medians: FloatArray
    scaler: Any

    @classmethod
    @np.errstate(over="ignore")
    def fit(cls, block: FloatArray, preprocessing: Preprocessing) -> tuple[Self, FloatArray]:
        """Fit an encoding on `block`, which it overwrites, and return it with the encoded block."""
        compressions = _fit_compressions(block)
        _compress(block, compressions)
        medians = _compute_medians(block)
        _impute(block, medians)
        scaler = MinMaxScaler(clip=True) if preprocessing == "minmax" else StandardScaler()
        encoding = cls(compressions, medians, scaler.fit(block))
        return encoding, encoding._scale(block)

    @np.errstate(over="ignore")
    def encode(self, block: FloatArray) -> FloatArray:
        """Return the encoded `block`, which it overwrites."""
        _compress(block, self.compressions)
        _impute(block, self.medians)
        return self._scale(block)

    def _scale(self, block: FloatArray) -> FloatArray:
        if isinstance(self.scaler, MinMaxScaler):
            block *= self.scaler.scale_
            block += self.scaler.min_
            return block.clip(0, 1, out=block)
        block -= self.scaler.mean_
        block /= self.scaler.scale_
        return block.clip(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE, out=block)


def _fit_compressions(block: FloatArray) -> dict[int, Compression]:
    """Fit a compression for each column with extreme values. A sample shows what is typical."""
    sample = block[:: 1 + len(block) // _SAMPLE_SIZE]
    medians = _compute_lower_medians(sample)
    distances = abs(sample - medians).clip(max=_MAX_FLOAT * 1e8)
    deviations = np.nan_to_num(_compute_lower_medians(np.where(distances > 0, distances, np.nan)))
    minima, maxima = np.fmin.reduce(block), np.fmax.reduce(block)
    magnitudes = np.maximum(abs(minima), abs(maxima))
    is_extreme = (deviations > 0) & (maxima - minima > MAX_RANGE_RATIO * deviations)
    is_extreme |= (magnitudes > MAX_MAGNITUDE) | (
        (magnitudes > 0) & (magnitudes < 1 / MAX_MAGNITUDE)
    )
    medians = np.where(np.isnan(medians), maxima, medians)
    return {
        i: Compression.fit(block[:, i], medians[i], deviations[i])
        for i in np.flatnonzero(is_extreme).tolist()
    }


def _compute_lower_medians(block: FloatArray) -> FloatArray:
    """Return each column's middle value, ignoring NaN. Unlike a mean of two, it cannot overflow."""
    middle_indices = (np.count_nonzero(~np.isnan(block), axis=0) - 1) // 2
    return np.sort(block, axis=0)[middle_indices, np.arange(block.shape[1])]


def _compute_medians(block: FloatArray) -> FloatArray:
    """Return each column's median, ignoring NaN, or 0 if it has no value."""
    ordered = np.sort(block, axis=0)
    value_counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    middle_values = ordered[[(value_counts - 1) // 2, value_counts // 2], range(block.shape[1])]
    return np.asarray(np.nan_to_num(middle_values.mean(axis=0)))


def _compress(block: FloatArray, compressions: dict[int, Compression]) -> None:
    for i, compression in compressions.items():
        block[:, i] = compression.apply(block[:, i])


def _impute(block: FloatArray, medians: FloatArray) -> None:
    np.copyto(block, medians, where=np.isnan(block))
