"""The committee of pretrained models, whose predictions are fixed."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from ...common.types import FloatArray, IntArray
from .label_model import LabelModel, count_cells_per_row
from .metrics import ACCURACY, Metric
from .predictions import PoolPredictions
from .query_state import HeldOutPredictions, QueryState
from .snapshot import CommitteeSnapshot, Labels, to_label_arrays

# Bounds the cost of one query. A pool with more distinct predictions than fit is sampled, but to
# no fewer than `MIN_POOL_ENTRIES` entries.
MAX_POOL_CELLS = 3_000_000
MIN_POOL_ENTRIES = 2000


class PretrainedCommittee:
    """Models with fixed `predictions` on every row of a table.

    `shuffled_rows` holds the row indices of the pool in random order. Without probabilities, rows
    with the same votes share one entry.
    """

    def __init__(self, predictions: PoolPredictions, shuffled_rows: IntArray) -> None:
        self._predictions = predictions
        if predictions.probabilities is None:
            entry_indices = pd.factorize(predictions.hash_votes()[shuffled_rows])[0]
        else:
            entry_indices = np.arange(len(shuffled_rows))
        _, first_indices, entry_sizes = np.unique(
            entry_indices, return_index=True, return_counts=True
        )
        entry_rows = shuffled_rows[first_indices]
        cell_count = count_cells_per_row(predictions.votes.shape[1], predictions.class_count)
        max_entries = max(MIN_POOL_ENTRIES, MAX_POOL_CELLS // cell_count)
        weights = _sample_entries(predictions.votes[entry_rows], entry_sizes, max_entries)
        is_sampled = weights > 0
        self._pool = predictions.take(entry_rows[is_sampled])
        self._entry_weights, self._entry_sizes = weights[is_sampled], entry_sizes[is_sampled]
        is_sampled_row = is_sampled[entry_indices]
        self._sampled_rows = shuffled_rows[is_sampled_row]
        self._entry_indices = (is_sampled.cumsum() - 1)[entry_indices[is_sampled_row]]
        # Each row's index in the sample; -1 for a row outside it.
        self._sample_indices = np.full(len(predictions.votes), -1)
        self._sample_indices[self._sampled_rows] = np.arange(len(self._sampled_rows))
        self._label_models: dict[int | None, LabelModel] = {}

    def create_snapshot(
        self, labels: Labels, skipped_rows: Collection[int] = (), metric: Metric = ACCURACY
    ) -> CommitteeSnapshot:
        """Return the state for `labels`. `skipped_rows` stay in the pool but are not queried."""
        labeled_rows, y = to_label_arrays(labels)
        sample_indices = self._sample_indices[labeled_rows]
        labeled_entries = self._entry_indices[sample_indices[sample_indices >= 0]]
        labeled_counts = np.bincount(labeled_entries, minlength=len(self._entry_sizes))
        is_candidate = np.ones(len(self._sampled_rows) + 1, bool)  # the last is for index -1
        is_candidate[sample_indices] = False
        is_candidate[self._sample_indices[list(skipped_rows)]] = False
        predictions, sample_weights = self._predictions.take(labeled_rows), np.ones(len(y))
        state = QueryState(
            self._pool,
            row_counts=(self._entry_sizes - labeled_counts) * self._entry_weights,
            correctness=(predictions.votes == y[:, None]).astype(float),
            sample_weights=sample_weights,
            held_out=HeldOutPredictions(predictions, y, sample_weights),
            metric=metric,
            label_model=self._get_label_model(metric.positive_class),
            is_retrained=False,
        )
        return CommitteeSnapshot(
            state,
            model_indices=np.arange(predictions.votes.shape[1]),
            candidate_rows=self._sampled_rows[is_candidate[:-1]],
            entry_indices=self._entry_indices[is_candidate[:-1]],
        )

    def _get_label_model(self, positive_class: int | None) -> LabelModel:
        if positive_class not in self._label_models:
            row_counts = self._entry_sizes * self._entry_weights
            self._label_models[positive_class] = LabelModel(self._pool, row_counts, positive_class)
        return self._label_models[positive_class]


def _sample_entries(votes: IntArray, entry_sizes: IntArray, max_entries: int) -> FloatArray:
    """Return each entry's weight in an unbiased sample of `max_entries`; 0 if it is omitted.

    This is priority sampling (Duffield, Lund and Thorup). It favors entries with many rows, and
    those with votes for rare classes, of which a uniform sample would have too few.
    """
    if len(votes) <= max_entries:
        return np.ones(len(votes))
    vote_counts = np.bincount(votes.ravel(), np.repeat(entry_sizes, votes.shape[1]))
    importances = entry_sizes * (1 / vote_counts.clip(1))[votes].sum(axis=1)
    priorities = importances / (1 - np.random.default_rng(0).random(len(votes)))
    threshold = np.partition(priorities, -max_entries - 1)[-max_entries - 1]
    return np.asarray((priorities > threshold) * np.maximum(1, threshold / importances))
