"""User-defined metrics: functions that follow the conventions of `sklearn.metrics`, or scorers."""

import inspect
import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from ...common.errors import format_exception
from ...common.metrics import format_undefined_message, get_custom_metric_name
from ...common.predictions import Predictions
from ..evaluation.prediction import predict_class_scores
from .imports import import_metric


class CustomMetric:
    """A metric, imported from `path`, whose value is oriented so that higher is better.

    A scorer is called with the model, the test rows and their targets. Any other function receives
    the targets, and what its second parameter's name asks for: see `_list_response_methods`. A
    loss is negated: see `get_custom_metric_name`.
    """

    def __init__(self, path: str, allowed_packages: Collection[str]) -> None:
        self.name = get_custom_metric_name(path)
        self._function = import_metric(path, allowed_packages)
        parameters = list(inspect.signature(self._function).parameters.values())
        self._is_scorer = len(parameters) > 2 and parameters[1].name.lower() in ("x", "x_test")
        self._sign = 1 if self._is_scorer or self.name == path.rpartition(".")[2] else -1
        self._response_methods = _list_response_methods(
            path, parameters[1].name if len(parameters) > 1 else ""
        )

    def __call__(self, model: Any, x: Any, predictions: Predictions) -> float:
        """Return the metric of `model` on the rows `x`. Raise `ValueError` if it is not finite."""
        if self._is_scorer:
            value = self._function(model, x, predictions.y_true)
        else:
            value = self._function(predictions.y_true, self._get_response(model, x, predictions))
        if not math.isfinite(value := self._sign * float(value)):
            raise ValueError(f"the metric value must be finite; got {value}")
        return value

    def _get_response(self, model: Any, x: Any, predictions: Predictions) -> Any:
        if not self._response_methods:
            return predictions.y_pred.copy()  # the function may change it
        method = next((name for name in self._response_methods if hasattr(model, name)), None)
        if method is None:
            raise ValueError(f"{' or '.join(self._response_methods)} is not available")
        if method == "decision_function" and hasattr(model, "predict_proba"):
            return model.decision_function(x)
        scores = (
            predict_class_scores(model, x) if predictions.scores is None else predictions.scores
        )
        assert scores is not None
        return np.array(scores[:, 1] if scores.shape[1] == 2 else scores)


def _list_response_methods(path: str, parameter_name: str) -> tuple[str, ...]:
    """Return the methods whose result a parameter takes, best first, or none for `predict`."""
    if parameter_name.startswith(("y_prob", "prob")):
        return ("predict_proba",)
    if "decision" in parameter_name:
        return ("decision_function",)
    if not parameter_name.startswith("y_score"):
        return ()
    methods = "decision_function", "predict_proba"
    # This is the order of scikit-learn's own scorers. A user's function may rely on probabilities.
    return methods if path.startswith("sklearn.") else methods[::-1]


def score_custom_metrics(
    metrics: Iterable[CustomMetric], model: Any, x: Any, predictions: Predictions
) -> tuple[dict[str, float], str | None]:
    """Return the defined values by name, and a message with a line for each undefined one."""
    values, lines = {}, []
    for metric in metrics:
        try:
            values[metric.name] = metric(model, x, predictions)
        except Exception as error:
            lines.append(format_undefined_message(metric.name, format_exception(error)))
    return values, "\n".join(lines) or None
