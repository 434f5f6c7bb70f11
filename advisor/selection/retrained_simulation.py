"""Simulate a query strategy on algorithms that are retrained after each batch of labels."""

from itertools import batched

import numpy as np

from ...common.types import FloatArray, IntArray
from .batch_selection import RowEmbedder, select_batch
from .committees import RetrainedCommittee, TrainingRequest, TrainingResult, create_fold_requests
from .metrics import ACCURACY, Metric
from .query_strategies import QueryScores, score_default, score_random
from .rule_tuning import apply_rule, create_candidate_rules
from .simulation import (
    PoolTestSplit,
    QueryConfig,
    SelectionHistory,
    SelectionMetrics,
    find_top_models,
)
from .snapshot import CommitteeSnapshot
from .trainer import Trainer

# Retrained algorithms start from this many random labels.
INITIAL_LABEL_COUNT = 20
# Runs retrain concurrently to keep the workers busy, but each holds its predictions in memory.
MAX_CONCURRENT_RUNS = 10


class RetrainingRun:
    """One strategy on one split, with algorithms that are retrained after each batch of labels.

    Call `create_requests` and `process_results` alternately. Regret and scores are those of
    the current models on the test rows.
    """

    def __init__(
        self, y: IntArray, split: PoolTestSplit, history: SelectionHistory, embed_rows: RowEmbedder
    ) -> None:
        self._y, self._split, self._history, self._embed_rows = y, split, history, embed_rows
        self._strategy, self._metric = history.config.strategy, history.config.metric
        # In other metrics than accuracy, every method tunes decision rules on held-out rows.
        self._needs_held_out_rows = self._strategy is score_default or self._metric != ACCURACY
        self._committee = RetrainedCommittee(split.pool_rows)
        self._labels = {row: int(y[row]) for row in split.pool_rows[:INITIAL_LABEL_COUNT].tolist()}
        self._validated_label_count = 0
        self._validation_scores: FloatArray | None = None  # correct predictions, by algorithm

    def create_requests(self, *, is_last_batch: bool) -> list[TrainingRequest]:
        """Return the training request for the current labels, followed by any validation folds.

        Cross-validation is unbiased on random rows, so the random baseline selects its model by
        it. It is repeated whenever the label count doubles, and on the last batch.
        """
        self._training_request = self._committee.create_training_request(self._labels)
        self._fold_requests = []
        has_doubled = len(self._labels) >= 2 * self._validated_label_count
        if self._needs_held_out_rows:
            self._fold_requests = self._committee.create_validation_requests(self._labels)
        elif self._strategy is score_random and (is_last_batch or has_doubled):
            self._fold_requests = create_fold_requests(self._labels, self._labels)
            self._validated_label_count = len(self._labels)
        query_rows = np.append(self._training_request.query_rows, self._split.test_rows)
        return [self._training_request._replace(query_rows=query_rows), *self._fold_requests]

    def process_results(self, results: list[TrainingResult], batch_size: int) -> None:
        """Record the `results` of `create_requests`, then reveal `batch_size` more labels."""
        (probabilities, failures), *fold_results = results
        pool_probabilities, test_probabilities = np.split(
            probabilities, [len(self._training_request.query_rows)]
        )
        self._committee.record_training(
            self._labels, self._training_request, TrainingResult(pool_probabilities, failures)
        )
        folds = list(zip(self._fold_requests, fold_results, strict=True))
        if self._needs_held_out_rows:
            for request, result in folds:
                self._committee.record_validation(request, result)
        elif folds:
            correct_counts = [
                _count_correct(result, self._y[request.query_rows]) for request, result in folds
            ]
            self._validation_scores = np.sum(correct_counts, axis=0, dtype=float)
        if snapshot := self._committee.create_snapshot(self._labels, metric=self._metric):
            scores = self._strategy(snapshot.state)
            self._record_metrics(snapshot, scores, test_probabilities)
            if self._strategy is score_default:
                next_rows = select_batch(snapshot, scores.priorities, batch_size, self._embed_rows)
            else:  # the published methods take the top rows, however similar
                next_rows = snapshot.select_rows(scores.priorities, batch_size)
        else:  # every algorithm failed, so query at random
            pool_rows = self._split.pool_rows.tolist()
            next_rows = [row for row in pool_rows if row not in self._labels][:batch_size]
        self._labels |= {row: int(self._y[row]) for row in next_rows}

    def _record_metrics(
        self, snapshot: CommitteeSnapshot, scores: QueryScores, test_probabilities: FloatArray
    ) -> None:
        y, state = self._y[self._split.test_rows], snapshot.state
        probabilities = test_probabilities[:, snapshot.model_indices]
        _, model_count, class_count = probabilities.shape
        ensemble_weights = [scores.ensemble_weights, np.full(model_count, 1 / model_count)]
        rules = [*state.decision_rules, *map(state.tune_rule, ensemble_weights)]
        votes = np.column_stack(
            [
                apply_rule(rule, np.einsum("rmc,m->rc", probabilities, weights))
                for rule, weights in zip(
                    rules, [*np.eye(model_count), *ensemble_weights], strict=True
                )
            ]
        )
        all_scores = self._metric.score_votes(votes, y, class_count)
        true_scores, model_scores = all_scores[:model_count], scores.model_scores
        if self._validation_scores is not None:
            model_scores = self._validation_scores[snapshot.model_indices]
        is_selected = find_top_models(model_scores)
        score = true_scores[is_selected].mean()
        accuracy = (votes[:, :model_count][:, is_selected] == y[:, None]).mean()
        metrics = SelectionMetrics(true_scores.max() - score, score, accuracy, *all_scores[-2:])
        self._history.record_step(len(self._labels), metrics, snapshot, true_scores)


def find_best_models(
    trainer: Trainer, y: IntArray, splits: list[PoolTestSplit], metric: Metric
) -> list[int]:
    """Return, per split, the best algorithm on the test rows when it is trained on the pool.

    Each algorithm is scored with its best decision rule.
    """
    best_model_indices, class_count = [], int(y.max()) + 1
    for pool_rows, test_rows in splits:
        request = TrainingRequest(pool_rows, y[pool_rows], test_rows)
        [result] = trainer.fit_and_predict([request], class_count)
        scores = []
        for probabilities in result.probabilities.swapaxes(0, 1):
            rules = create_candidate_rules(probabilities, metric)
            votes = np.column_stack([apply_rule(rule, probabilities) for rule in rules])
            scores.append(metric.score_votes(votes, y[test_rows], class_count).max())
        best_model_indices.append(int(np.argmax(scores)))
    return best_model_indices


def simulate_retrained(
    trainer: Trainer,
    y: IntArray,
    splits: list[PoolTestSplit],
    best_model_indices: list[int],
    config: QueryConfig,
    embed_rows: RowEmbedder,
) -> list[SelectionHistory]:
    """Simulate each of `splits`. `best_model_indices` is the result of `find_best_models`."""
    trainer.reset_failed_algorithms()  # so that every strategy starts with the same algorithms
    class_count, max_labels = int(y.max()) + 1, config.max_labels
    histories = [SelectionHistory(config, index) for index in best_model_indices]
    for group in batched(zip(splits, histories, strict=True), MAX_CONCURRENT_RUNS, strict=False):
        runs = [RetrainingRun(y, split, history, embed_rows) for split, history in group]
        for label_count in [*range(INITIAL_LABEL_COUNT, max_labels, config.batch_size), max_labels]:
            requests_by_run = [
                run.create_requests(is_last_batch=label_count == max_labels) for run in runs
            ]
            all_requests = [request for requests in requests_by_run for request in requests]
            results = iter(trainer.fit_and_predict(all_requests, class_count))
            batch_size = min(config.batch_size, max_labels - label_count)
            for run, requests in zip(runs, requests_by_run, strict=True):
                run.process_results([next(results) for _ in requests], batch_size)
    return histories


def _count_correct(result: TrainingResult, y: IntArray) -> IntArray:
    """Return each algorithm's number of correct predictions in `result`."""
    return np.asarray((result.probabilities.argmax(axis=2) == y[:, None]).sum(axis=0))
