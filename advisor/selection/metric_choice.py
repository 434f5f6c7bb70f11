"""Resolve the user's metric name, or choose a default from the shares of the classes."""

import difflib
from collections.abc import Sequence

import numpy as np

from ...common.errors import InputError
from .class_names import MIN_TYPO_SIMILARITY, match_class_name
from .metrics import ACCURACY, BALANCED_ACCURACY, CLASS_F1_PREFIX, Metric, get_f1_class
from .query_state import QueryState

# The default metric is balanced accuracy if one class has this share of the rows.
MIN_DOMINANT_SHARE = 0.8
# Labels overrule pretrained models' balanced predictions only beyond this share, because their
# estimate is noisy, and the metric should not alternate.
MIN_DOMINANT_SHARE_FROM_LABELS = 0.87
DOMINANCE_NOTE = (
    "one class dominates, so models are compared by balanced accuracy; --metric chooses another"
)


def parse_metric(name: str, classes: Sequence[str]) -> Metric:
    """Return the metric with the valid `name`. Raise `InputError` if its class is unknown."""
    if (class_name := get_f1_class(name)) is None:
        return Metric(name)
    if (match := match_class_name(class_name, classes, as_number=True)) is None:
        closest = ", ".join(map(repr, difflib.get_close_matches(class_name, classes, 5, 0)))
        raise InputError(f"metric {name!r} names no known class; the closest are {closest}")
    return Metric("f1", classes.index(match))


def format_metric(metric: Metric, classes: Sequence[str]) -> str:
    """Return the name that `parse_metric` reads as `metric`."""
    if metric.positive_class is None:
        return metric.kind
    return CLASS_F1_PREFIX + classes[metric.positive_class]


def find_unseen_class(name: str | None, classes: Sequence[str]) -> str | None:
    """Return the class of the metric `name` if it is neither in `classes` nor a typo for one."""
    class_name = name and get_f1_class(name)
    if not class_name or match_class_name(class_name, classes, as_number=True):
        return None
    is_typo = difflib.get_close_matches(class_name, classes, 1, MIN_TYPO_SIMILARITY)
    return None if is_typo else class_name


def choose_metric(class_counts: np.ndarray, min_share: float = MIN_DOMINANT_SHARE) -> Metric:
    """Return the default metric for a pool with `class_counts`."""
    is_dominated = class_counts.max(initial=0) >= min_share * class_counts.sum() > 0
    return BALANCED_ACCURACY if is_dominated else ACCURACY


def choose_metric_for_state(state: QueryState) -> Metric:
    """Return the default metric by estimated class shares, which querying does not bias."""
    if state.is_retrained:
        return choose_metric(state.class_totals)
    if choose_metric(state.label_model.predicted_shares) == BALANCED_ACCURACY:
        return BALANCED_ACCURACY
    if state.row_counts.sum() < len(state.held_out.y):  # most labels are known
        return choose_metric(state.class_totals)
    return choose_metric(state.class_totals, MIN_DOMINANT_SHARE_FROM_LABELS)
