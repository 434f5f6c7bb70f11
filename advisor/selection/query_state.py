"""The input of a query strategy: the models' predictions on unlabeled and labeled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.decision_rules import TunedRule
from ...common.types import FloatArray, IntArray
from .label_model import LabelModel, LabelPosterior
from .metrics import ACCURACY, ClassCounts, Metric
from .posterior import ScorePosterior, compute_expected_counts
from .predictions import PoolPredictions as PoolPredictions
from .rule_tuning import apply_rule, create_candidate_rules, select_best_rule

# The weight of a labeled row in a retrained model's accuracy. Queried rows are the difficult ones:
# omitting them overrates a model that is correct only on easy rows, but errors on them are biased
# against the models that selected them. In other metrics they count in full, because they may
# include most rows of a rare class.
QUERIED_ROW_WEIGHT = 0.3


class HeldOutPredictions(NamedTuple):
    """The models' predictions on labeled rows that they were not trained on."""

    predictions: PoolPredictions
    y: IntArray
    sample_weights: FloatArray  # by row; below 1 if the models had fewer training rows than now


@dataclass
class QueryState:
    """Everything that a query strategy may use to select the next row."""

    pool: PoolPredictions
    row_counts: FloatArray  # the number of unlabeled rows that each pool entry represents
    correctness: FloatArray  # by labeled row and model: 1 if correct when the row was queried
    sample_weights: FloatArray  # of each row of `correctness`
    held_out: HeldOutPredictions
    metric: Metric
    label_model: LabelModel  # of `pool`, for `metric.positive_class`
    is_retrained: bool

    @cached_property
    def label_posterior(self) -> LabelPosterior:
        return self.label_model.fit(*self.held_out)

    @cached_property
    def posterior(self) -> ScorePosterior:
        pool_votes, held_out_votes = self._tuned_votes
        return ScorePosterior(
            self.modeled_metric,
            self.label_posterior,
            self._to_modeled_classes(pool_votes),
            self.row_counts,
            self._count_outcomes(pool_votes, held_out_votes),
            is_retrained=self.is_retrained,
        )

    @cached_property
    def modeled_metric(self) -> Metric:
        """`metric` for the classes of the label model, in which a positive class is class 1."""
        return self.metric if self.metric.positive_class is None else Metric(self.metric.kind, 1)

    @cached_property
    def label_counts(self) -> IntArray:
        """The number of labeled rows in each class of the label model."""
        class_count = len(self.label_model.predicted_shares)
        return np.bincount(self._to_modeled_classes(self.held_out.y), minlength=class_count)

    @cached_property
    def class_totals(self) -> FloatArray:
        """The expected number of rows, labeled or not, in each class of the label model."""
        class_count = len(self.label_counts)
        return self.label_counts + self.label_posterior.count_classes(self.row_counts, class_count)

    @cached_property
    def decision_rules(self) -> list[TunedRule]:
        """Each retrained model's rule for choosing a class from its probabilities."""
        return [self.tune_rule(weights) for weights in np.eye(self.pool.votes.shape[1])]

    def tune_rule(self, model_weights: FloatArray) -> TunedRule:
        """Return the rule with the best expected score for a weighted mean of retrained models."""
        pool, held_out = (
            np.einsum("rmc,m->rc", predictions.probabilities, model_weights)  # type: ignore[arg-type]
            for predictions in (self.pool, self.held_out.predictions)
        )
        rules = create_candidate_rules(pool, self.metric)
        if len(rules) == 1:
            return rules[0]
        pool_votes, held_out_votes = (
            np.column_stack([apply_rule(rule, probabilities) for rule in rules])
            for probabilities in (pool, held_out)
        )
        counts = self._count_outcomes(pool_votes, held_out_votes)
        return select_best_rule(rules, self.modeled_metric.compute_scores(counts))

    def score_labeled_rows(self) -> FloatArray:
        """Return each model's score on the labeled rows alone, which querying may bias."""
        votes = self._tuned_votes[1]
        return self.metric.score_votes(votes, self.held_out.y, self.pool.class_count)

    @cached_property
    def _tuned_votes(self) -> list[IntArray]:
        """The classes that the models choose on the pool, and on the held-out rows."""
        all_predictions = self.pool, self.held_out.predictions
        if not self.is_retrained or self.metric == ACCURACY:
            return [predictions.votes for predictions in all_predictions]
        return [
            np.column_stack(
                [
                    apply_rule(rule, predictions.probabilities[:, i])  # type: ignore[index]
                    for i, rule in enumerate(self.decision_rules)
                ]
            )
            for predictions in all_predictions
        ]

    def _count_outcomes(self, pool_votes: IntArray, held_out_votes: IntArray) -> ClassCounts:
        class_count = len(self.label_counts)
        expected = compute_expected_counts(
            self.label_posterior, self._to_modeled_classes(pool_votes), self.row_counts, class_count
        )
        observed = ClassCounts.from_labels(
            self._to_modeled_classes(held_out_votes),
            self._to_modeled_classes(self.held_out.y),
            class_count,
        )
        is_discounted = self.is_retrained and self.metric == ACCURACY
        return expected.add(observed, QUERIED_ROW_WEIGHT if is_discounted else 1)

    def _to_modeled_classes(self, classes: IntArray) -> IntArray:
        positive_class = self.metric.positive_class
        return classes if positive_class is None else (classes == positive_class).astype(np.intp)
