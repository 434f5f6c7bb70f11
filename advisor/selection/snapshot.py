"""A committee's state at one moment, and its mapping to the table's rows."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ...common.types import FloatArray, IntArray
from .query_state import QueryState

Labels = Mapping[int, int]  # row index to class index


class CommitteeSnapshot(NamedTuple):
    """A `QueryState`, and the mapping from its indices to the models and the table's rows."""

    state: QueryState
    model_indices: IntArray  # of the models in `state`, which omits those that failed
    candidate_rows: IntArray  # the rows that may be queried, in random order
    entry_indices: IntArray  # the entry of `state.pool` for each candidate row

    def exclude_rows(self, rows: Collection[int]) -> CommitteeSnapshot:
        """Return a snapshot in which `rows` are not candidates."""
        is_kept = ~np.isin(self.candidate_rows, np.fromiter(rows, np.intp))
        return self._replace(
            candidate_rows=self.candidate_rows[is_kept], entry_indices=self.entry_indices[is_kept]
        )

    def select_rows(self, priorities: FloatArray, count: int) -> list[int]:
        """Return up to `count` candidate rows, by descending `priorities` of their entries."""
        if not (count and len(self.candidate_rows)):
            return []
        sort_keys = -priorities[self.entry_indices]
        if count == 1:
            order = sort_keys.argmin(axis=0, keepdims=True)
        else:
            order = np.argsort(sort_keys, kind="stable")
        return list(self.candidate_rows[order[:count]].tolist())


def to_label_arrays(labels: Labels) -> tuple[IntArray, IntArray]:
    """Return the row indices and the class indices of `labels`."""
    return np.fromiter(labels, np.intp), np.fromiter(labels.values(), np.intp)
