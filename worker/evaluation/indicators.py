"""Encode nominal levels and the words of free text as indicators, which are 0 or 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse

from ...common.data.table import Column
from ...common.types import IntArray

MAX_WORD_COUNT = 256

RowSelector = IntArray | slice


@dataclass(frozen=True)
class LevelEncoding:
    """One indicator for each level of the training rows. A missing value is a level, named None.

    With `max_levels` or more levels, the infrequent and the unseen ones share a last indicator.
    With fewer, an unseen level has none.
    """

    levels: list[str | None]  # those with an indicator, in its order
    has_shared_indicator: bool

    @classmethod
    def fit(cls, column: Column, rows: RowSelector, max_levels: int) -> Self:
        """Choose the levels of `rows` that get an indicator."""
        levels = [*(column.levels or ()), None]
        level_counts = np.bincount(column.codes[rows] % len(levels), minlength=len(levels))
        codes = np.flatnonzero(level_counts)
        if has_shared_indicator := len(codes) >= max_levels:
            most_frequent = np.argsort(level_counts[codes], kind="stable")[1 - max_levels :]
            codes = np.sort(codes[most_frequent])
        return cls([levels[code] for code in codes.tolist()], has_shared_indicator)

    @property
    def names(self) -> list[str]:
        names = ["(missing)" if level is None else level for level in self.levels]
        return [*names, "(other)"] if self.has_shared_indicator else names

    def find_indicators(self, column: Column, rows: RowSelector) -> tuple[IntArray, IntArray]:
        """Return the row index (within `rows`) and the indicator index of each 1."""
        default_index = len(self.levels) if self.has_shared_indicator else -1
        levels = [*(column.levels or ()), None]
        index_by_level = {level: index for index, level in enumerate(self.levels)}
        index_by_code = [index_by_level.get(level, default_index) for level in levels]
        indicator_indices = np.array(index_by_code)[column.codes[rows]]
        row_indices = np.flatnonzero(indicator_indices >= 0)
        return row_indices, indicator_indices[row_indices]


@dataclass(frozen=True)
class WordEncoding:
    """One indicator for each of the words that occur in the most training rows, but not in all."""

    names: list[str]

    @classmethod
    def fit(cls, column: Column, rows: RowSelector) -> Self:
        """Choose up to `MAX_WORD_COUNT` words."""
        codes, words = column.codes[rows], column.word_index.words
        word_matrix = _get_word_matrix(column)
        level_counts = np.bincount(codes % word_matrix.shape[0], minlength=word_matrix.shape[0])
        row_counts = (level_counts @ word_matrix).tolist()
        candidates = [
            (-row_count, word)
            for word, row_count in zip(words, row_counts, strict=True)
            if 1 < row_count < len(codes)
        ]
        return cls([word for _, word in sorted(candidates)[:MAX_WORD_COUNT]])

    def find_indicators(self, column: Column, rows: RowSelector) -> tuple[IntArray, IntArray]:
        """Return the row index (within `rows`) and the indicator index of each 1."""
        index_by_word = {word: index for index, word in enumerate(self.names)}
        index_map = np.array([index_by_word.get(word, -1) for word in column.word_index.words], int)
        row_indices, word_indices = _get_word_matrix(column)[column.codes[rows]].nonzero()
        is_encoded = index_map[word_indices] >= 0
        return row_indices[is_encoded], index_map[word_indices[is_encoded]]


def _get_word_matrix(column: Column) -> scipy.sparse.csr_array:
    """Return which words each level has, with a last, empty row for a missing value."""
    words, word_indices, offsets = column.word_index
    return scipy.sparse.csr_array(
        (np.ones(len(word_indices), bool), word_indices, np.append(offsets, offsets[-1])),
        shape=(len(offsets), len(words)),
    )
