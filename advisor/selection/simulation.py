"""The records of a simulated run, in which each hidden label is revealed when it is queried."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...common.types import BoolArray, FloatArray, IntArray
from .hedge import compute_hedge_weights
from .metrics import Metric
from .query_strategies import QueryStrategy
from .snapshot import CommitteeSnapshot
from .stopping import is_stop_allowed

MAX_POOL_FRACTION = 0.8
MAX_TEST_ROWS = 3000
# The critical number is the label count at which the best model's Hedge weight reaches this.
CRITICAL_WEIGHT = 0.9


class QueryConfig(NamedTuple):
    """The strategy and the label budget of a simulated run."""

    strategy: QueryStrategy
    metric: Metric
    max_labels: int
    batch_size: int  # labels between retrainings; pretrained models query one row at a time
    margin: float
    evaluate_stopping_rule: bool


class PoolTestSplit(NamedTuple):
    """The rows that may be queried, in random order, and the rows that measure scores."""

    pool_rows: IntArray
    test_rows: IntArray

    @classmethod
    def from_seed(cls, row_count: int, max_pool_size: int, seed: int) -> PoolTestSplit:
        """Split `row_count` rows at random, with at most `MAX_POOL_FRACTION` in the pool."""
        shuffled_rows = np.random.default_rng(seed).permutation(row_count)
        pool_size = min(max_pool_size, int(MAX_POOL_FRACTION * row_count))
        return cls(shuffled_rows[:pool_size], shuffled_rows[pool_size : pool_size + MAX_TEST_ROWS])


class SelectionMetrics(NamedTuple):
    """The quality of the selected model and of the ensembles at one label count."""

    regret: float
    score: float
    accuracy: float
    weighted_ensemble_score: float
    equal_ensemble_score: float


class StoppingPoint(NamedTuple):
    """When the stopping rule first held, and whether the leader was then within the margin."""

    label_count: int
    is_correct: bool


@dataclass
class SelectionHistory:
    """The results of one strategy on one split."""

    config: QueryConfig
    best_model_index: int  # the model whose Hedge weight defines the critical number
    metrics: dict[int, SelectionMetrics] = field(default_factory=dict)  # by label count
    critical_number: int | None = None
    stopping_point: StoppingPoint | None = None

    def record_step(
        self,
        label_count: int,
        metrics: SelectionMetrics,
        snapshot: CommitteeSnapshot,
        true_scores: FloatArray,
    ) -> None:
        """Store `metrics`, and the critical number and stopping point when first reached.

        `true_scores` is by model of `snapshot`.
        """
        self.metrics[label_count] = metrics
        hedge_weights = compute_hedge_weights(snapshot.state.correctness)
        weights_by_model = dict(zip(snapshot.model_indices.tolist(), hedge_weights, strict=True))
        best_model_weight = weights_by_model.get(self.best_model_index, 0)
        if self.critical_number is None and best_model_weight >= CRITICAL_WEIGHT:
            self.critical_number = label_count
        if self.config.evaluate_stopping_rule and self.stopping_point is None:
            margin, posterior = self.config.margin, snapshot.state.posterior
            leader = posterior.scores.argmax()
            confidence = posterior.compute_probability_within(margin)[leader]
            if is_stop_allowed(snapshot, label_count, confidence):
                regret = true_scores.max() - true_scores[leader]
                self.stopping_point = StoppingPoint(label_count, bool(regret <= margin + 1e-9))


def find_top_models(model_scores: FloatArray) -> BoolArray:
    """Return a mask of the top models. A mean over it is the expectation of a random tie-break."""
    return np.asarray(model_scores >= model_scores.max() - 1e-12)
