"""What `MetaloomClassifier` and `MetaloomRegressor` have in common."""

import os
import sys
import time
import warnings
from numbers import Integral
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_array, check_random_state, indexable
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..common.config.settings import DecisionRule, Task
from ..common.data.split import Split
from ..common.errors import InputError
from ..common.text import escape_control_characters
from ..common.types import FloatArray, IntArray
from ..common.units import parse_duration
from ..scheduler.executors.factory import create_executor_factory
from ..scheduler.storage.paths import BUILTIN_CAMPAIGN, CampaignPath
from .recommendation.loading import load_recommender_data
from .training.data import TrainingData
from .training.time_budget import TimeBudget
from .training.trainer import TrainingOptions, train_model
from .transformers import TableSchema


class MetaloomEstimator(BaseEstimator):
    """The base class. `MetaloomClassifier` documents the parameters and attributes."""

    task: ClassVar[Task]

    def __init__(
        self,
        campaign: CampaignPath = BUILTIN_CAMPAIGN,
        metric: str | None = None,
        random_state: int = 0,
        schema: TableSchema | None = None,
        decision_rule: DecisionRule | None = None,
        *,
        time_budget: float | str | None = None,
        n_jobs: int | None = None,
        broker: str | None = None,
        progress: bool = False,
    ) -> None:
        self.campaign = campaign
        self.metric = metric
        self.random_state = random_state
        self.schema = schema
        self.decision_rule = decision_rule
        self.time_budget = time_budget
        self.n_jobs = n_jobs
        self.broker = broker
        self.progress = progress

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.non_deterministic = self.time_budget is not None
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the recommended algorithm or, with a time budget, the best ensemble that is found.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            Training attributes.
        y : array-like of shape (n_samples,)
            Class labels, or numbers for the regressor.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative weights for training and validation. Small integers repeat their rows.
            Other weights leave out the algorithms that take none, such as nearest neighbors.
        groups : array-like of shape (n_samples,), optional
            The subject of each row. Validation keeps a subject's rows together. By default,
            subjects and copies of rows are detected.

        Returns
        -------
        estimator
            This estimator, fitted. Ctrl-C during a search gives the best model so far, and a
            warning.

        Raises
        ------
        ValueError
            If an argument or a parameter is invalid, `campaign` is for another task or has no
            labels, or every algorithm rejects the data.
        MetaloomError
            If the broker cannot be reached.
        """
        start_time = time.monotonic()
        self.__dict__.pop("ensemble_", None)  # a failed fit must not leave a mixed state
        weights = None if sample_weight is None else _validate_weights(sample_weight, y)
        if groups is not None:
            check_consistent_length(y, groups)
            groups = pd.factorize(np.ravel(groups), use_na_sentinel=False)[0]
        if weights is not None and not weights.all():
            rows = np.flatnonzero(weights)
            X, y, weights = _take_rows(X, rows), _take_rows(y, rows), weights[rows]
            groups = None if groups is None else groups[rows]
        self.schema_ = clone(self.schema or TableSchema())
        columns, _, detected_groups = self.schema_.fit_columns(X, y, self.task)
        targets, class_count = self._encode_targets(y)
        check_consistent_length(columns[0].values, targets)
        split = Split(detected_groups if groups is None else groups)
        data = TrainingData(columns, targets, class_count, split)
        self.fit_data(data if weights is None else data.apply_weights(weights), start_time)
        if self.summary_.stop_reason == "interrupted":
            warnings.warn("the search was interrupted; this is the best model so far", stacklevel=2)
        return self

    def fit_data(
        self, data: TrainingData, start_time: float, name: str = "data", *, will_save: bool = False
    ) -> None:
        """Train on `data`, which `schema_` describes. The budget counts from `start_time`."""
        budget, seed = None, self.random_state
        if self.time_budget is not None:
            seconds = parse_duration(self.time_budget)
            budget = TimeBudget(seconds, start_time, includes_saving=will_save)
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        if not 0 <= int(seed) < 2**32:
            raise InputError(f"the seed must be from 0 to 2**32 - 1; got {seed}")
        recommender = load_recommender_data(
            self.campaign, self.metric, self.decision_rule, self.task
        )
        if recommender.settings.task != self.task:
            raise InputError(
                f"campaign {os.fspath(self.campaign)} has the task {recommender.settings.task}; "
                f"{type(self).__name__} requires a {self.task} campaign"
            )
        process_count = joblib.effective_n_jobs(self.n_jobs)
        create_executor = create_executor_factory(process_count, (budget and self.broker) or None)
        options = TrainingOptions(
            *(int(seed), start_time, budget, create_executor, process_count, name),
            show_notice=lambda text: print(escape_control_characters(text), file=sys.stderr),
            show_progress=self.progress,
        )
        self.ensemble_, self.summary_, self.ranking_ = train_model(data, recommender, options)
        target = self.schema_.schema_.target
        self.summary_.target, self.summary_.notes = target and target.name, self.schema_.notes_

    @property
    def algorithm_(self) -> str:
        return self.ensemble_.members[self.ensemble_.combination.weights.argmax()].name

    @property
    def pipeline_(self) -> Pipeline:
        return Pipeline([("tableschema", self.schema_), ("fittedensemble", self.ensemble_)])

    @property
    def n_features_in_(self) -> int:
        return int(self.schema_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        return self.schema_.feature_names_in_

    def _encode_targets(self, y: Any) -> tuple[Any, int]:
        """Return the targets as `TrainingData` has them, and the class count."""
        raise NotImplementedError

    def _read_rows(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame: pd.DataFrame = self.schema_.transform(X)
        return frame


def _validate_weights(sample_weight: Any, y: Any) -> FloatArray:
    weights: FloatArray = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (expected_shape := np.shape(np.asarray(y))[:1]):
        raise InputError(f"sample_weight must have the shape {expected_shape}; got {weights.shape}")
    if weights.min() < 0 or not weights.any():
        raise InputError("sample_weight must be non-negative, and not every weight may be zero")
    return weights


def _take_rows(values: Any, rows: IntArray) -> Any:
    is_indexable = hasattr(values, "shape") or isinstance(values, list)
    return _safe_indexing(indexable(values if is_indexable else np.asarray(values))[0], rows)
