"""Fit a multilayer perceptron with Adam, without scikit-learn's overhead per batch."""

from functools import cache
from typing import Any

import numpy as np
from scipy.special import expit, xlogy
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor

from ...common.types import FloatArray
from .compatibility import SelfCheckError

SUPPORTED_PARAMETERS = {
    "alpha",
    "hidden_layer_sizes",
    "learning_rate_init",
    "max_iter",
    "n_iter_no_change",
    "random_state",
    "tol",
}
_BATCH_SIZE = 200  # scikit-learn's value for `batch_size="auto"`
_EPSILON = np.finfo(np.float64).eps


def fit_mlp(estimator: Any, x: FloatArray, y: Any) -> Any:
    """Return a fitted copy of `estimator`: an MLP, or a `TransformedTargetRegressor` around one.

    Raise `SelfCheckError` if the installed scikit-learn has a different training loop.
    """
    if mismatch := _find_training_mismatch():
        raise SelfCheckError(mismatch)
    model = clone(estimator)
    is_wrapped = type(model) is TransformedTargetRegressor
    network = model.regressor if is_wrapped else model
    plain_class = type(network)
    network.__class__ = FAST_CLASSES[plain_class]
    model.fit(x, y)
    # A saved model holds only scikit-learn's own classes.
    network.__class__ = (model.regressor_ if is_wrapped else model).__class__ = plain_class
    return model


@cache
def _find_training_mismatch() -> str | None:
    """Compare both training loops on each kind of target, and describe any difference."""
    if not hasattr(MLPClassifier, "_fit_stochastic"):
        return "MLPClassifier has no method _fit_stochastic to override"
    x = np.random.default_rng(0).normal(size=(_BATCH_SIZE + 30, 3))
    # It stops after a few epochs.
    parameters = {"hidden_layer_sizes": (4, 3), "random_state": 0, "tol": 9, "n_iter_no_change": 1}
    for y in (x[:, 0] > 0, x.argmax(axis=1), x[:, 0]):
        plain_class = MLPRegressor if y.dtype == float else MLPClassifier
        actual = FAST_CLASSES[plain_class](**parameters).fit(x, y).loss_curve_
        if actual != plain_class(**parameters).fit(x, y).loss_curve_:
            return "loss_curve_ on the self-check data differs from scikit-learn's"
    return None


def _fit_stochastic(model: Any, x: FloatArray, y: Any, *_: object) -> None:
    """Train with all weights in one flat array, so that Adam updates them at once and in place.

    The order of the floating-point operations must match scikit-learn's for identical results.
    """
    parameters, layer_count = model.coefs_ + model.intercepts_, len(model.coefs_)
    weights = np.concatenate(parameters, axis=None)
    gradient = np.empty_like(weights)
    weight_views = _split_into_views(weights, parameters)
    gradient_views = _split_into_views(gradient, parameters)
    model.coefs_, model.intercepts_ = weight_views[:layer_count], weight_views[layer_count:]
    penalized = slice(sum(matrix.size for matrix in model.coefs_))  # all but the intercepts
    optimizer, row_order = _AdamOptimizer(model, weights), np.arange(len(x))
    x, y = np.ascontiguousarray(x), np.asarray(y, np.float64)
    while model.n_iter_ < model.max_iter and model._no_improvement_count <= model.n_iter_no_change:
        model._random_state.shuffle(row_order)
        total_loss = 0.0
        for start in range(0, len(x), _BATCH_SIZE):
            batch = row_order[start : start + _BATCH_SIZE]
            loss = _backpropagate_batch(model, x.take(batch, 0), y.take(batch, 0), gradient_views)
            total_loss += loss * len(batch)
            gradient[penalized] += model.alpha * weights[penalized]
            gradient /= len(batch)
            optimizer.update_weights(gradient)
        model.n_iter_ += 1
        model.loss_ = total_loss / len(x)
        model.loss_curve_.append(model.loss_)
        model._update_no_improvement_count(False, None, None, None)


FAST_CLASSES: dict[type, Any] = {
    base: type(base.__name__, (base,), {"_fit_stochastic": _fit_stochastic})
    for base in (MLPClassifier, MLPRegressor)
}


def _backpropagate_batch(
    model: Any, x: FloatArray, y: FloatArray, gradients: list[FloatArray]
) -> float:
    """Return the batch's loss, and write its gradients, summed over rows, into `gradients`."""
    activations, squared_norm, layer_count = [x], 0.0, len(model.coefs_)
    for matrix, intercepts in zip(model.coefs_, model.intercepts_, strict=True):
        values = activations[-1] @ matrix
        values += intercepts
        if len(activations) < layer_count:
            np.maximum(values, 0, out=values)
        activations.append(values)
        squared_norm += np.vdot(matrix, matrix)
    delta = activations.pop()
    loss = _activate_outputs(delta, y, model.out_activation_)
    delta -= y
    for layer in reversed(range(layer_count)):
        np.matmul(activations[layer].T, delta, out=gradients[layer])
        delta.sum(axis=0, out=gradients[layer_count + layer])
        if layer:
            delta = np.dot(delta, model.coefs_[layer].T)
            delta *= activations[layer] > 0
    return float(loss + 0.5 * model.alpha * squared_norm / len(x))


def _activate_outputs(outputs: FloatArray, y: FloatArray, activation: str) -> float:
    """Apply the output layer's activation in place, and return the mean loss."""
    if activation == "identity":
        return 0.5 * float(((y - outputs) ** 2).sum(axis=0)[0] / len(y))
    if activation == "logistic":
        clipped = expit(outputs, out=outputs).clip(_EPSILON, 1 - _EPSILON)
        log_likelihoods = xlogy(1, np.where(y, clipped, 1 - clipped))
    else:
        outputs -= outputs.max(axis=1, keepdims=True)
        np.exp(outputs, out=outputs)
        outputs /= outputs.sum(axis=1, keepdims=True)
        log_likelihoods = xlogy(y, outputs.clip(_EPSILON, 1 - _EPSILON))
    return -float((log_likelihoods.sum(axis=0) / len(y)).sum())


class _AdamOptimizer:
    """Updates a flat weight array in place, with the hyperparameters of `model`."""

    def __init__(self, model: Any, weights: FloatArray) -> None:
        self._model = model
        self._weights = weights
        self._step_count = 0
        self._first_moment = np.zeros_like(weights)
        self._second_moment = np.zeros_like(weights)
        self._denominator = np.zeros_like(weights)

    def update_weights(self, gradient: FloatArray) -> None:
        """Apply one Adam step. `gradient` is used as a work buffer, and is overwritten."""
        model = self._model
        self._step_count += 1
        self._first_moment *= model.beta_1
        self._first_moment += (1 - model.beta_1) * gradient
        gradient *= gradient
        gradient *= 1 - model.beta_2
        self._second_moment *= model.beta_2
        self._second_moment += gradient
        np.sqrt(self._second_moment, out=self._denominator)
        self._denominator += model.epsilon
        learning_rate = model.learning_rate_init * np.sqrt(1 - model.beta_2**self._step_count)
        learning_rate /= 1 - model.beta_1**self._step_count
        np.multiply(self._first_moment, learning_rate, out=gradient)
        gradient /= self._denominator
        self._weights -= gradient


def _split_into_views(flat_array: FloatArray, templates: list[FloatArray]) -> list[FloatArray]:
    """Return consecutive views of `flat_array` with the shapes of `templates`."""
    views = np.split(flat_array, np.cumsum([template.size for template in templates[:-1]]))
    return [view.reshape(template.shape) for view, template in zip(views, templates, strict=True)]
