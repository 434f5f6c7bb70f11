"""The row sample on which meta-features are computed, and the results that its problems share."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...common.config.settings import EvaluationProtocol
from ...common.data.dataset import Dataset, Problem
from ...common.data.table import Column
from ...common.types import FloatArray, IntArray
from ..evaluation.indicators import MAX_WORD_COUNT, WordEncoding

MAX_ROWS = 10_000
MAX_CELLS = 2_000_000
MIN_ROWS = 1_000  # takes precedence over MAX_CELLS
# A column beyond 2 to the power of plus or minus this is rescaled, or its moments would overflow.
MAX_EXPONENT = 128

NO_ATTRIBUTES_REASON = "there are no attributes"

# Maps each meta-feature's name to its value, or to the reason why it is undefined.
MetaFeatureValues = dict[str, float | str]


class DatasetSample:
    """A random sample of a dataset's rows, or all rows of a small dataset."""

    def __init__(self, dataset: Dataset, protocol: EvaluationProtocol) -> None:
        self.protocol = protocol
        row_count = len(dataset.columns[0].values)
        width = sum(MAX_WORD_COUNT if column.is_text else 1 for column in dataset.columns)
        sample_size = min(MAX_ROWS, max(MIN_ROWS, MAX_CELLS // width))
        self.row_indices, columns = np.arange(row_count), dataset.columns
        if row_count > sample_size:
            sampled_rows = self.create_rng().choice(row_count, sample_size, replace=False)
            self.row_indices = np.sort(sampled_rows)
            columns = [column.take(self.row_indices) for column in columns]
        self._set_columns(list(map(_rescale_column, columns)))

    def _set_columns(self, columns: list[Column]) -> None:
        self.columns = columns
        self.missing_counts = np.array([(~column.is_present).sum() for column in self.columns])
        self.distinct_counts = np.array([column.distinct_count for column in self.columns])
        self.is_numeric = np.array([column.levels is None for column in self.columns])
        # The number of matrix columns that encode each column. For text it is the maximum.
        self.encoded_widths = np.select(
            [self.is_numeric, np.array([column.is_text for column in columns])],
            [1, MAX_WORD_COUNT],
            self.distinct_counts.clip(max=self.protocol.max_levels),
        )
        self._cache: dict[object, Any] = {}

    def create_rng(self) -> np.random.Generator:
        """Return a newly seeded generator, so that no value depends on the order of problems."""
        return np.random.default_rng(self.protocol.seed)

    def get_cached[T](self, compute: Callable[[DatasetSample], T]) -> T:
        """Return `compute(self)`, which is evaluated once for all problems of the dataset."""
        if compute not in self._cache:
            self._cache[compute] = compute(self)
        result: T = self._cache[compute]
        return result

    def select_problem(self, problem: Problem) -> ProblemSample:
        """Return the part of this sample that belongs to `problem`."""
        last_index = len(problem.row_indices) - 1
        candidates = np.searchsorted(problem.row_indices, self.row_indices).clip(max=last_index)
        sample_rows = np.flatnonzero(problem.row_indices[candidates] == self.row_indices)
        problem_rows = candidates[sample_rows]
        labels = problem.y if problem.classes else _discretize_into_terciles(problem.y)
        return ProblemSample(
            dataset_sample=self,
            problem=problem,
            attribute_indices=np.array(problem.attribute_indices, np.intp),
            row_indices=sample_rows,
            y=np.unique(labels[problem_rows], return_inverse=True)[1],
            numeric_target=None if problem.classes else _rescale_values(problem.y[problem_rows]),
            problem_class_counts=np.bincount(labels),
        )


@dataclass(frozen=True)
class ProblemSample:
    """The rows and attributes of a `DatasetSample` that belong to one problem."""

    dataset_sample: DatasetSample
    problem: Problem
    attribute_indices: IntArray
    row_indices: IntArray  # into the rows of `dataset_sample`
    y: IntArray  # consecutive indices of the sampled classes; in regression, of the terciles
    numeric_target: FloatArray | None  # None in classification
    problem_class_counts: IntArray  # over all rows of the problem, not only the sampled ones

    def expand_text(self) -> ProblemSample:
        """Return this sample with each text attribute replaced by numeric indicators of its words.

        As levels, its texts would identify the rows, and so appear to determine the class.
        """
        expanded, source_indices = self.dataset_sample.get_cached(_append_word_columns)
        is_attribute = np.isin(source_indices, self.attribute_indices)
        return replace(self, dataset_sample=expanded, attribute_indices=is_attribute.nonzero()[0])

    @property
    def class_count(self) -> int:
        """The number of classes among the sampled rows."""
        return int(self.y.max(initial=-1)) + 1

    @property
    def undefined_reason(self) -> str | None:
        """The reason why meta-features that relate attributes to classes are undefined, or None."""
        if not len(self.attribute_indices):
            return NO_ATTRIBUTES_REASON
        if self.class_count < 2 or len(self.y) <= self.class_count:
            return "the sampled rows hold too few of each class"
        return None


def summarize_values(
    name: str, values: FloatArray, empty_reason: str = NO_ATTRIBUTES_REASON
) -> MetaFeatureValues:
    """Return `{name}.mean` and `{name}.sd` of `values`, or `empty_reason` if there are none."""
    if not len(values):
        return dict.fromkeys([f"{name}.mean", f"{name}.sd"], empty_reason)
    standard_deviation = values.std(ddof=1) if len(values) > 1 else "a spread needs two values"
    return {f"{name}.mean": values.mean(), f"{name}.sd": standard_deviation}


def _append_word_columns(dataset_sample: DatasetSample) -> tuple[DatasetSample, IntArray]:
    """Return the sample with a column per word, and each column's source index (-1 for text)."""
    columns = dataset_sample.columns.copy()
    source_indices = [-1 if column.is_text else i for i, column in enumerate(columns)]
    if -1 not in source_indices:
        return dataset_sample, np.array(source_indices)
    for index, column in enumerate(dataset_sample.columns):
        if column.is_text:
            encoding = WordEncoding.fit(column, slice(None))
            indicators = np.zeros((len(encoding.names), len(column.values)))
            indicators.T[encoding.find_indicators(column, slice(None))] = 1
            indicators[:, ~column.is_present] = np.nan
            columns += map(Column, encoding.names, indicators, strict=True)
            source_indices += [index] * len(indicators)
    expanded = copy(dataset_sample)
    expanded._set_columns(columns)
    return expanded, np.array(source_indices)


def _rescale_column(column: Column) -> Column:
    values = _rescale_values(column.values) if column.levels is None else column.values
    return column if values is column.values else replace(column, values=values)


def _rescale_values(values: FloatArray) -> FloatArray:
    """Multiply `values` by a power of two, if their largest exponent exceeds `MAX_EXPONENT`."""
    exponent = np.frexp(np.fmax.reduce(np.abs(values), initial=0))[1]
    shift = np.clip(exponent, -MAX_EXPONENT, MAX_EXPONENT) - exponent
    return np.ldexp(values, shift) if shift else values


def _discretize_into_terciles(values: FloatArray) -> IntArray:
    """Return each value's tercile index. A very frequent value can reduce the bins to two."""
    values = _rescale_values(values)
    second_largest = values[values < values.max()].max()
    edges = np.minimum(np.quantile(values, [1 / 3, 2 / 3]), second_largest)
    return np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
