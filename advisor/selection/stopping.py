"""The stopping rule: when the leader is known well enough, from enough labels of each class."""

import numpy as np

from ...common.types import IntArray
from .metrics import ACCURACY
from .query_state import QueryState
from .snapshot import CommitteeSnapshot

DEFAULT_MARGIN = 0.01
MIN_STOP_PROBABILITY = 0.9
# With fewer labels, the prior dominates the posterior.
MIN_LABELS_PRETRAINED, MIN_LABELS_RETRAINED = 20, 100
# The classes share this many required labels, within the bounds per class.
CLASS_LABEL_BUDGET, MIN_CLASS_LABELS, MAX_CLASS_LABELS = 50, 3, 10
# A class with a smaller share of the rows does not matter to accuracy.
MIN_SHARE_FOR_ACCURACY = 0.05


def count_missing_labels(state: QueryState) -> IntArray:
    """Return how many more labels each class of the label model needs before labeling can stop.

    A class with few expected rows needs only half of them, or all if that is under
    `MIN_CLASS_LABELS`. The class whose F1 is the metric always needs that many.
    """
    totals = state.class_totals
    if state.metric == ACCURACY:
        required = MIN_CLASS_LABELS * (totals >= MIN_SHARE_FOR_ACCURACY * totals.sum())
    else:
        required = np.clip(CLASS_LABEL_BUDGET // len(totals), MIN_CLASS_LABELS, MAX_CLASS_LABELS)
    attainable = np.maximum(totals / 2, np.minimum(totals, MIN_CLASS_LABELS)).round()
    if state.metric.positive_class is not None:
        attainable = attainable.clip(MIN_CLASS_LABELS)
    return np.asarray((np.minimum(required, attainable) - state.label_counts).clip(0), np.intp)


def is_stop_allowed(snapshot: CommitteeSnapshot, label_count: int, confidence: float) -> bool:
    """Return whether labeling can stop, if the leader is within the margin with `confidence`."""
    if confidence < MIN_STOP_PROBABILITY:
        return False
    state = snapshot.state
    min_labels = MIN_LABELS_RETRAINED if state.is_retrained else MIN_LABELS_PRETRAINED
    has_enough_labels = label_count >= min_labels and not count_missing_labels(state).any()
    return has_enough_labels or not len(snapshot.candidate_rows)
