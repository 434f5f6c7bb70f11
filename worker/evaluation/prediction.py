"""Get class scores and probabilities from any fitted classifier, and execute a `PredictJob`."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.pipeline import Pipeline

from ...common.data.dataset import Dataset
from ...common.messaging.jobs import PredictJob
from ...common.messaging.results import PredictionResult
from ...common.types import FloatArray
from .frames import adapt_inputs
from .preprocessing import build_estimator_inputs

# The attributes in which scikit-learn's wrappers hold the model that makes their decisions.
_DELEGATE_ATTRIBUTES = ("best_estimator_", "final_estimator_", "estimator_", "estimator")


def predict_class_scores(model: Any, x: Any) -> FloatArray | None:
    """Return `predict_proba(x)` or else `decision_function(x)`, with a column per trained class.

    Return None if `model` has neither method.
    """
    if hasattr(model, "predict_proba"):
        scores = np.asarray(model.predict_proba(x))
    elif hasattr(model, "decision_function"):
        if _find_pairwise_classifier(model) is not None:
            model = deepcopy(model)
            _find_pairwise_classifier(model).decision_function_shape = "ovr"
        scores = np.asarray(model.decision_function(x))
    else:
        return None
    return np.column_stack([-scores, scores]) if scores.ndim == 1 else scores


def _find_pairwise_classifier(model: Any) -> Any:
    """Return the estimator that gives `model` a column per pair of classes, or None."""
    while model is not None and getattr(model, "decision_function_shape", None) != "ovo":
        if isinstance(model, Pipeline):
            model = model[-1]
        else:
            delegates = (getattr(model, name, None) for name in _DELEGATE_ATTRIBUTES)
            model = next((delegate for delegate in delegates if delegate is not None), None)
    return model


def predict_probabilities(model: Any, x: Any) -> FloatArray:
    """Return the class probabilities of the rows of `x`.

    A model without `predict_proba` gives the softmax of its decision function, which preserves
    the order of the classes, or else its one-hot encoded predictions.
    """
    scores = predict_class_scores(model, x)
    if scores is None:
        return np.asarray(np.ravel(model.predict(x))[:, None] == model.classes_, np.float64)
    return scores if hasattr(model, "predict_proba") else np.asarray(softmax(scores, axis=1))


def fit_and_predict(job: PredictJob, dataset: Dataset, estimator: Any) -> PredictionResult:
    """Fit `estimator` on the job's training rows, and predict probabilities for its query rows.

    A class with no training row has probability 0. Raise `ValueError` if a probability is not
    finite.
    """
    train_rows, train_labels, query_rows = (
        np.frombuffer(buffer, "<i4")
        for buffer in (job.train_rows, job.train_labels, job.query_rows)
    )
    train_classes, y = np.unique(train_labels, return_inverse=True)
    probabilities = np.zeros((len(query_rows), job.class_count), "<f4")
    if len(train_classes) == 1:
        probabilities[:, train_classes] = 1
    else:
        x_train, x_query = build_estimator_inputs(
            dataset.columns,
            [train_rows, query_rows],
            job.protocol.max_levels,
            job.algorithm.preprocessing,
        )
        x_train, x_query = adapt_inputs(estimator, x_train, x_query)
        estimator.fit(x_train, y)
        probabilities[:, train_classes] = predict_probabilities(estimator, x_query)
    if not np.isfinite(probabilities).all():
        raise ValueError("the predicted probabilities contain NaN or infinity")
    return PredictionResult(probabilities.tobytes())
