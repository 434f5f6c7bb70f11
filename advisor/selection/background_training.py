"""Keep a session's committee up to date with its labels, retraining in a background thread."""

import logging
import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache

import numpy as np

from ...common.data.table import sort_names
from ...common.types import IntArray
from .committees import RetrainedCommittee, TrainingRequest, TrainingResult
from .metrics import Metric
from .predictions import PoolPredictions
from .pretrained import PretrainedCommittee
from .snapshot import CommitteeSnapshot, Labels
from .trainer import Trainer

logger = logging.getLogger(__name__)


class PretrainedSnapshotProvider:
    """Provides snapshots of pretrained models, which need no training and cannot fail."""

    def __init__(self, predictions: PoolPredictions, shuffled_rows: IntArray) -> None:
        @lru_cache(1)
        def get_committee(class_count: int) -> PretrainedCommittee:
            return PretrainedCommittee(predictions.with_class_count(class_count), shuffled_rows)

        self._get_committee = get_committee
        self._last_snapshot: tuple[object, CommitteeSnapshot] | None = None
        self.failures: dict[int, str] = {}

    def get_snapshot(
        self,
        labels: Labels,
        skipped_rows: Collection[int],
        classes: list[str],
        metric: Metric,
        *,
        wait: bool,
    ) -> CommitteeSnapshot | None:
        """Return the snapshot for `labels`. `wait` has no effect."""
        key = labels, skipped_rows, len(classes), metric
        if self._last_snapshot is None or self._last_snapshot[0] != key:
            committee = self._get_committee(len(classes))
            self._last_snapshot = key, committee.create_snapshot(labels, skipped_rows, metric)
        return self._last_snapshot[1]


class RetrainingSnapshotProvider:
    """Provides snapshots of algorithms that retrain in a thread, so that prompts do not block."""

    def __init__(self, trainer: Trainer, shuffled_rows: IntArray) -> None:
        self._trainer, self._committee = trainer, RetrainedCommittee(shuffled_rows)
        self._thread_pool = ThreadPoolExecutor(1)
        self._in_flight: tuple[list[TrainingRequest], Future[list[TrainingResult]]] | None = None
        self._submitted_labels: Labels = {}

    @property
    def failures(self) -> dict[int, str]:
        return self._committee.failures

    def get_snapshot(
        self,
        labels: Labels,
        skipped_rows: Collection[int],
        classes: list[str],
        metric: Metric,
        *,
        wait: bool,
    ) -> CommitteeSnapshot | None:
        """Start retraining if `labels` changed, and return the snapshot of the latest models.

        With `wait`, block until the models are trained on all of `labels`. Return None if
        `labels` has fewer than two classes or no algorithm is trained.
        """
        if len(set(labels.values())) < 2:
            return None
        self._collect_results(labels, wait=wait)
        if self._in_flight is None and labels != self._submitted_labels:
            requests = [self._committee.create_training_request(labels, skipped_rows)]
            requests += self._committee.create_validation_requests(labels)
            self._submitted_labels = dict(labels)
            future = self._thread_pool.submit(self._run_requests, requests, classes)
            self._in_flight = requests, future
            self._collect_results(labels, wait=wait)
        return self._committee.create_snapshot(labels, skipped_rows, metric)

    def close(self) -> None:
        """Cancel any training in progress, and join the thread."""
        self._trainer.cancelled.set()
        self._thread_pool.shutdown()

    def _run_requests(
        self, requests: list[TrainingRequest], classes: list[str]
    ) -> list[TrainingResult]:
        """Run `requests`, converting class indices to sorted order and the results back.

        A session numbers `classes` by first appearance, whereas algorithms expect name order.
        """
        start_time = time.perf_counter()
        sorted_indices = np.array(list(map(sort_names(classes).index, classes)))
        sorted_requests = [
            request._replace(train_labels=sorted_indices[request.train_labels])
            for request in requests
        ]
        results = self._trainer.fit_and_predict(sorted_requests, len(classes))
        logger.debug(
            "retrained on %d labels, with %d validation folds, in %.2f s",
            len(requests[0].train_rows),
            len(requests) - 1,
            time.perf_counter() - start_time,
        )
        return [
            result._replace(probabilities=result.probabilities[..., sorted_indices])
            for result in results
        ]

    def _collect_results(self, labels: Labels, *, wait: bool) -> None:
        """Record the results of the training in progress, if it is done or `wait` is set."""
        if self._in_flight is None:
            return
        (training_request, *fold_requests), future = self._in_flight
        if not (wait or future.done()):
            return
        training_result, *fold_results = future.result()
        self._in_flight = None
        self._committee.record_training(labels, training_request, training_result)
        for request, result in zip(fold_requests, fold_results, strict=True):
            self._committee.record_validation(request, result)


SnapshotProvider = PretrainedSnapshotProvider | RetrainingSnapshotProvider
