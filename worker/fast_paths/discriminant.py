"""Fit shrunk linear discriminant analysis on more columns than rows, in time linear in the columns.

scikit-learn decomposes the covariance matrix, which takes 80 s for 6,000 columns. That matrix is a
multiple of the identity plus one rank per row, so the Woodbury identity solves the same system with
one equation per row. The coefficients equal scikit-learn's within rounding, not bit for bit.
"""

from typing import Any

import numpy as np
from scipy.linalg import solve
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from ...common.types import FloatArray

# Less shrinkage leaves the covariance so nearly singular that the two solvers could disagree.
_MIN_SHRINKAGE = 1e-4


def is_supported(estimator: Any) -> bool:
    """Return whether `estimator` is LDA with the least-squares solver and a fixed shrinkage."""
    return (
        type(estimator) is LinearDiscriminantAnalysis
        and estimator.solver == "lsqr"
        and isinstance(estimator.shrinkage, float)
        and _MIN_SHRINKAGE <= estimator.shrinkage <= 1
        and estimator.priors is estimator.covariance_estimator is estimator.n_components is None
    )


def fit_discriminant(estimator: Any, x: FloatArray, y: Any) -> Any:
    """Return a fitted copy of `estimator`. It lacks `covariance_`, which no prediction uses."""
    row_count, column_count = x.shape
    classes, codes, class_counts = np.unique(y, return_inverse=True, return_counts=True)
    means = np.array([x[codes == code].mean(axis=0) for code in range(len(classes))])
    # The covariance is `residuals.T @ residuals + ridge * identity`.
    residuals = (x - means[codes]) / np.sqrt(row_count)
    ridge = estimator.shrinkage * np.vdot(residuals, residuals) / column_count
    if not ridge > 0 or len(classes) < 2:
        return clone(estimator).fit(x, y)
    residuals *= np.sqrt(1 - estimator.shrinkage)
    gram_matrix = residuals @ residuals.T + ridge * np.eye(row_count)
    weights = solve(gram_matrix, residuals @ means.T, assume_a="pos")
    coefficients = (means - weights.T @ residuals) / ridge
    priors = class_counts / row_count
    intercepts = np.log(priors) - (means * coefficients).sum(axis=1) / 2
    if len(classes) == 2:
        coefficients, intercepts = np.diff(coefficients, axis=0), np.diff(intercepts)
    model = clone(estimator)
    model.classes_, model.priors_, model.means_ = classes, priors, means
    model.coef_, model.intercept_, model.n_features_in_ = coefficients, intercepts, column_count
    return model
