"""Find the column that identifies a subject, such as a patient, with several rows.

A subject differs from a category in that new rows have new values. A table cannot show that, so
the evidence is the column's name, or else that the other columns recognize its values.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..types import FloatArray, IntArray
from .split import Split, encode_target
from .subject_names import NameKind, classify_name
from .table import Column

MIN_SUBJECTS = {
    NameKind.SUBJECT_IDENTIFIER: 3,
    NameKind.SUBJECT: 6,
    NameKind.IDENTIFIER: 10,
    NameKind.UNKNOWN: 20,
}
# With this many values, and at most this many rows for each, weaker evidence suffices.
MANY_SUBJECTS = 30
FEW_ROWS_PER_SUBJECT = 10
MIN_ROWS_PER_SUBJECT = 1.05  # a few equal names are coincidences
MIN_RECOGNITION_RATE = 0.6
MIN_STATIC_ATTRIBUTES = 3
MAX_NAME_WORDS = 5

MIN_SAMPLE_ROWS = 3000
MAX_COMPARED_COLUMNS = 48
MIN_PAIRS = 15
MAX_PAIRS = 200
RIVAL_COUNT = 20
NEIGHBOR_OFFSETS = (-3, -2, -1, 1, 2, 3)

# The evidence of a name outranks a recognition rate, which is at most 1.
_NAME_EVIDENCE = 2.0


class Subject(NamedTuple):
    """A subject column's index, each row's group, and every column that identifies the subject."""

    column_index: int
    groups: IntArray
    identifier_indices: list[int]


def find_subject(
    columns: Sequence[Column],
    target: Column,
    attribute_indices: Sequence[int],
    candidate_indices: Collection[int],
) -> Subject | None:
    """Return the subject among the `columns` at `candidate_indices`, or None if there is none.

    `target` has no missing value, and is nominal in classification. A candidate need not be an
    attribute: the identifier of subjects with one or two rows is already excluded.
    """
    sample = _RowSample(columns, target, attribute_indices)
    evidence = {i: weight for i in candidate_indices if (weight := _weigh_evidence(i, sample))}
    # Of two named subjects, such as a household and a person, the coarser keeps both whole.
    ranks = {
        i: (_is_plain_number(columns[i]), -weight, columns[i].distinct_count)
        for i, weight in evidence.items()
    }
    for index in sorted(ranks, key=ranks.__getitem__):
        groups = encode_groups(columns[index])
        if _is_plain_number(columns[index]) and _measures_category(columns, groups):
            continue
        if Split(groups).can_evaluate(encode_target(target)):
            # A number that is constant for each subject, such as an income, stays an attribute.
            aliases = [
                i
                for i in evidence
                if not _is_plain_number(columns[i])
                and _is_nested(encode_groups(columns[i]), groups)
            ]
            return Subject(index, groups, sorted({index, *aliases}))
    return None


def encode_groups(column: Column) -> IntArray:
    """Number the values in order of appearance. Each row with a missing value is its own group."""
    codes = pd.factorize(column.values)[0]
    return np.asarray(pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0])


def _is_plain_number(column: Column) -> bool:
    return column.levels is None and classify_name(column.name) is NameKind.UNKNOWN


def _measures_category(columns: Sequence[Column], groups: IntArray) -> bool:
    """Test whether `groups` are those of a category, as a population's are those of a county."""
    max_level_count = 1.1 * (groups.max() + 1)
    return any(
        0 < len(column.levels or ()) <= max_level_count
        and classify_name(column.name) is NameKind.CATEGORY
        and _is_nested(encode_groups(column), groups)
        for column in columns
    )


def _is_nested(inner_groups: IntArray, outer_groups: IntArray) -> bool:
    outer_by_inner = np.empty(len(inner_groups), np.intp)
    outer_by_inner[inner_groups] = outer_groups
    return bool((outer_by_inner[inner_groups] == outer_groups).all())


def _weigh_evidence(index: int, sample: _RowSample) -> float:
    """Return how strongly the column at `index` appears to be a subject; 0 if it does not."""
    column = sample.columns[index]
    subject_count = column.distinct_count
    is_quantity = column.number_format.quantity != "number" or column.number_format.unit
    if is_quantity or subject_count < min(MIN_SUBJECTS.values()):
        return 0
    name_kind = classify_name(column.name)
    if name_kind is NameKind.CATEGORY or subject_count < MIN_SUBJECTS[name_kind]:
        return 0
    row_count = np.count_nonzero(column.is_present)
    if subject_count == row_count or 2 * row_count < len(column.values):
        return 0
    values = column.values[sample.rows]
    values = values[~np.isnan(values)]
    if column.levels is None and (values % 1).any():
        return 0
    largest_share = np.unique(values, return_counts=True)[1].max() / len(values)
    if name_kind is NameKind.SUBJECT_IDENTIFIER:
        return _NAME_EVIDENCE if largest_share <= 0.5 else 0
    rows_per_subject = row_count / subject_count
    if largest_share > min(0.25, max(0.1, 3 / subject_count)):
        return 0
    if name_kind is not NameKind.IDENTIFIER and rows_per_subject < MIN_ROWS_PER_SUBJECT:
        return 0

    # Words, as in a column `subject` of school subjects, are more often categories than codes are.
    has_codes = all(any(map(str.isdigit, level)) for level in (column.levels or ())[:50])
    has_small_groups = subject_count >= MANY_SUBJECTS and rows_per_subject <= FEW_ROWS_PER_SUBJECT
    if name_kind is NameKind.SUBJECT and has_codes:
        return _NAME_EVIDENCE
    if name_kind is NameKind.IDENTIFIER and has_small_groups:
        return MIN_RECOGNITION_RATE
    if name_kind is NameKind.UNKNOWN and not _could_be_identifier(column, has_codes):
        return 0
    values = column.values[column.is_present]
    is_contiguous = np.count_nonzero(values[1:] != values[:-1]) < subject_count
    if name_kind is NameKind.SUBJECT and is_contiguous and subject_count >= MANY_SUBJECTS:
        return _NAME_EVIDENCE
    comparison = sample.compare_rows(index)
    has_static_columns = comparison.static_count >= MIN_STATIC_ATTRIBUTES or (
        comparison.is_target_static and is_contiguous
    )
    if comparison.recognition_rate >= MIN_RECOGNITION_RATE:
        return comparison.recognition_rate
    return MIN_RECOGNITION_RATE if has_small_groups and has_static_columns else 0


def _could_be_identifier(column: Column, has_codes: bool) -> bool:
    """Test whether a column whose name says nothing has the values of an identifier."""
    if 2 * column.distinct_count**2 < len(column.values):
        return False
    if column.levels is not None:
        if column.is_text and max(len(level.split()) for level in column.levels) > MAX_NAME_WORDS:
            return False
        return has_codes or column.distinct_count >= MANY_SUBJECTS
    values = column.values[column.is_present]
    span = float(values.max()) - float(values.min())
    is_serial = span < 1.5 * column.distinct_count or (values[1:] >= values[:-1]).all()
    is_long_code = (values >= 10_000).mean() > 0.9 and (values % 10 == 0).mean() < 0.2
    return bool(is_serial or is_long_code)


class _Comparison(NamedTuple):
    """How alike the rows with one value of a column are."""

    recognition_rate: float = 0.0  # how often such a row is nearer than all `RIVAL_COUNT` rivals
    static_count: int = 0  # of attributes that vary between values, and not within one
    is_target_static: bool = False


class _RowSample:
    """Random rows and columns, so that the cost of a candidate is bounded."""

    def __init__(
        self, columns: Sequence[Column], target: Column, attribute_indices: Sequence[int]
    ) -> None:
        self.columns = columns
        rng = np.random.default_rng(0)
        row_count = len(target.values)
        # This size includes a few hundred pairs even if each subject has only two rows.
        sample_size = min(row_count, max(MIN_SAMPLE_ROWS, int(25 * row_count**0.5)))
        self.rows = rng.choice(row_count, sample_size, replace=False)
        self._indices = rng.permutation(np.array(attribute_indices, np.intp))[:MAX_COMPARED_COLUMNS]
        self._compared_columns = [*(columns[i] for i in self._indices.tolist()), target]
        # Differences are capped at 1, which any two levels reach.
        scales = [2 if column.levels is None else 1e9 for column in self._compared_columns]
        self._scales = np.array(scales, np.float32)

    @cached_property
    def _ranks(self) -> FloatArray:
        """The quantile of each sampled cell, with -1 for a missing value."""
        frame = pd.DataFrame(np.transpose([c.values[self.rows] for c in self._compared_columns]))
        return np.ascontiguousarray(frame.rank(pct=True).fillna(-1), np.float32)

    def _compute_differences(self, rows: IntArray, other_rows: IntArray) -> FloatArray:
        differences = abs(self._ranks[rows] - self._ranks[other_rows])
        return np.asarray(np.minimum(differences * self._scales, 1))

    def compare_rows(self, index: int) -> _Comparison:
        """Compare pairs of rows that share a value of the column at `index` with rival rows.

        Rivals have the neighboring values. A measurement that correlates with other columns
        resembles its neighbors, and an identifier does not.
        """
        rng = np.random.default_rng(0)
        values = self.columns[index].values[self.rows]
        order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
        groups = pd.factorize(values[order])[0]
        sizes = np.bincount(groups)
        starts = np.cumsum(sizes) - sizes
        positions = rng.permutation(np.flatnonzero(np.diff(groups) == 0))[:MAX_PAIRS]
        is_attribute = np.append(self._indices != index, False)
        within = self._compute_differences(order[positions], order[positions + 1])
        is_distinct = within[:, is_attribute].any(axis=1)  # copies would match on any column
        positions, within = positions[is_distinct], within[is_distinct]
        if len(positions) < MIN_PAIRS:
            return _Comparison()

        def compare_with_rivals(rival_count: int) -> FloatArray:
            offsets = rng.choice(NEIGHBOR_OFFSETS, (rival_count, len(positions)))
            rival_groups = (groups[positions] + offsets) % len(sizes)
            rivals = order[starts[rival_groups] + rng.integers(sizes[rival_groups])]
            return self._compute_differences(order[positions], rivals)

        between = compare_with_rivals(1)[0]
        is_static = ((between > 0).mean(axis=0) >= 0.2) & ((within > 0).mean(axis=0) <= 0.01)
        distances, rate = within @ is_attribute, 0.0
        if (distances < between @ is_attribute).mean() >= 0.8:  # a cheap necessary condition
            rival_distances = compare_with_rivals(RIVAL_COUNT) @ is_attribute
            rate = float((distances < rival_distances.min(axis=0)).mean())
        return _Comparison(rate, int(is_static[is_attribute].sum()), bool(is_static[-1]))
