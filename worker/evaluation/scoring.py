"""Score a fitted model on a fold's test rows: confusion matrix, AUC, log loss or error sums."""

from typing import Any

import numpy as np
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ...common.messaging.results import RunResult
from ...common.metrics import (
    compute_confusion_matrix,
    compute_error_sums,
    compute_log_loss,
    compute_macro_auc,
)
from ...common.predictions import ABSENT_CLASS_SCORES, Predictions, Response
from ...common.score_statistics import encode_confusion
from ...common.types import FloatArray
from ..fast_paths.binned_booster import BinnedBooster
from ..process.cpu_clock import read_cpu_clock
from ..pruning import PrunedTreeClassifier
from .prediction import predict_class_scores
from .splits import PreparedFold
from .target_scale import TargetScale

# These define `predict` as the argmax of `predict_proba`, so one call gives both results.
_ARGMAX_CLASSIFIERS = (
    BinnedBooster,
    DecisionTreeClassifier,
    ExtraTreesClassifier,
    PrunedTreeClassifier,
    RandomForestClassifier,
)


def score_classifier(run: RunResult, model: Any, fold: PreparedFold) -> Predictions:
    """Store the prediction time, confusion matrix, AUC and log loss in `run`.

    Raise `ValueError` if a prediction is not a class index.
    """
    start = read_cpu_clock()
    scores, predicted = _predict_scores_and_classes(model, fold)
    run.predict_seconds = max(0.0, read_cpu_clock() - start)
    predictions = _create_predictions(run, fold, predicted.astype(np.intp))
    confusion = compute_confusion_matrix(fold.y_test, predictions.y_pred, fold.class_count)
    run.score_statistics = encode_confusion(confusion)
    response: Response = "probability" if hasattr(model, "predict_proba") else "decision"
    if scores is None or (scores := _add_absent_classes(scores, response, fold)) is None:
        return predictions
    run.auc = compute_macro_auc(fold.y_test, scores)
    if response == "probability":
        run.log_loss = compute_log_loss(fold.y_test, scores)
    return predictions._replace(scores=scores, response=response)


def score_regressor(
    run: RunResult, model: Any, fold: PreparedFold, target_scale: TargetScale
) -> Predictions:
    """Store the prediction time and the error sums in `run`.

    Raise `ValueError` if a sum is not finite.
    """
    start = read_cpu_clock()
    predicted = np.asarray(model.predict(fold.x_test), np.float64).reshape(fold.y_test.shape)
    run.predict_seconds = max(0.0, read_cpu_clock() - start)
    unit = target_scale.unit
    error_sums = compute_error_sums(
        fold.y_test / unit,
        predicted / unit,
        float(np.median(fold.y_train / unit)),
        fold.target_mean if unit == 1 else target_scale.mean,
    )
    if not np.isfinite(error_sums).all():
        raise ValueError("predict returned values whose errors are not finite")
    run.score_statistics = error_sums.tolist()
    return _create_predictions(run, fold, predicted)


def _create_predictions(run: RunResult, fold: PreparedFold, predicted: Any) -> Predictions:
    return Predictions(fold.test_rows, np.full(len(predicted), run.fold), fold.y_test, predicted)


def _add_absent_classes(scores: Any, response: Response, fold: PreparedFold) -> FloatArray | None:
    """Return a column per class of the problem, or None unless there is one per trained class."""
    if scores.shape == (len(fold.y_test), fold.class_count):
        return np.asarray(scores, np.float64)
    trained_classes = np.unique(fold.y_train)
    if scores.shape != (len(fold.y_test), len(trained_classes)):
        return None
    all_scores = np.full((len(scores), fold.class_count), ABSENT_CLASS_SCORES[response])
    all_scores[:, trained_classes] = scores
    return all_scores


def _predict_scores_and_classes(model: Any, fold: PreparedFold) -> tuple[FloatArray | None, Any]:
    scores = predict_class_scores(model, fold.x_test)
    if scores is not None and _is_prediction_argmax(model, scores):
        return scores, model.classes_[scores.argmax(axis=1)]
    predicted = np.asarray(model.predict(fold.x_test)).reshape(fold.y_test.shape)
    if not np.isin(predicted, np.arange(fold.class_count)).all():
        raise ValueError(
            f"predict returned values that are not class indices from 0 to {fold.class_count - 1}; "
            f"check that {type(model).__name__} is a classifier"
        )
    return scores, predicted


def _is_prediction_argmax(model: Any, scores: FloatArray) -> bool:
    """Return whether `model.predict` is known to equal the row-wise argmax of `scores`."""
    if type(model) is HistGradientBoostingClassifier:
        # It predicts from raw scores, which can differ where the rounded probabilities are tied.
        return bool((scores == scores.max(axis=1, keepdims=True)).sum() == len(scores))
    if type(model) is SVC and not hasattr(model, "predict_proba"):
        return scores.shape[1] == 2 and bool(scores.all())  # more classes vote in pairs
    return type(model) in _ARGMAX_CLASSIFIERS
