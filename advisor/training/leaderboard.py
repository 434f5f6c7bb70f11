"""The candidates so far, and the ensemble that they give."""

import math
import time

import numpy as np

from ...common.messaging.results import RunResult
from ...common.messaging.status import RunStatus
from ...common.metrics import LOSS_METRICS
from ...scheduler.metadata.bootstrap import Estimate
from .combination import Combination, MemberOutputs, compute_residuals, fit_combination
from .scoring import CROSS_FIT_COUNT, compute_score, estimate_score
from .validation import Candidate, Validation

# A candidate is an improvement if it lowers the ensemble's squared error by this fraction.
MIN_IMPROVEMENT = 0.004


class Leaderboard:
    """Collects runs, scores each candidate whose runs are complete, and updates the ensemble."""

    def __init__(self, validation: Validation, tuned_metric: str | None) -> None:
        self.validation, self.tuned_metric = validation, tuned_metric
        self.candidates: dict[str, Candidate] = {}  # in the order in which they were started
        self.members: list[Candidate] = []  # those with a weight
        self.count_since_improvement = 0
        self.estimation_seconds = 0.0  # the predicted time of `estimate_score`
        self._least_error = math.inf
        self._calibration_seconds = 0.0

    @property
    def validated(self) -> list[Candidate]:
        """The candidates that have outputs, and have not failed since."""
        return [item for item in self.candidates.values() if item.outputs and not item.error]

    def add_run(self, run: RunResult) -> None:
        """Record a run, unless it is a duplicate or its candidate has failed."""
        candidate = self.candidates[run.algorithm]
        if candidate.error or run.fold in candidate.runs:
            return
        candidate.runs[run.fold] = run
        if run.status != RunStatus.OK:
            candidate.error = run.message or str(run.status)
        elif len(candidate.runs) == len(self.validation.fold_indices):
            start_time = time.monotonic()
            self.validation.complete_candidate(candidate)
            self._calibration_seconds += time.monotonic() - start_time
            if candidate.outputs:
                self._score_candidate(candidate)
                self._update_ensemble()

    def fit_combination(self, candidates: list[Candidate]) -> Combination:
        """Fit an ensemble of `candidates`, which are validated, on all validation rows."""
        calibrations = [candidate.calibration for candidate in candidates]
        outputs = list_outputs(candidates)
        return fit_combination(outputs, self.validation.actual, self.tuned_metric, calibrations)

    def estimate_score(self) -> Estimate | None:
        """Estimate the ensemble's score on new rows, as the metric is usually stated."""
        validation = self.validation
        if not (outputs := list_outputs(self.validated)):
            return None
        estimate = estimate_score(
            validation.settings, outputs, validation.actual, validation.groups, self.tuned_metric
        )
        if estimate and validation.settings.metric in LOSS_METRICS:
            return Estimate(-estimate.value, -estimate.high, -estimate.low)
        return estimate

    def _score_candidate(self, candidate: Candidate) -> None:
        combination = self.fit_combination([candidate])
        averages = combination.average_outputs([list_outputs([candidate])[0].values])
        score = compute_score(
            self.validation.settings,
            self.validation.actual,
            combination.predict_targets(averages),
            averages,
        )
        candidate.score = None if math.isnan(score) else score

    def _update_ensemble(self) -> None:
        start_time, candidates = time.monotonic(), self.validated
        combination = self.fit_combination(candidates)
        self.members = [candidates[index] for index in np.flatnonzero(combination.weights)]
        averages = combination.average_outputs([item.values for item in list_outputs(candidates)])
        error = (compute_residuals(averages, self.validation.actual) ** 2).sum()
        self.count_since_improvement += 1
        if error < (1 - MIN_IMPROVEMENT) * self._least_error:
            self._least_error, self.count_since_improvement = error, 0
        combination_seconds = time.monotonic() - start_time + self._calibration_seconds
        self.estimation_seconds = CROSS_FIT_COUNT * combination_seconds


def list_outputs(candidates: list[Candidate]) -> list[MemberOutputs]:
    return [candidate.outputs for candidate in candidates if candidate.outputs]
