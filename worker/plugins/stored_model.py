"""A model that answers with a run's stored predictions, so that metrics and scorers need no fit."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from ...common.predictions import Predictions
from ...common.types import FloatArray


class StoredModel(BaseEstimator):
    """Returns `predictions` whatever rows it is given. `class_count` is 0 in regression."""

    def __init__(self, predictions: Predictions, class_count: int) -> None:
        self.predictions, self.class_count = predictions, class_count

    @property
    def classes_(self) -> Any:
        return np.arange(self.class_count)

    def predict(self, x: object) -> Any:
        return self.predictions.y_pred.copy()

    @available_if(lambda model: model.predictions.response == "probability")
    def predict_proba(self, x: object) -> FloatArray:
        return np.array(self.predictions.scores)

    @available_if(lambda model: model.predictions.response == "decision")
    def decision_function(self, x: object) -> FloatArray:
        scores = np.array(self.predictions.scores)
        return scores[:, 1] if self.class_count == 2 else scores

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "classifier" if self.class_count else "regressor"
        return tags
