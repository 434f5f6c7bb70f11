"""Combine the out-of-fold predictions of several algorithms on one problem. No I/O."""

from typing import Any, NamedTuple

import numpy as np

from ...common.decision_rules import (
    choose_fold_classes,
    estimate_logit_scale,
    split_entries,
    to_logits,
)
from ...common.predictions import Predictions
from ...common.types import FloatArray
from .weights import fit_fold_weights


class Ensemble(NamedTuple):
    """The ensemble's out-of-fold predictions, and each member's mean weight over the folds."""

    predictions: Predictions
    weights: FloatArray


def to_outputs(member: Predictions, class_count: int) -> Any:
    """Return what an ensemble averages: a probability per class, or one number in regression.

    Decision values are converted by a softmax, and a class without scores counts as certain.
    """
    if not class_count:
        return member.y_pred[:, None]
    outputs = member.scores
    if outputs is not None and member.response == "decision":
        logits = to_logits(outputs, is_probability=False)
        with np.errstate(invalid="ignore"):  # a row may have no finite value
            odds = np.exp((logits - logits.max(axis=1)[:, None]) / estimate_logit_scale(logits))
        outputs = odds / odds.sum(axis=1, keepdims=True)
    if outputs is None or not np.isfinite(outputs).all():
        outputs = member.y_pred[:, None] == np.arange(class_count)
    return np.ascontiguousarray(outputs, np.float32)


def combine_outputs(
    outputs: Any, entries: Predictions, tuned_metric: str | None, *, past_only: bool
) -> Ensemble:
    """Average the members' outputs, with weights that are fitted without each fold's rows.

    Parameters
    ----------
    outputs : numpy.ndarray of shape (member count, entry count, output count)
        The members' results from `to_outputs`.
    entries : Predictions
        Any member's predictions, for the rows, folds and targets that all members share.
    tuned_metric : str or None
        The metric for which classes are chosen, by a rule that is fitted on the same entries as the
        weights. None chooses the most probable class.
    past_only : bool
        Whether only earlier folds may be fitted on.
    """
    actual, is_regression = entries.y_true, entries.y_true.dtype.kind == "f"
    splits = list(split_entries(entries.folds, entries.rows, past_only))
    if is_regression:
        # Dividing by a power of two keeps the squares finite, and changes no weight.
        unit = 2.0 ** (np.frexp(abs(actual).max())[1] - 1)
        fold_weights = list(fit_fold_weights(outputs / unit, actual[:, None] / unit, splits))
    else:
        targets = actual[:, None] == np.arange(outputs.shape[2])
        fold_weights = list(fit_fold_weights(outputs, targets, splits))
    predicted, scores = np.empty_like(actual), np.empty(outputs.shape[1:])
    for (fitting, scored), weights in zip(splits, fold_weights, strict=True):
        average: Any = sum(weights[index] * outputs[index] for index in np.flatnonzero(weights))
        if is_regression:
            predicted[scored] = average[scored, 0]
            continue
        scores[scored] = average[scored] / average[scored].sum(axis=1, keepdims=True)
        classes = average.argmax(axis=1)
        predicted[scored] = classes[scored]
        if tuned_metric:
            logits = to_logits(average, is_probability=True)
            predicted[scored] = choose_fold_classes(
                logits, classes, actual, fitting, scored, is_probability=True
            )[tuned_metric]
    predictions = Predictions(entries.rows, entries.folds, actual, predicted)
    if not is_regression:
        predictions = predictions._replace(scores=scores, response="probability")
    return Ensemble(predictions, np.mean(fold_weights, axis=0))
