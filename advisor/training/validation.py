"""Choose the validation folds for a table, and turn an algorithm's runs into outputs on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import ResourceLimits
from ...common.data.dataset import MIN_CLASS_ROWS, Dataset
from ...common.data.split import sample_rows
from ...common.messaging.jobs import EvaluateJob
from ...common.messaging.results import RunResult
from ...common.predictions import (
    Predictions,
    concatenate_predictions,
    decode_predictions,
    normalize_predictions,
)
from ...common.types import IntArray
from ...scheduler.engine.job_builder import get_job_package_versions, get_required_tags
from .calibration import Calibration, to_member_logits
from .combination import MemberOutputs, fit_calibration

# A holdout has a quarter of the rows, but at most about this many.
MAX_HOLDOUT_ROWS = 5000
# Calibrations and weights are fitted on at most about this many scores.
MAX_VALIDATION_SCORES = 100_000
# Of more predefined folds than this, evenly spaced ones are used.
MAX_PREDEFINED_FOLDS = 20
_MAX_HOLDOUT_FOLDS = 50


@dataclass
class Candidate:
    """An algorithm that is validated on `train_row_count` rows of each fold, and its results."""

    name: str
    train_row_count: int
    runs: dict[int, RunResult] = field(default_factory=dict)  # by fold
    error: str | None = None
    outputs: MemberOutputs | None = None
    calibration: Calibration | None = None
    score: float | None = None  # higher is better
    final_row_count: int = 0  # of the final fit, if it has one

    @property
    def seconds(self) -> float:
        return sum(run.wall_seconds for run in self.runs.values())

    @property
    def fit_seconds(self) -> float:
        """The mean wall time of one fit."""
        predict_seconds = sum(run.predict_seconds or 0 for run in self.runs.values())
        return max(self.seconds - predict_seconds, 0) / len(self.runs)


def can_validate(dataset: Dataset) -> bool:
    """Return whether the rows suffice for two folds."""
    target = dataset.columns[-1]
    if target.levels is None:
        values = target.values
        return len(values) >= 6 and bool(np.ptp(values)) and dataset.split.can_evaluate(values)
    if (target.level_counts >= MIN_CLASS_ROWS).sum() < 2:
        return False
    problem = dataset.get_problem(dataset.target_index)
    return problem.split.can_evaluate(problem.y)


class Validation:
    """The folds on which all candidates are compared: `fold_count` folds, or a holdout if it is 1.

    Predefined folds replace them. `actual` has the targets of the entries: the used rows.
    """

    def __init__(
        self, dataset: Dataset, class_count: int, settings: CampaignSettings, fold_count: int
    ) -> None:
        self.dataset, self._class_count = dataset, class_count
        self._problem = problem = dataset.get_problem(dataset.target_index)
        holdout_divisor = np.clip(len(problem.y) // MAX_HOLDOUT_ROWS, 4, _MAX_HOLDOUT_FOLDS)
        divisor = fold_count if fold_count > 1 else int(holdout_divisor)
        protocol = replace(settings.protocol, folds=divisor, repeats=1, metrics=())
        self.settings = replace(settings, protocol=protocol)
        indexed_folds = list(enumerate(problem.iter_folds(protocol)))
        self._total_fold_count = len(indexed_folds)
        if problem.split.kind == "predefined":
            indexed_folds = indexed_folds[:: math.ceil(len(indexed_folds) / MAX_PREDEFINED_FOLDS)]
        else:  # the last fold of a split by time has the most training rows
            indexed_folds = indexed_folds[-fold_count:]
        self.fold_indices = [index for index, _ in indexed_folds]
        self.train_row_count = max(len(fold.train_rows) for _, fold in indexed_folds)
        self._test_rows = np.concatenate([fold.test_rows for _, fold in indexed_folds])
        self.test_row_count = len(self._test_rows) // len(indexed_folds)
        self._classes = np.array(problem.classes, int)
        y = problem.y[self._test_rows[self._entries]]
        self.actual: Any = self._classes[y] if class_count else y

    @property
    def description(self) -> str:
        kind = self._problem.split.kind
        if kind == "predefined":
            return f"{len(self.fold_indices)} of {self._total_fold_count} predefined folds"
        suffix = {"group": " by group", "time": " by time"}.get(kind, "")
        if len(self.fold_indices) > 1:
            return f"{len(self.fold_indices)}-fold cross-validation{suffix}"
        return f"a holdout{suffix} of {self.test_row_count:,} rows"

    @property
    def groups(self) -> IntArray:
        """For each entry, a number that it shares with the entries that it depends on."""
        rows, groups = self._test_rows[self._entries], self._problem.split.groups
        return rows if groups is None else groups[rows]

    def build_job(self, candidate: Candidate, dataset_name: str, timeout: float) -> EvaluateJob:
        """Return the job that runs `candidate` on each fold, for at most `timeout` seconds each."""
        algorithms = {candidate.name: self.settings.portfolio.algorithms[candidate.name]}
        is_sampled = candidate.train_row_count < self.train_row_count
        return EvaluateJob(
            dataset_hash=self.dataset.hash,
            dataset_name=dataset_name,
            target_index=self.dataset.target_index,
            target_name="fit",
            algorithms=algorithms,
            runs=[(candidate.name, fold) for fold in self.fold_indices],
            protocol=self.settings.protocol,
            limits=ResourceLimits(timeout),
            required_tags=get_required_tags(algorithms.values()),
            package_versions=get_job_package_versions(self.settings, algorithms, ()),
            return_predictions=True,
            max_train_rows=candidate.train_row_count if is_sampled else None,
            time_plain_fit=False,
        )

    def complete_candidate(self, candidate: Candidate) -> None:
        """Set the outputs and the calibration of a candidate whose runs have all succeeded."""
        parts = [
            normalize_predictions(decode_predictions(candidate.runs[fold].predictions or b"", fold))
            for fold in self.fold_indices
        ]
        for run in candidate.runs.values():
            run.predictions = None
        outputs = self._to_outputs(parts)
        if outputs is None:
            candidate.error = "its predictions contain NaN"
        else:
            candidate.outputs = outputs
            candidate.calibration = fit_calibration(outputs, self.actual)

    def _to_outputs(self, parts: Sequence[Predictions]) -> MemberOutputs | None:
        predictions = concatenate_predictions(parts)
        predicted = predictions.y_pred[self._entries]
        if not self._class_count:
            return MemberOutputs(predicted[:, None], None)
        if predictions.scores is None:
            scores = (predicted[:, None] == np.arange(len(self._classes))).astype(float)
        elif np.isnan(scores := predictions.scores[self._entries]).any():
            return None
        response = predictions.response or "probability"
        logits = to_member_logits(scores, response, self._classes, self._class_count)
        return MemberOutputs(logits, response)

    @cached_property
    def _entries(self) -> IntArray:
        """Indices into the test rows. With weights, each is repeated in proportion to its own."""
        entries = np.arange(len(self._test_rows))
        if (weights := self.dataset.weights) is not None:
            totals = weights[self._problem.row_indices[self._test_rows]].cumsum()
            entries = np.searchsorted(totals, (entries + 0.5) * totals[-1] / len(entries))
        max_count = max(MAX_VALIDATION_SCORES // max(self._class_count, 5), 2000)
        return sample_rows(self._problem.y[self._test_rows], entries, max_count)
