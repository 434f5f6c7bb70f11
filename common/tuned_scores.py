"""Apply the tuned decision rule to one algorithm's folds, in bounded memory.

A worker does this if one job has all of those folds. Otherwise the scheduler does.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .decision_rules import choose_tuned_classes
from .metrics import compute_confusion_matrix
from .predictions import Predictions, concatenate_predictions
from .score_statistics import narrow_dtype

# An algorithm with more class scores is read fold by fold, beside a sample of the other folds.
MAX_LOADED_SCORES = 2**21


def compute_tuned_confusions(
    read_run: Callable[[int], Predictions],
    folds: Sequence[int],
    class_count: int,
    *,
    past_only: bool,
) -> dict[int, dict[str, Any]]:
    """Return, by fold and metric, the confusion matrix of the classes that the rule chooses.

    `read_run` returns a fold's normalized predictions. For `past_only`, see `split_entries`.
    """
    samples, is_sampled, confusions = [], False, {}
    for fold in folds:
        run = read_run(fold)
        stride = 1 + len(run.rows) * class_count * len(folds) // MAX_LOADED_SCORES
        samples.append(run if stride == 1 else _take_every(run, stride))
        is_sampled |= stride > 1
    for scored_folds in [[fold] for fold in folds] if is_sampled else [folds]:
        joined = concatenate_predictions(
            [
                read_run(fold) if is_sampled and fold in scored_folds else sample
                for fold, sample in zip(folds, samples, strict=True)
            ]
        )
        classes = choose_tuned_classes(
            *(joined.scores, joined.y_pred, joined.y_true, joined.folds, joined.rows),
            is_probability=joined.response == "probability",
            past_only=past_only,
        )
        for fold in scored_folds:
            is_scored = joined.folds == fold
            actual = joined.y_true[is_scored]
            confusions[fold] = {
                metric: narrow_dtype(
                    compute_confusion_matrix(actual, chosen[is_scored], class_count)
                )
                for metric, chosen in classes.items()
            }
    return confusions


def _take_every(run: Predictions, stride: int) -> Predictions:
    """Copy every `stride`-th entry, so that the run's arrays can be freed."""
    rows, folds, y_true, y_pred = (np.array(array[::stride]) for array in run[:4])
    scores = None if run.scores is None else np.array(run.scores[::stride])
    return Predictions(rows, folds, y_true, y_pred, scores, run.response)
