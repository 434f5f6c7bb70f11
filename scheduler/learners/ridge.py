"""Incremental ridge regression of log seconds, which both models in cost_model.py use."""

import numpy as np

from ...common.types import FloatArray


class LogSecondsRidge:
    """Weighted least squares on log seconds, with coefficients shrunk toward a prior mean.

    It minimizes `sum(weights * (log(seconds) - design @ b)**2) + sum(penalties * (b -
    prior_mean)**2)` over the coefficients `b`. It stores only the normal equations, so the cost of
    an update does not depend on the number of earlier observations.

    Parameters
    ----------
    prior_mean : ndarray of float, shape (feature_count,)
        The coefficients when there are no observations.
    penalties : ndarray of float, shape (feature_count,)
        The positive regularization strength of each coefficient.
    """

    def __init__(self, prior_mean: FloatArray, penalties: FloatArray) -> None:
        self._gram_matrix = np.diag(penalties)
        self._moment_vector = penalties * prior_mean

    def add_observations(
        self, design: FloatArray, seconds: FloatArray, weights: FloatArray | None = None
    ) -> None:
        """Add one observation per row of `design`. `seconds` must be positive.

        `weights` holds each observation's weight; None gives each a weight of 1.
        """
        weighted_design = design.T if weights is None else design.T * weights
        self._gram_matrix += weighted_design.dot(design)
        self._moment_vector += weighted_design.dot(np.log(seconds))

    def predict(self, design: FloatArray) -> FloatArray:
        """Predict the seconds for each row of `design`."""
        coefficients = np.linalg.solve(self._gram_matrix, self._moment_vector)
        return np.asarray(np.exp(design @ coefficients))
