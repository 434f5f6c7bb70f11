"""A scikit-learn regressor that selects its algorithms in `fit`."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array, column_or_1d

from .estimator import MetaloomEstimator


class MetaloomRegressor(RegressorMixin, MetaloomEstimator):
    """Fit the recommended regressor, or the best ensemble that a time budget allows.

    It has the parameters and attributes of `MetaloomClassifier`, except `classes_`. Its metrics are
    "r2" and "mae_skill", and `decision_rule` has no effect.
    """

    task = "regression"

    def predict(self, X: Any) -> Any:
        """Predict the target of each row.

        Parameters
        ----------
        X : DataFrame, array-like or path-like
            New rows. Columns are matched by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted numbers.

        Raises
        ------
        sklearn.exceptions.NotFittedError
            If `fit` has not been called.
        InputError
            If a column is absent, has a value of another type, or has almost only unknown levels.
        """
        frame = self._read_rows(X)
        return self.ensemble_.predict(frame)

    def _encode_targets(self, y: Any) -> tuple[Any, int]:
        targets = column_or_1d(y, warn=True)
        return check_array(targets, ensure_2d=False, dtype=np.float64, input_name="y"), 0
