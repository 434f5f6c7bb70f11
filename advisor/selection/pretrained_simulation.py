"""Simulate a query strategy on pretrained models, one label at a time."""

import numpy as np
from joblib import Parallel, delayed

from ...common.types import FloatArray, IntArray
from .metrics import ACCURACY
from .predictions import PoolPredictions
from .pretrained import PretrainedCommittee
from .simulation import (
    PoolTestSplit,
    QueryConfig,
    SelectionHistory,
    SelectionMetrics,
    find_top_models,
)

# The ensembles are evaluated after every label, so on fewer rows than the models.
MAX_ENSEMBLE_TEST_ROWS = 1000


def simulate_pretrained(
    predictions: PoolPredictions,
    y: IntArray,
    splits: list[PoolTestSplit],
    config: QueryConfig,
    worker_count: int,
) -> list[SelectionHistory]:
    """Simulate each of `splits` of the rows of `predictions`, in `worker_count` processes."""
    runs = (
        delayed(_simulate_split)(
            predictions.take(pool_rows),
            y[pool_rows],
            predictions.votes[test_rows],
            y[test_rows],
            config,
        )
        for pool_rows, test_rows in splits
    )
    # Memory-mapped arguments would be registered with the slots' resource tracker, which then
    # floods the terminal with warnings.
    return list(Parallel(min(len(splits), worker_count), max_nbytes=None)(runs))


def _simulate_split(
    pool: PoolPredictions, y: IntArray, test_votes: IntArray, test_y: IntArray, config: QueryConfig
) -> SelectionHistory:
    """Simulate one split. Regret is measured on the pool, and scores on the test rows."""
    metric, class_count = config.metric, pool.class_count
    committee = PretrainedCommittee(pool, np.arange(len(y)))
    pool_scores = metric.score_votes(pool.votes, y, class_count)
    test_scores = metric.score_votes(test_votes, test_y, class_count)
    test_accuracies = ACCURACY.score_votes(test_votes, test_y, class_count)
    patterns, pattern_indices = np.unique(
        test_votes[:MAX_ENSEMBLE_TEST_ROWS], axis=0, return_inverse=True
    )

    def score_ensemble(weights: FloatArray) -> float:
        votes = PoolPredictions(patterns, class_count).sum_votes(weights).argmax(axis=1)
        ensemble_y = test_y[:MAX_ENSEMBLE_TEST_ROWS]
        return float(metric.score_votes(votes[pattern_indices, None], ensemble_y, class_count)[0])

    equal_ensemble_score = score_ensemble(np.ones(len(pool_scores)))
    history = SelectionHistory(config, int(pool_scores.argmax()))
    labels: dict[int, int] = {}
    for label_count in range(config.max_labels + 1):
        snapshot = committee.create_snapshot(labels, metric=metric)
        scores = config.strategy(snapshot.state)
        is_selected = find_top_models(scores.model_scores)
        metrics = SelectionMetrics(
            regret=pool_scores.max() - pool_scores[is_selected].mean(),
            score=test_scores[is_selected].mean(),
            accuracy=test_accuracies[is_selected].mean(),
            weighted_ensemble_score=score_ensemble(scores.ensemble_weights),
            equal_ensemble_score=equal_ensemble_score,
        )
        history.record_step(label_count, metrics, snapshot, pool_scores)
        for row in snapshot.select_rows(scores.priorities, 1):
            labels[row] = y[row]
    return history
