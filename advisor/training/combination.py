"""Fit an ensemble's calibrations, weights and decision rule on validation rows. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ...common.decision_rules import fit_tuned_rules, to_logits
from ...common.predictions import Response
from ...common.types import FloatArray
from ..ensembles.weights import select_weights
from .calibration import Calibration

# A member with less weight is not worth its training and prediction time.
MIN_WEIGHT = 0.05
# Squared weights cost the error of this many rows, so that few rows give a more even ensemble.
RIDGE_ROW_COUNT = 20
_MIN_PROBABILITY = 1e-6


class MemberOutputs(NamedTuple):
    """An algorithm's logits on some rows, or its one column of numbers if `response` is None."""

    values: FloatArray
    response: Response | None

    def take(self, rows: Any) -> MemberOutputs:
        return MemberOutputs(self.values[rows], self.response)


@dataclass(frozen=True)
class Combination:
    """How the members' outputs become predictions."""

    calibrations: list[Calibration | None]  # None in regression
    weights: FloatArray
    class_offsets: FloatArray | None = None  # of the tuned decision rule
    # An average of calibrated probabilities is underconfident, so it is calibrated again.
    final_calibration: Calibration | None = None

    def drop_unused(self) -> Combination:
        """Return this combination without the members whose weight is 0."""
        calibrations = list(compress(self.calibrations, self.weights))
        return replace(self, calibrations=calibrations, weights=self.weights[self.weights > 0])

    def average_outputs(self, member_values: Sequence[FloatArray]) -> FloatArray:
        """Return the probabilities, or the one column of numbers."""
        parts = zip(member_values, self.calibrations, self.weights, strict=True)
        averages = np.asarray(
            sum(
                weight * apply_calibration(values, item) for values, item, weight in parts if weight
            )
        )
        if self.final_calibration is None:
            return averages
        return self.final_calibration.apply(np.log(averages + _MIN_PROBABILITY))

    def predict_targets(self, averages: FloatArray) -> Any:
        """Return the class indices or the numbers for a result of `average_outputs`."""
        if self.calibrations[0] is None:
            return averages[:, 0]
        if self.class_offsets is not None:
            averages = averages * np.exp(-self.class_offsets)
        return averages.argmax(axis=1)


def fit_calibration(outputs: MemberOutputs, actual: Any) -> Calibration | None:
    return Calibration.fit(outputs.values, actual, outputs.response) if outputs.response else None


def apply_calibration(values: FloatArray, calibration: Calibration | None) -> FloatArray:
    return calibration.apply(values) if calibration else values


def fit_combination(
    members: Sequence[MemberOutputs],
    actual: Any,
    tuned_metric: str | None,
    calibrations: list[Calibration | None] | None = None,
) -> Combination:
    """Fit on rows whose targets are `actual`. `calibrations` are those on the same rows, if known.

    Classes are chosen for `tuned_metric`, or else the most probable ones.
    """
    calibrations = calibrations or [fit_calibration(member, actual) for member in members]
    outputs = np.array(
        [*map(apply_calibration, (item.values for item in members), calibrations, strict=True)]
    )
    weights = _fit_weights(compute_residuals(outputs, actual))
    averages, final_calibration = np.tensordot(weights, outputs, 1), None
    if members[0].response and np.count_nonzero(weights) > 1:
        logits = np.log(averages + _MIN_PROBABILITY)
        final_calibration = Calibration.fit(logits, actual, "probability")
        averages = final_calibration.apply(logits)
    if not tuned_metric:
        return Combination(calibrations, weights, None, final_calibration)
    logits = to_logits(averages, is_probability=True)
    rules = fit_tuned_rules(logits, logits.argmax(axis=1), actual, is_probability=True)
    return Combination(calibrations, weights, rules[tuned_metric].offsets, final_calibration)


def compute_residuals(outputs: FloatArray, actual: Any) -> FloatArray:
    """Return the errors whose squares the weights minimize: for classes, the Brier score's."""
    if actual.dtype.kind == "f":
        return np.asarray(outputs - actual[:, None])
    return np.asarray(outputs - (actual[:, None] == np.arange(outputs.shape[-1])))


def _fit_weights(residuals: FloatArray) -> FloatArray:
    """Select members greedily. `residuals` has the shape (member, row, output)."""
    if len(residuals) == 1:
        return np.ones(1)
    flat_residuals = residuals.reshape(len(residuals), -1)
    products = flat_residuals @ flat_residuals.T
    row_error = products.diagonal().min() / residuals.shape[1]
    weights = select_weights(products + RIDGE_ROW_COUNT * row_error * np.eye(len(products)))
    weights[weights < min(MIN_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())
