"""The tuned decision rule, which chooses classes for balanced accuracy or macro F1.

The rule divides each class's probability by that class's mean probability raised to an exponent,
and takes the largest quotient. Exponent 0 stands for the estimator's own `predict`, and 1 is
optimal for the balanced accuracy of calibrated probabilities. Labels determine only the exponent,
so the rule needs no more rows for hundreds of classes than for two.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .types import FloatArray, IntArray

# Negative exponents undo class weights, and large ones correct overconfident models.
EXPONENTS = np.array([-1, -0.5, -0.2, 0, 0.15, 0.3, 0.5, 0.75, 1, 1.4, 2, 3, 5, 8])
# The exponent of each metric in the absence of labels.
DEFAULT_EXPONENTS = {"balanced_accuracy": 1, "macro_f1": 0.3}
# The rule is fitted on about this many scores, but on at least this many rows.
MAX_SAMPLE_SCORES = 2**13
MIN_SAMPLE_ROWS = 500
# The penalty per grid step from the default exponent, in units of the score's sampling variance.
_SHRINKAGE = 0.2
# The exponent is tuned only if some balanced accuracy beats guessing by this many standard errors.
_MIN_SIGNIFICANCE = 2.5
# Decision values are scaled to this median margin, which is typical of log probabilities.
_TYPICAL_MARGIN = 2
# If the least mean probability is at least this fraction of the greatest, nothing is corrected.
_BALANCED_RATIO = 0.8
# Sums of logits below this magnitude are finite in single precision.
_MAX_LOGIT = 1e30

_STEPS = np.arange(len(EXPONENTS))
_PREDICT_STEP = EXPONENTS.tolist().index(0)
_DEFAULT_STEPS = np.searchsorted(EXPONENTS, list(DEFAULT_EXPONENTS.values()))
_STEPS_FROM_DEFAULT = abs(_STEPS - _DEFAULT_STEPS[:, None])
# A score is a noisy step function of the exponent, so it is averaged with its neighbors.
_SMOOTHING_KERNEL = np.exp(-0.5 * (_STEPS[:, None] - _STEPS) ** 2)
_SMOOTHING_KERNEL /= _SMOOTHING_KERNEL.sum(axis=0)


class TunedRule(NamedTuple):
    """A fitted rule. It subtracts `offsets`, one per class, from the result of `to_logits`."""

    exponent: float
    offsets: FloatArray

    def choose_classes(self, logits: FloatArray, predicted: IntArray) -> IntArray:
        """Return a class index for each row of `logits`.

        A row keeps its class in `predicted` if the exponent is 0 or it has no finite logit.
        """
        if not self.exponent:
            return predicted
        classes = (logits - self.offsets).argmax(axis=1)
        return np.where(logits[np.arange(len(classes)), classes] > -np.inf, classes, predicted)


def to_logits(scores: FloatArray, *, is_probability: bool) -> FloatArray:
    """Return log probabilities or decision values, with -inf for a class that has no score."""
    logits = np.asarray(scores, np.float64)
    if is_probability:
        with np.errstate(divide="ignore", invalid="ignore"):
            logits = np.log(logits)
    return np.where(logits > -_MAX_LOGIT, np.minimum(logits, _MAX_LOGIT), -np.inf)


def choose_tuned_classes(
    scores: FloatArray | None,
    predicted: IntArray,
    actual: IntArray,
    folds: IntArray,
    rows: IntArray,
    *,
    is_probability: bool,
    past_only: bool = False,
) -> dict[str, IntArray]:
    """Choose each fold's classes by a rule that is fitted without that fold's labels.

    The arrays hold the concatenated folds of one algorithm on one problem.

    Parameters
    ----------
    scores : numpy.ndarray of shape (entry count, class count) or None
        Out-of-fold probabilities or decision values. With None, `predicted` is the result.
    predicted, actual : numpy.ndarray of shape (entry count,)
        The class indices from the estimator's `predict`, and the true ones.
    folds, rows, past_only
        As for `split_entries`.
    is_probability : bool
        Whether `scores` holds probabilities.

    Returns
    -------
    dict of str to numpy.ndarray
        The class index of each entry, for each metric in `DEFAULT_EXPONENTS`.
    """
    classes = {metric: np.array(predicted, np.intp) for metric in DEFAULT_EXPONENTS}
    if scores is None or scores.shape[1] < 2:
        return classes
    logits = to_logits(scores, is_probability=is_probability)
    for fitting, scored in split_entries(folds, rows, past_only):
        fold_classes = choose_fold_classes(
            logits, predicted, actual, fitting, scored, is_probability=is_probability
        )
        for metric, chosen in fold_classes.items():
            classes[metric][scored] = chosen
    return classes


def choose_fold_classes(
    logits: FloatArray,
    predicted: IntArray,
    actual: IntArray,
    fitting: IntArray,
    scored: IntArray,
    *,
    is_probability: bool,
) -> dict[str, IntArray]:
    """Return each metric's classes for the `scored` entries, by a rule fitted on `fitting`."""
    scored_logits = logits[scored]
    if len(fitting):
        rules = _fit_on_entries(logits, predicted, actual, fitting, is_probability)
    else:
        rules = create_default_rules(scored_logits, is_probability=is_probability)
    return {
        metric: rule.choose_classes(scored_logits, predicted[scored])
        for metric, rule in rules.items()
    }


def split_entries(
    folds: IntArray, rows: IntArray, past_only: bool = False
) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield for each fold the entries that may be fitted on to score it, and its own entries.

    An entry is one out-of-fold prediction. The former hold each row at most once, and no row of the
    fold, even if another repeat tests it too.

    Parameters
    ----------
    folds, rows : numpy.ndarray of shape (entry count,)
        The fold index and the row index of each entry.
    past_only : bool
        Whether to fit only on folds with a lower index, as splits by time require.
    """
    unique_rows, first_entries, row_codes = np.unique(rows, return_index=True, return_inverse=True)
    for fold in np.unique(folds).tolist():
        scored = np.flatnonzero(folds == fold)
        is_allowed = folds[first_entries] < fold if past_only else np.ones(len(unique_rows), bool)
        is_allowed[row_codes[scored]] = False
        yield first_entries[is_allowed], scored


def fit_tuned_rules(
    logits: FloatArray, predicted: IntArray, actual: IntArray, *, is_probability: bool
) -> dict[str, TunedRule]:
    """Fit each metric's rule on out-of-fold `logits`, `predicted` classes and `actual` classes."""
    return _fit_on_entries(logits, predicted, actual, np.arange(len(actual)), is_probability)


def create_default_rules(logits: FloatArray, *, is_probability: bool) -> dict[str, TunedRule]:
    """Return each metric's rule with its default exponent, which requires no label."""
    unit_offsets = _compute_unit_offsets(logits.T, np.ones(len(logits)), is_probability)
    if unit_offsets is None:
        return _create_identity_rules(logits.shape[1])
    return _create_rules(DEFAULT_EXPONENTS.values(), unit_offsets)


def estimate_logit_scale(logits: FloatArray) -> float:
    """Return the divisor that gives decision values the spread of typical log probabilities."""
    second_largest, largest = np.partition(logits, -2, axis=1)[:, -2:].T
    has_margin = (second_largest > -np.inf) & (largest > second_largest)
    margins = largest[has_margin] - second_largest[has_margin]
    return float(np.median(margins)) / _TYPICAL_MARGIN if len(margins) else 1.0


def _fit_on_entries(
    logits: FloatArray,
    predicted: IntArray,
    actual: IntArray,
    entries: IntArray,
    is_probability: bool,
) -> dict[str, TunedRule]:
    class_counts = np.bincount(actual[entries], minlength=logits.shape[1])
    entries, weights = _sample_entries(entries, actual[entries], class_counts)
    # With a row per class, NumPy reduces over few classes many times faster.
    class_logits = np.ascontiguousarray(logits.take(entries, axis=0).T)
    unit_offsets = _compute_unit_offsets(class_logits, weights, is_probability)
    if unit_offsets is None:
        return _create_identity_rules(len(class_counts))
    candidates = _choose_for_each_exponent(class_logits, unit_offsets)
    candidates[_PREDICT_STEP] = predicted[entries]
    scores = _score_candidates(candidates, actual[entries], weights, len(class_counts))
    variance = (1 / (class_counts + 0.5)).sum() / len(class_counts) ** 2
    if scores[0].max() < 1 / np.count_nonzero(class_counts) + _MIN_SIGNIFICANCE * variance**0.5 / 2:
        # Folds share their chance patterns, so tuning on noise would score above guessing.
        return _create_rules(DEFAULT_EXPONENTS.values(), unit_offsets)
    objectives = scores @ _SMOOTHING_KERNEL - _SHRINKAGE * variance * _STEPS_FROM_DEFAULT
    return _create_rules(EXPONENTS[objectives.argmax(axis=1)].tolist(), unit_offsets)


def _create_rules(exponents: Iterable[float], unit_offsets: FloatArray) -> dict[str, TunedRule]:
    return {
        metric: TunedRule(exponent, exponent * unit_offsets)
        for metric, exponent in zip(DEFAULT_EXPONENTS, exponents, strict=True)
    }


def _create_identity_rules(class_count: int) -> dict[str, TunedRule]:
    return dict.fromkeys(DEFAULT_EXPONENTS, TunedRule(0, np.zeros(class_count)))


def _sample_entries(
    entries: IntArray, actual: IntArray, class_counts: IntArray
) -> tuple[IntArray, FloatArray]:
    """Thin out the frequent classes. Return the remaining entries, and how many each represents."""
    sample_size = max(MAX_SAMPLE_SCORES // len(class_counts), MIN_SAMPLE_ROWS)
    if len(entries) <= sample_size:
        return entries, np.ones(len(entries))
    strides = np.ceil(class_counts / max(sample_size // len(class_counts), 1)).astype(np.intp)
    order = np.argsort(actual.astype(np.min_scalar_type(len(class_counts))), kind="stable")
    sorted_classes = actual[order]
    ranks = np.arange(len(order)) - (class_counts.cumsum() - class_counts)[sorted_classes]
    sample = order[ranks % strides[sorted_classes] == 0]
    sample_counts = np.bincount(actual[sample], minlength=len(class_counts))
    return entries[sample], (class_counts / sample_counts.clip(1))[actual[sample]]


def _compute_unit_offsets(
    class_logits: FloatArray, weights: FloatArray, is_probability: bool
) -> FloatArray | None:
    """Return the offsets of exponent 1: the log of each class's mean probability, up to a constant.

    Unlike the class frequencies, that mean reflects the model's class weights and its bias. Return
    None if the means are balanced.
    """
    scale = 1.0 if is_probability else estimate_logit_scale(class_logits.T)
    odds = np.exp((class_logits - class_logits.max(axis=0).clip(-_MAX_LOGIT)) / scale)
    totals = odds @ (weights / odds.sum(axis=0).clip(1)) + 0.5
    ratios = totals / totals.max()
    return scale * np.log(ratios) if ratios.min() < _BALANCED_RATIO else None


def _choose_for_each_exponent(class_logits: FloatArray, unit_offsets: FloatArray) -> IntArray:
    """Return the chosen class by exponent and entry: an `argmax` without its per-row overhead."""
    offsets = np.outer(unit_offsets, EXPONENTS).astype(np.float32)
    adjusted = class_logits.astype(np.float32)[:, None] - offsets[:, :, None]
    class_count = len(class_logits)
    # Counting down makes the first of equal maxima win.
    countdown = np.arange(class_count, 0, -1, dtype=np.min_scalar_type(class_count))
    is_maximum = adjusted == adjusted.max(axis=0)
    return np.asarray(class_count - (is_maximum * countdown[:, None, None]).max(axis=0), np.intp)


def _score_candidates(
    candidates: IntArray, actual: IntArray, weights: FloatArray, class_count: int
) -> FloatArray:
    """Return the balanced accuracy and the macro F1 of each row of `candidates`.

    Confusion matrices would take time quadratic in `class_count`.
    """
    cells = 2 * (candidates + class_count * _STEPS[:, None]) + (candidates == actual)
    counts = np.bincount(
        cells.ravel(), np.tile(weights, len(_STEPS)), 2 * class_count * len(_STEPS)
    ).reshape(len(_STEPS), class_count, 2)
    false_positives, true_positives = counts[..., 0], counts[..., 1]
    class_totals = np.bincount(actual, weights, class_count)
    recalls = true_positives / class_totals.clip(1)
    f1_scores = 2 * true_positives / (class_totals + true_positives + false_positives).clip(1)
    return np.asarray(np.sum([recalls, f1_scores], axis=2) / np.count_nonzero(class_totals))
