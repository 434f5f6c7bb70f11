"""Select the rows that a session queries next."""

from collections.abc import Collection
from functools import partial
from itertools import islice

from ...common.types import FloatArray, IntArray
from .answer_log import LabelState
from .batch_selection import embed_attributes, select_batch, select_distant_rows
from .label_store import LabelStore
from .labeling_table import LabelingTable
from .sheets import get_reserved_rows
from .snapshot import CommitteeSnapshot

# Without a model, a batch is the first distinct rows among this many times as many random ones.
RANDOM_OVERSAMPLING = 20
MAX_OVERSAMPLED_ROWS = 5000

ScoredSnapshot = tuple[CommitteeSnapshot, FloatArray]  # with the priority of each pool entry


class RowSelector:
    """Selects rows that are not labeled, skipped or reserved. `shuffled_rows` breaks ties."""

    def __init__(self, table: LabelingTable, store: LabelStore, shuffled_rows: IntArray) -> None:
        self._store, self._shuffled_rows = store, shuffled_rows
        self._embed_rows = None if table.models else partial(embed_attributes, table.input_columns)

    def select_rows(
        self,
        state: LabelState,
        scored_snapshot: ScoredSnapshot | None,
        count: int,
        avoided_rows: Collection[int] = (),
    ) -> list[int]:
        """Return up to `count` rows: the snapshot's by their priorities, then random ones."""
        pending_rows = [
            row for sheet in self._store.read_sheets() for row in get_reserved_rows(sheet, state)
        ]
        excluded_rows = {*state.labels, *state.skipped_rows, *pending_rows, *avoided_rows}
        rows = []
        if scored_snapshot:
            snapshot, priorities = scored_snapshot
            snapshot = snapshot.exclude_rows(excluded_rows)
            rows = select_batch(snapshot, priorities, count, self._embed_rows, pending_rows)
        excluded_rows.update(rows)
        random_rows = (int(row) for row in self._shuffled_rows if row not in excluded_rows)
        if rows or not self._embed_rows:
            return rows + list(islice(random_rows, count - len(rows)))
        sample_size = max(count, min(RANDOM_OVERSAMPLING * count, MAX_OVERSAMPLED_ROWS))
        sample = list(islice(random_rows, sample_size))
        return select_distant_rows(sample, count, self._embed_rows, pending_rows)
