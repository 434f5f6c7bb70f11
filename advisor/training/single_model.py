"""Fit one algorithm in this process, with a calibration and a decision rule from its folds."""

import math
import warnings
from collections.abc import Iterable

import numpy as np

from ...common.decision_rules import DEFAULT_EXPONENTS
from ...common.messaging.results import RunResult
from ...worker.evaluation.splits import clear_fold_cache
from ...worker.plugins.validation import get_required_packages
from ...worker.process.job_execution import execute_steps
from .availability import find_unavailability, is_runnable
from .calibration import Calibration
from .combination import Combination
from .data import TrainingData
from .ensemble import FittedEnsemble
from .leaderboard import Leaderboard
from .refit import Refitter
from .validation import Candidate


def fit_single_model(
    names: Iterable[str],
    refitter: Refitter,
    leaderboard: Leaderboard | None,
    tuned_metric: str | None,
) -> tuple[FittedEnsemble | None, list[Candidate]]:
    """Return the model of the first of `names` that accepts the data, and all that were tried.

    With no `leaderboard`, the rows are too few to validate on, and the model is not calibrated.
    """
    data, settings, candidates = refitter.data, refitter.settings, []
    for name in names:
        if not is_runnable(settings, name, (), needs_weights=data.weights is not None):
            continue
        candidate = Candidate(name, len(data.y), error=find_unavailability(settings, name))
        candidates.append(candidate)
        if candidate.error:
            continue
        if leaderboard:
            _validate_candidate(candidate, leaderboard)
            if ensemble := refitter.fit_ensemble(leaderboard, math.inf):
                return ensemble, candidates
        elif member := refitter.fit_members([candidate], math.inf)[0]:
            combination = _create_default_combination(data, tuned_metric)
            return FittedEnsemble(
                [member], combination, data.class_count, data.target_unit
            ), candidates
    return None, candidates


def _validate_candidate(candidate: Candidate, leaderboard: Leaderboard) -> None:
    validation = leaderboard.validation
    leaderboard.candidates[candidate.name] = candidate
    candidate.train_row_count = validation.train_row_count
    job = validation.build_job(candidate, "data", math.inf)
    packages = get_required_packages(validation.settings.portfolio)
    try:
        with warnings.catch_warnings(action="ignore"):  # such as of convergence
            for result in execute_steps(job, validation.dataset, packages):
                if isinstance(result, RunResult):
                    leaderboard.add_run(result)
    finally:
        clear_fold_cache()


def _create_default_combination(data: TrainingData, tuned_metric: str | None) -> Combination:
    if not data.class_count:
        return Combination([None], np.ones(1))
    priors = np.bincount(data.y, data.weights, data.class_count) + 0.5
    offsets = DEFAULT_EXPONENTS[tuned_metric] * np.log(priors) if tuned_metric else None
    return Combination([Calibration(1.0, np.zeros(data.class_count))], np.ones(1), offsets)
