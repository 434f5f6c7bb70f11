"""The committee of algorithms that are retrained on the labels, and its training requests."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ...common.types import FloatArray, IntArray
from .label_model import LabelModel
from .metrics import ACCURACY, Metric
from .predictions import PoolPredictions
from .query_state import HeldOutPredictions, QueryState
from .snapshot import CommitteeSnapshot, Labels, to_label_arrays

# Retrained models predict this many unlabeled rows, and the next query is one of them.
MAX_CANDIDATE_ROWS = 5000
FOLD_COUNT = 5
# A held-out prediction is stale once the label count is this multiple of its training row count.
STALE_RATIO = 1.6


class TrainingRequest(NamedTuple):
    """A request to fit every algorithm on `train_rows` and to predict `query_rows`."""

    train_rows: IntArray
    train_labels: IntArray
    query_rows: IntArray


class TrainingResult(NamedTuple):
    """The predictions for a `TrainingRequest`. A failed algorithm predicts the majority class."""

    probabilities: FloatArray  # by query row, algorithm and class
    failures: dict[int, str]  # algorithm index to error message


class RowPrediction(NamedTuple):
    """The algorithms' prediction on one labeled row that they were not trained on."""

    probabilities: FloatArray  # by algorithm and class
    train_row_count: int


class RetrainedCommittee:
    """Algorithms that are retrained as labels arrive. The caller runs the training requests.

    Two held-out predictions are kept for each labeled row: the first, which the query strategies
    use, and the latest, which the posterior uses. `shuffled_rows` holds the row indices of the
    pool in random order.
    """

    def __init__(self, shuffled_rows: IntArray) -> None:
        self._shuffled_rows = shuffled_rows
        self._first_predictions: dict[int, RowPrediction] = {}
        self._latest_predictions: dict[int, RowPrediction] = {}
        self._last_training: tuple[TrainingRequest, TrainingResult] | None = None
        self._votes = np.empty((0, 0), np.intp)

    @property
    def failures(self) -> dict[int, str]:
        """The error message of each algorithm that failed in the last training, by index."""
        return self._last_training[1].failures if self._last_training else {}

    def create_training_request(
        self, labels: Labels, skipped_rows: Collection[int] = ()
    ) -> TrainingRequest:
        """Return a request to train on all `labels` and to predict the candidate rows."""
        labeled_rows, y = to_label_arrays(labels)
        prefix = self._shuffled_rows[: MAX_CANDIDATE_ROWS + len(labeled_rows) + len(skipped_rows)]
        query_rows = prefix[~np.isin(prefix, [*labeled_rows, *skipped_rows])][:MAX_CANDIDATE_ROWS]
        if not len(query_rows):
            # No row is left to query, but the posterior needs rows to compare the models on.
            query_rows = prefix[:MAX_CANDIDATE_ROWS]
        return TrainingRequest(labeled_rows, y, query_rows)

    def create_validation_requests(self, labels: Labels) -> list[TrainingRequest]:
        """Return folds for the rows with no held-out prediction, or for all if one is stale."""
        self._record_new_labels(labels)
        predictions = self._latest_predictions
        train_row_counts = [
            predictions[row].train_row_count for row in labels if row in predictions
        ]
        is_stale = STALE_RATIO * min(train_row_counts, default=0) <= len(labels)
        test_rows = [row for row in labels if is_stale or row not in predictions]
        return create_fold_requests(labels, test_rows)

    def record_validation(self, request: TrainingRequest, result: TrainingResult) -> None:
        """Store `result` as the held-out predictions for `request.query_rows`."""
        query_rows = request.query_rows.tolist()
        for row, probabilities in zip(query_rows, result.probabilities, strict=True):
            prediction = RowPrediction(probabilities, len(request.train_rows))
            self._latest_predictions[row] = prediction
            self._first_predictions.setdefault(row, prediction)

    def record_training(
        self, labels: Labels, request: TrainingRequest, result: TrainingResult
    ) -> None:
        """Replace the predictions on the candidate rows with `result`."""
        self._record_new_labels(labels)
        self._last_training = request, result
        self._votes = result.probabilities.argmax(axis=2)

    def create_snapshot(
        self, labels: Labels, skipped_rows: Collection[int] = (), metric: Metric = ACCURACY
    ) -> CommitteeSnapshot | None:
        """Return the state for `labels`, or None if no algorithm is trained."""
        algorithm_count = self._votes.shape[1]
        if self._last_training is None or len(self.failures) == algorithm_count:
            return None
        self._record_new_labels(labels)
        request, result = self._last_training
        model_indices = np.array([i for i in range(algorithm_count) if i not in result.failures])
        largest_class = max([*labels.values(), metric.positive_class or 0])
        class_count = max(result.probabilities.shape[2], largest_class + 1)
        first_probabilities, y, first_weights = _stack_predictions(
            self._first_predictions, labels, algorithm_count, class_count
        )
        latest_probabilities, _, latest_weights = _stack_predictions(
            self._latest_predictions, labels, algorithm_count, class_count
        )
        first_probabilities = first_probabilities[:, model_indices]
        latest_probabilities = latest_probabilities[:, model_indices]
        latest_predictions = PoolPredictions(
            latest_probabilities.argmax(axis=2), class_count, latest_probabilities
        )
        pool = PoolPredictions(
            self._votes[:, model_indices], class_count, result.probabilities[:, model_indices]
        ).with_class_count(class_count)
        row_counts = np.ones(len(request.query_rows))
        state = QueryState(
            pool,
            row_counts,
            correctness=(first_probabilities.argmax(axis=2) == y[:, None]).astype(float),
            sample_weights=first_weights,
            held_out=HeldOutPredictions(latest_predictions, y, latest_weights),
            metric=metric,
            label_model=LabelModel(pool, row_counts, metric.positive_class),
            is_retrained=True,
        )
        entry_indices = np.flatnonzero(~np.isin(request.query_rows, [*labels, *skipped_rows]))
        return CommitteeSnapshot(
            state, model_indices, request.query_rows[entry_indices], entry_indices
        )

    def _record_new_labels(self, labels: Labels) -> None:
        """Keep the last training's predictions on rows that were labeled since, as held out."""
        if self._last_training is None:
            return
        request, result = self._last_training
        new_rows = [row for row in labels if row not in self._first_predictions]
        query_rows = request.query_rows
        is_held_out = np.isin(query_rows, new_rows) & ~np.isin(query_rows, request.train_rows)
        self.record_validation(
            request._replace(query_rows=query_rows[is_held_out]),
            TrainingResult(result.probabilities[is_held_out], {}),
        )


def create_fold_requests(labels: Labels, test_rows: Collection[int]) -> list[TrainingRequest]:
    """Split `test_rows` into stratified folds, each predicted from all other `labels`."""
    labeled_rows, y = to_label_arrays(labels)
    test_indices = np.flatnonzero(np.isin(labeled_rows, list(test_rows)))
    test_indices = test_indices[np.argsort(y[test_indices], kind="stable")]
    folds = (test_indices[i::FOLD_COUNT] for i in range(min(FOLD_COUNT, len(test_indices))))
    return [
        TrainingRequest(np.delete(labeled_rows, fold), np.delete(y, fold), labeled_rows[fold])
        for fold in folds
    ]


def _stack_predictions(
    predictions: Mapping[int, RowPrediction], labels: Labels, model_count: int, class_count: int
) -> tuple[FloatArray, IntArray, FloatArray]:
    """Return the probabilities, classes and sample weights of the labeled rows in `predictions`.

    A class that was added after a prediction was made gets probability zero.
    """
    rows = [row for row in labels if row in predictions]
    stacked = np.zeros((len(rows), model_count, class_count))
    sample_weights = np.empty(len(rows))
    for i, (probabilities, train_row_count) in enumerate(predictions[row] for row in rows):
        stacked[i, :, : probabilities.shape[1]] = probabilities[:, :class_count]
        sample_weights[i] = min(1, train_row_count / len(labels)) ** 2
    return stacked, np.array([labels[row] for row in rows], np.intp), sample_weights
