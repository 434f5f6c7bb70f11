"""Apply a session's metric and query strategy to its models' current predictions."""

import numpy as np

from .answer_log import LabelState
from .background_training import SnapshotProvider
from .metric_choice import (
    DOMINANCE_NOTE,
    choose_metric,
    choose_metric_for_state,
    format_metric,
    parse_metric,
)
from .metrics import ACCURACY
from .query_strategies import QueryStrategy
from .ranking import Standings, add_ranking
from .row_selection import ScoredSnapshot
from .sheets import OpenSheet
from .snapshot import CommitteeSnapshot

# Until a model is trained, rows are random, and this many labels decide the default metric.
MIN_LABELS_FOR_DEFAULT_METRIC = 10


class ModelRanker:
    """Ranks the models of `provider` by `metric_name`, or by a default that follows the labels."""

    def __init__(
        self,
        provider: SnapshotProvider,
        model_names: list[str],
        strategy: QueryStrategy,
        metric_name: str | None,
        margin: float,
    ) -> None:
        self._provider, self._strategy, self._margin = provider, strategy, margin
        self._metric_name, self._metric = metric_name, ACCURACY
        self.model_names = model_names

    def get_snapshot(self, state: LabelState, *, wait: bool) -> CommitteeSnapshot | None:
        """Return the snapshot for `state`, or None if no model is trained."""
        class_indices = {name: index for index, name in enumerate(state.classes)}
        labels = {row: class_indices[label] for row, label in state.labels.items()}
        arguments = labels, state.skipped_rows, state.classes
        if self._metric_name:
            self._metric = parse_metric(self._metric_name, state.classes)
            return self._provider.get_snapshot(*arguments, self._metric, wait=wait)
        snapshot = self._provider.get_snapshot(*arguments, self._metric, wait=wait)
        if snapshot is None:
            is_decidable = len(labels) >= MIN_LABELS_FOR_DEFAULT_METRIC
            class_counts = np.bincount(np.fromiter(labels.values(), np.intp))
            self._metric = choose_metric(class_counts) if is_decidable else ACCURACY
        elif (metric := choose_metric_for_state(snapshot.state)) != self._metric:
            self._metric = metric
            return self._provider.get_snapshot(*arguments, metric, wait=wait)
        return snapshot

    def score_rows(self, state: LabelState, *, wait: bool) -> ScoredSnapshot | None:
        """Return the snapshot for `state` with the strategy's priorities, or None."""
        snapshot = self.get_snapshot(state, wait=wait)
        return snapshot and (snapshot, self._strategy(snapshot.state).priorities)

    def create_standings(
        self, state: LabelState, sheets: list[OpenSheet], *, wait: bool
    ) -> Standings:
        """Return the standings for `state`."""
        snapshot = self.get_snapshot(state, wait=wait)
        is_dominated = not self._metric_name and self._metric != ACCURACY
        standings = Standings(
            labels=len(state.labels),
            metric=format_metric(self._metric, state.classes),
            metric_note=DOMINANCE_NOTE if is_dominated else None,
            margin=self._margin,
            failed={self.model_names[i]: text for i, text in self._provider.failures.items()},
            conflicts=state.find_conflicts(),
            sheets=sheets,
        )
        if snapshot:
            add_ranking(standings, snapshot, state, self.model_names)
        return standings
