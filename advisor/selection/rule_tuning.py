"""The candidate decision rules of a retrained model, and the choice among them."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...common.decision_rules import EXPONENTS, TunedRule, create_default_rules, to_logits
from ...common.types import FloatArray, IntArray
from .metrics import ACCURACY, Metric


def create_candidate_rules(probabilities: FloatArray, metric: Metric) -> list[TunedRule]:
    """Return a rule per exponent, for a model with `probabilities` by pool row and class.

    Accuracy has one rule, the most probable class. For the F1 of one class, only the threshold of
    that class varies.
    """
    class_indices = np.arange(probabilities.shape[1])
    if metric == ACCURACY:
        return [TunedRule(0, np.zeros(len(class_indices)))]
    logits = to_logits(probabilities, is_probability=True)
    offsets = create_default_rules(logits, is_probability=True)["balanced_accuracy"].offsets
    if metric.positive_class is not None:
        positive_offset = min(offsets[metric.positive_class], -1.0)
        offsets = np.where(class_indices == metric.positive_class, positive_offset, 0.0)
    return [TunedRule(exponent, exponent * offsets) for exponent in EXPONENTS.tolist()]


def select_best_rule(rules: list[TunedRule], scores: FloatArray) -> TunedRule:
    """Return the rule whose score, averaged with those of the adjacent rules, is the highest."""
    return rules[int(gaussian_filter1d(scores, 0.7, mode="nearest").argmax())]


def apply_rule(rule: TunedRule, probabilities: FloatArray) -> IntArray:
    """Return the class that `rule` chooses for each row of `probabilities`."""
    return np.asarray((probabilities * np.exp(-rule.offsets)).argmax(axis=1))
