"""Execute runs: fit an algorithm on a fold's training rows, and score it on the test rows."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from typing import Any

from ...common.config.shared_work import find_shared_work
from ...common.data.dataset import Dataset
from ...common.errors import format_exception
from ...common.messaging.jobs import EvaluateJob
from ...common.messaging.results import RunResult
from ...common.messaging.status import RunStatus
from ...common.predictions import (
    Predictions,
    decode_predictions,
    encode_predictions,
    normalize_predictions,
    round_predictions,
)
from ...common.score_statistics import EncodedStatistics, encode_confusion
from ...common.tuned_scores import compute_tuned_confusions
from ..plugins.custom_metrics import CustomMetric, score_custom_metrics
from ..process.cpu_clock import read_cpu_clock
from ..process.diagnostics import format_traceback
from ..process.peak_memory import read_peak_memory, reset_peak_memory
from .early_stopping import get_best_iteration
from .fitting import FittedModel, FoldFitter
from .scoring import score_classifier, score_regressor
from .splits import PreparedFold, adapt_fold, prepare_fold
from .target_scale import TargetScale, find_target_scale

logger = logging.getLogger(__name__)


def evaluate_runs(
    job: EvaluateJob,
    dataset: Dataset,
    estimators: Mapping[str, Any],
    custom_metrics: Sequence[CustomMetric],
    *,
    raise_errors: bool = False,
) -> Iterator[RunResult]:
    """Yield the result of each run in `job.runs`, in order.

    `estimators` maps algorithm names to unfitted estimators. An exception in a run becomes a
    result with the status `error`. It propagates if it is a `MemoryError`, or with `raise_errors`.
    """
    target_scale = find_target_scale(dataset.columns[job.target_index])
    payloads: dict[str, dict[int, bytes]] = defaultdict(dict)  # by algorithm and fold
    shared_work = {name: find_shared_work(item) for name, item in job.algorithms.items()}
    run_counts = Counter(name for name, _ in job.runs)
    for fold_index, runs in groupby(job.runs, itemgetter(1)):
        planned_work = {name: shared_work[name] for name, _ in runs}
        use_fast_paths = fold_index > 0 or not job.time_plain_fit
        fitter = FoldFitter(planned_work.values(), use_fast_paths=use_fast_paths)
        fold = None
        for name, work in planned_work.items():
            run = RunResult(job.dataset_hash, job.target_index, name, fold_index, RunStatus.OK)
            reset_peak_memory()
            with _record_time_and_error(run, raise_errors):
                # All algorithms of a job have the same preprocessing.
                preprocessing = job.algorithms[name].preprocessing
                fold = fold or prepare_fold(
                    dataset,
                    job.target_index,
                    job.protocol,
                    preprocessing,
                    fold_index,
                    job.max_train_rows,
                )
                own_fold = adapt_fold(estimators[name], fold)
                estimator = target_scale.wrap_estimator(estimators[name])
                fitted = fitter.fit_estimator(estimator, own_fold, work)
                predictions = _score_model(run, fitted, own_fold, custom_metrics, target_scale)
                run.peak_memory_bytes = read_peak_memory()
                if job.return_predictions:
                    run.predictions = encode_predictions(round_predictions(predictions))
            run.cpu_seconds = max(0.0, run.cpu_seconds + fitter.pop_cpu_adjustment())
            if job.tune_decision_rule and run.predictions:
                payloads[name][fold_index] = run.predictions
                if len(payloads[name]) == run_counts[name]:
                    assert fold is not None
                    run.tuned_statistics = _tune_rule(payloads.pop(name), fold.class_count, dataset)
            yield run


def _tune_rule(
    payloads: Mapping[int, bytes], class_count: int, dataset: Dataset
) -> dict[int, dict[str, EncodedStatistics]]:
    """Fit the rule on the predictions as they are stored, so that the scheduler's would agree."""
    confusions = compute_tuned_confusions(
        lambda fold: normalize_predictions(decode_predictions(payloads[fold], fold)),
        sorted(payloads),
        class_count,
        past_only=dataset.split.kind == "time",
    )
    return {
        fold: {metric: encode_confusion(matrix) for metric, matrix in matrices.items()}
        for fold, matrices in confusions.items()
    }


@contextmanager
def _record_time_and_error(run: RunResult, raise_errors: bool) -> Iterator[None]:
    """Store the block's duration and exception in `run`. `MemoryError` ends the job instead."""
    cpu_start, wall_start = read_cpu_clock(), time.perf_counter()
    try:
        yield
    except Exception as error:
        if raise_errors or isinstance(error, MemoryError):
            raise
        run.status, run.message = RunStatus.ERROR, format_exception(error)
        run.traceback = format_traceback(error)
        logger.debug("%s raised %s on fold %d", run.algorithm, type(error).__name__, run.fold)
    run.cpu_seconds = max(0.0, read_cpu_clock() - cpu_start)
    run.wall_seconds = time.perf_counter() - wall_start


def _score_model(
    run: RunResult,
    fitted: FittedModel,
    fold: PreparedFold,
    custom_metrics: Sequence[CustomMetric],
    target_scale: TargetScale,
) -> Predictions:
    model, fit_seconds = fitted
    if fold.class_count:
        predictions = score_classifier(run, model, fold)
    else:
        predictions = score_regressor(run, model, fold, target_scale)
    run.fit_seconds, run.best_iteration = fit_seconds, get_best_iteration(model)
    # An exception in a metric sets the message but not the status: the algorithm did not fail.
    run.custom_metrics, run.message = score_custom_metrics(
        custom_metrics, model, fold.x_test, predictions
    )
    return predictions
