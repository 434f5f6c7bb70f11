"""Turn a classifier's scores into calibrated probabilities: one scale, and a bias per class."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...common.decision_rules import estimate_logit_scale
from ...common.predictions import Response
from ...common.types import FloatArray, IntArray

# Added to a probability before its logarithm, because trees and neighbors give exact zeros.
# The calibrations of saved models depend on it.
PROBABILITY_FLOOR = 0.003
# Gaussian priors keep a fit on few rows near the uncalibrated scores. These are their precisions.
SCALE_PRECISION = 4.0
BIAS_PRECISION = 2.0
_MIN_SCALE = 0.05
_MAX_ITERATIONS = 30
_TOLERANCE = 1e-3  # in the log-likelihood of all rows


def to_member_logits(
    scores: FloatArray, response: Response, classes: IntArray, class_count: int
) -> FloatArray:
    """Return finite logits with a column per class, from `scores` with one for each of `classes`.

    A class without a score gets the lowest logit of its row.
    """
    logits = np.log(scores + PROBABILITY_FLOOR) if response == "probability" else scores
    is_finite = np.isfinite(logits)
    if len(classes) == class_count and is_finite.all():
        return np.asarray(logits, np.float64)
    lowest = np.min(logits, axis=1, keepdims=True, where=is_finite, initial=0)
    if response == "probability":
        lowest[:] = np.log(PROBABILITY_FLOOR)
    all_logits = np.repeat(lowest, class_count, axis=1)
    all_logits[:, classes] = np.where(is_finite, logits, lowest)
    return all_logits


@dataclass(frozen=True)
class Calibration:
    """The probabilities are the softmax of `scale * logits + biases`."""

    scale: float
    biases: FloatArray

    @classmethod
    def fit(cls, logits: FloatArray, actual: IntArray, response: Response) -> Self:
        """Maximize the penalized likelihood of `actual` by Newton's method."""
        unit = 1.0 if response == "probability" else estimate_logit_scale(logits)
        # With a row per class, NumPy reduces over few classes many times faster.
        inputs = np.ascontiguousarray(logits.T) / unit
        prior = np.append(1.0, np.zeros(len(inputs)))
        precisions = np.append(SCALE_PRECISION, np.full(len(inputs), BIAS_PRECISION))
        observed = np.append(
            inputs[actual, np.arange(len(actual))].sum(), np.bincount(actual, None, len(inputs))
        )

        def evaluate(parameters: FloatArray) -> tuple[float, FloatArray]:
            probabilities, log_totals = _softmax(parameters[0] * inputs + parameters[1:, None])
            penalty = precisions @ (parameters - prior) ** 2 / 2
            return log_totals.sum() - observed @ parameters + penalty, probabilities

        parameters, (loss, probabilities) = prior, evaluate(prior)
        for _ in range(_MAX_ITERATIONS):
            expected, hessian = _compute_moments(inputs, probabilities)
            gradient = expected - observed + precisions * (parameters - prior)
            step = np.linalg.solve(hessian + np.diag(precisions), gradient)
            if parameters[0] - step[0] < _MIN_SCALE:  # the scores are useless: fit only the biases
                step[0] = parameters[0] - _MIN_SCALE
                bias_hessian = hessian[1:, 1:] + np.diag(precisions[1:])
                step[1:] = np.linalg.solve(bias_hessian, gradient[1:] - hessian[1:, 0] * step[0])
            while gradient @ step > _TOLERANCE and (trial := evaluate(parameters - step))[0] > loss:
                step /= 2
            if not gradient @ step > _TOLERANCE:
                break
            parameters, (loss, probabilities) = parameters - step, trial
        return cls(float(parameters[0] / unit), parameters[1:])

    def apply(self, logits: FloatArray) -> FloatArray:
        """Return the probabilities for `logits`, which have a column per class."""
        return _softmax(self.scale * np.ascontiguousarray(logits.T) + self.biases[:, None])[0].T


def _softmax(class_logits: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the probabilities, with a row per class, and the logarithms of their divisors."""
    maxima = class_logits.max(axis=0)
    odds = np.exp(class_logits - maxima)
    totals = odds.sum(axis=0)
    return odds / totals, np.log(totals) + maxima


def _compute_moments(
    inputs: FloatArray, probabilities: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the summed mean and covariance of a row's input and one-hot class."""
    means = (probabilities * inputs).sum(axis=0)
    weighted_deviations, totals = probabilities * (inputs - means), probabilities.sum(axis=1)
    covariance = np.empty((len(inputs) + 1,) * 2)
    covariance[0, 0] = np.vdot(weighted_deviations, inputs - means)
    covariance[0, 1:] = covariance[1:, 0] = weighted_deviations.sum(axis=1)
    covariance[1:, 1:] = np.diag(totals) - probabilities @ probabilities.T
    return np.append(means.sum(), totals), covariance
