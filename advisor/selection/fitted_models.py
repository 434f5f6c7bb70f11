"""Fit a session's winner and weighted ensemble on all labels, with the metric's decision rule."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from ...common.config.campaign_settings import CampaignSettings
from ...common.data.frame_metadata import build_frame
from ...common.data.table import sort_names, to_typed_labels
from ...common.decision_rules import TunedRule
from ...common.types import FloatArray
from ...worker.evaluation.prediction import predict_probabilities
from ..pipelines import PipelineSpec
from .answer_log import LabelState
from .labeling_table import LabelingTable
from .query_strategies import compute_ensemble_weights
from .snapshot import CommitteeSnapshot

logger = logging.getLogger(__name__)

# An algorithm is fitted for the ensemble only if its weight exceeds this.
MIN_ENSEMBLE_WEIGHT = 0.001


class FixedRuleClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Predicts the class whose probability under `estimator`, times its factor, is the largest.

    `class_factors` is keyed by label.
    """

    def __init__(self, estimator: Any, class_factors: dict[Any, float]) -> None:
        self.estimator = estimator
        self.class_factors = class_factors

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of `estimator`."""
        self.estimator_ = clone(self.estimator).fit(X, y)
        self.classes_ = self.estimator_.classes_
        return self

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the estimator's probabilities, without the factors."""
        check_is_fitted(self)
        return predict_probabilities(self.estimator_, X)

    def predict(self, X: Any) -> Any:
        """Return the class that the rule chooses for each row of `X`."""
        return _choose_classes(self.predict_proba(X), self.classes_, self.class_factors)


@dataclass
class WeightedEnsemble:
    """Fitted `models` and their `weights`, both keyed by algorithm name in the same order.

    `class_factors` is the decision rule, as in `FixedRuleClassifier`.
    """

    models: dict[str, Any]
    weights: dict[str, float]
    classes_: Any
    class_factors: dict[Any, float]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the weighted mean of the models' probabilities, in the order of `classes_`."""
        probabilities = [predict_probabilities(model, X) for model in self.models.values()]
        return np.asarray(np.average(probabilities, axis=0, weights=list(self.weights.values())))

    def predict(self, X: Any) -> Any:
        """Return the class that the rule chooses for each row of `X`."""
        return _choose_classes(self.predict_proba(X), self.classes_, self.class_factors)


class ModelFitter:
    """Fits the algorithms of `snapshot` on the labels in `state`.

    The models predict integers or booleans if the class names spell them, unless `keep_strings`.
    """

    def __init__(
        self,
        table: LabelingTable,
        settings: CampaignSettings,
        state: LabelState,
        snapshot: CommitteeSnapshot,
        *,
        keep_strings: bool,
    ) -> None:
        self._table, self._settings, self._state = table, settings, state
        self._query_state = snapshot.state
        algorithm_names = list(settings.portfolio.algorithms)
        self._model_names = [algorithm_names[index] for index in snapshot.model_indices]
        names = sort_names(state.labels.values())
        labels = np.array(names, object) if keep_strings else to_typed_labels(names)
        self._label_by_name = dict(zip(names, labels.tolist(), strict=True))
        self._y = np.array(list(map(self._label_by_name.get, state.labels.values())), labels.dtype)

    def fit_winner(self) -> Any:
        """Return the fitted pipeline of the algorithm with the best estimated score."""
        index = int(self._query_state.posterior.scores.argmax())
        return self._fit_pipeline(self._model_names[index], self._query_state.decision_rules[index])

    def fit_ensemble(self) -> WeightedEnsemble:
        """Return the fitted ensemble of the algorithms that have more than a negligible weight."""
        all_weights = compute_ensemble_weights(self._query_state)
        weights = {
            name: weight
            for name, weight in zip(self._model_names, all_weights.tolist(), strict=True)
            if weight > MIN_ENSEMBLE_WEIGHT
        }
        models = {name: self._fit_pipeline(name, None) for name in weights}
        class_factors = self._to_class_factors(self._query_state.tune_rule(all_weights))
        return WeightedEnsemble(models, weights, np.unique(self._y), class_factors)

    def _fit_pipeline(self, algorithm_name: str, rule: TunedRule | None) -> Any:
        columns, classes = self._table.input_columns, list(self._label_by_name)
        pipeline = PipelineSpec.from_columns(
            self._settings, algorithm_name, columns, classes, self._table.options
        ).to_pipeline()
        # `PipelineSpec` keys class weights by typed labels, but the labels may be kept as strings.
        labels = dict(
            zip(to_typed_labels(classes).tolist(), self._label_by_name.values(), strict=True)
        )
        for name, weights in pipeline.get_params().items():
            if name.endswith("class_weight") and isinstance(weights, dict):
                pipeline.set_params(**{name: {labels[key]: weights[key] for key in weights}})
        if rule and rule.exponent:
            step_name, estimator = pipeline.steps[-1]
            classifier = FixedRuleClassifier(estimator, self._to_class_factors(rule))
            pipeline.steps[-1] = step_name, classifier
        logger.debug("fitting %s on %d labels", algorithm_name, len(self._y))
        with warnings.catch_warnings(action="ignore"):
            # The schema learns from all rows, because a few labeled ones lack most levels.
            attributes = pipeline[0].fit_transform(build_frame(columns))
            pipeline[1:].fit(attributes.iloc[list(self._state.labels)], self._y)
        return pipeline

    def _to_class_factors(self, rule: TunedRule) -> dict[Any, float]:
        return {
            label: float(np.exp(-rule.offsets[self._state.classes.index(name)]))
            for name, label in self._label_by_name.items()
        }


def _choose_classes(probabilities: FloatArray, classes: Any, factors: dict[Any, float]) -> Any:
    return classes[(probabilities * [factors[label] for label in classes]).argmax(axis=1)]
