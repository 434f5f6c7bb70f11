"""The fitted model. Saved models store the import paths of its classes, so they must not move."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ...common.data.table import iter_blocks
from ...common.types import FloatArray
from ...worker.evaluation.prediction import predict_class_scores
from .calibration import to_member_logits
from .combination import Combination


@dataclass(frozen=True)
class Member:
    """A fitted `model` of the algorithm `name`. Its input is from `encoder`, if it has one."""

    name: str
    encoder: Any
    model: Any


class FittedEnsemble(BaseEstimator):
    """Predicts class indices or numbers for the output of a `TableSchema`.

    `class_count` is 0 in regression, where the members predict in multiples of `target_unit`.
    """

    def __init__(
        self, members: list[Member], combination: Combination, class_count: int, target_unit: float
    ) -> None:
        self.members, self.combination = members, combination
        self.class_count, self.target_unit = class_count, target_unit

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> Self:
        """Return this ensemble unchanged. A pipeline requires the method."""
        return self

    def predict(self, X: pd.DataFrame) -> Any:
        """Return the class indices by the decision rule, or the numbers."""
        return self.predict_targets(self.predict_proba(X))

    def predict_targets(self, averages: FloatArray) -> Any:
        """Return what `predict` gives for the rows whose `predict_proba` is `averages`."""
        predicted = self.combination.predict_targets(averages)
        return predicted if self.class_count else predicted * self.target_unit

    def predict_proba(self, X: pd.DataFrame) -> FloatArray:
        """Return a column of probabilities per class, or one column of unscaled predictions."""
        averages = np.empty((len(X), self.class_count or 1))
        for block in iter_blocks(len(X)):
            frame, inputs = X.iloc[block], {}
            for encoder in {member.encoder for member in self.members}:
                inputs[encoder] = frame if encoder is None else encoder.transform(frame)
            averages[block] = self.combination.average_outputs(
                [self._predict_member(item.model, inputs[item.encoder]) for item in self.members]
            )
        return averages

    def _predict_member(self, model: Any, x: Any) -> FloatArray:
        if not self.class_count:
            return np.asarray(model.predict(x), np.float64).reshape(-1, 1)
        scores, classes = predict_class_scores(model, x), np.asarray(model.classes_)
        if scores is not None and not hasattr(model, "predict_proba"):
            return to_member_logits(scores, "decision", classes, self.class_count)
        if scores is None:
            scores = (np.ravel(model.predict(x))[:, None] == classes).astype(float)
        return to_member_logits(scores[:, : len(classes)], "probability", classes, self.class_count)
