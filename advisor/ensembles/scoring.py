"""Score an ensemble on each problem of a campaign, from the stored predictions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from ...common.data.table import Column
from ...common.messaging.status import RunStatus
from ...common.metrics import (
    METRICS,
    compute_confusion_matrix,
    compute_error_sums,
    compute_log_loss,
    compute_macro_auc,
    orient_score,
)
from ...common.predictions import Predictions
from ...scheduler.storage.comparison import get_effective_rule, get_metric_path
from ...scheduler.storage.guessing import load_guessing_scores
from ...scheduler.storage.predictions import iter_problem_predictions
from ...scheduler.storage.reader import CampaignReader
from ...scheduler.storage.records import ProblemRecord
from .combination import Ensemble, combine_outputs, to_outputs
lazy from ...worker.evaluation.target_scale import find_target_scale
lazy from ...worker.plugins.custom_metrics import CustomMetric, score_custom_metrics
lazy from ...worker.plugins.stored_model import StoredModel

COLUMNS = (
    *("dataset", "target", "is_datasetoid", "metric", "decision_rule", "folds", "members"),
    *("score", "best_member", "best_member_score", "guessing_score", "weights"),
)


def score_ensembles(reader: CampaignReader, algorithms: Sequence[int]) -> pd.DataFrame:
    """Return the table of `metaloom.api.score_ensemble` for these algorithm indices."""
    settings, requested = reader.settings, set(algorithms)
    names, score_name = list(settings.portfolio.algorithms), settings.score_name
    # An algorithm that racing eliminated lacks folds, so only those with the status "ok" count.
    member_scores: dict[int, dict[int, float | None]] = defaultdict(dict)
    for record in reader.get_scores(score_name):
        scores = member_scores[record.problem]
        if record.algorithm in requested and record.status == RunStatus.OK:
            scores[record.algorithm] = record.score
    problems, guessing_scores = reader.get_problems(), load_guessing_scores(reader, score_name)
    fold_counts = reader.get_scored_fold_counts()
    rows = []
    for problem_id, scores in member_scores.items():
        problem, fold_count = problems[problem_id], fold_counts.get(problem_id, 0)
        members, ensemble = _combine_problem(reader, problem, scores, fold_count)
        if len(members) == 1:
            score = scores[members[0]]
        else:
            score = ensemble and _score_predictions(
                reader, problem, ensemble.predictions, members[0]
            )
        defined_scores = {index: value for index, value in scores.items() if value is not None}
        best_member = max(defined_scores, key=defined_scores.__getitem__, default=None)
        weights = ensemble.weights.tolist() if ensemble else [1.0] * len(members)
        rows.append(
            (
                *(problem.dataset_name, problem.target_name, bool(problem.is_datasetoid)),
                *(settings.metric, get_effective_rule(settings)),
                *(fold_count, len(members), orient_score(score_name, score)),
                None if best_member is None else names[best_member],
                orient_score(score_name, max(defined_scores.values(), default=None)),
                orient_score(score_name, guessing_scores[problem_id]),
                {names[i]: weight for i, weight in zip(members, weights, strict=True) if weight},
            )
        )
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.astype({name: float for name in COLUMNS if name.endswith("score")})


def score_problem_ensemble(
    reader: CampaignReader, problem: ProblemRecord, algorithms: Sequence[int], fold_count: int
) -> float | None:
    """Score one ensemble; higher is better. Return None if fewer than two have predictions."""
    members, ensemble = _combine_problem(reader, problem, algorithms, fold_count)
    return ensemble and _score_predictions(reader, problem, ensemble.predictions, members[0])


def _combine_problem(
    reader: CampaignReader, problem: ProblemRecord, candidates: Collection[int], fold_count: int
) -> tuple[list[int], Ensemble | None]:
    """Return the `candidates` that have predictions, and their ensemble if there are several."""
    settings, class_count = reader.settings, len(reader.get_classes(problem.id))
    members: list[int] = []
    for algorithm, stored in iter_problem_predictions(reader, problem.id, candidates):
        # A label that is being extended has runs beyond the folds of its score.
        member = _select_entries(stored, slice(int(stored.folds.searchsorted(fold_count))))
        if len(np.unique(member.folds)) < fold_count:
            continue  # its runs were deleted after an upgrade, and are being repeated
        member_outputs = to_outputs(member, class_count)
        if not members:
            entries = member
            outputs = np.empty((len(candidates), *member_outputs.shape), member_outputs.dtype)
        outputs[len(members)] = member_outputs
        members.append(algorithm)
    if len(members) < 2:
        return members, None
    tuned_metric = settings.metric if get_effective_rule(settings) == "tuned" else None
    past_only = reader.is_split_by_time(problem.id)
    ensemble = combine_outputs(outputs[: len(members)], entries, tuned_metric, past_only=past_only)
    return members, ensemble


def _score_predictions(
    reader: CampaignReader, problem: ProblemRecord, predictions: Predictions, member: int
) -> float | None:
    """Pool the folds as for an algorithm. Return None if the metric is undefined."""
    metric, class_count = reader.settings.metric, len(reader.get_classes(problem.id))
    actual, predicted = predictions.y_true, predictions.y_pred
    folds = np.unique(predictions.folds).tolist()
    if metric in METRICS and class_count:
        return float(METRICS[metric](compute_confusion_matrix(actual, predicted, class_count)))
    if metric in METRICS:
        unit = find_target_scale(Column.from_numbers("", actual)).unit
        error_sums = compute_error_sums(actual / unit, predicted / unit, 0, (actual / unit).mean())
        # The baseline's error depends on the training rows, so it is taken from a member's runs.
        results = reader.get_fold_results(problem.id)[member]
        error_sums[0, -1] = sum(results[fold].score_statistics[0][-1] for fold in folds)
        return float(METRICS[metric](error_sums))
    if metric == "log_loss":
        return orient_score(metric, compute_log_loss(actual, np.asarray(predictions.scores)))
    runs = [_select_entries(predictions, predictions.folds == fold) for fold in folds]
    if metric == "auc":
        values = [compute_macro_auc(run.y_true, np.asarray(run.scores)) for run in runs]
    else:
        path = get_metric_path(reader.settings)
        metrics = [CustomMetric(path, [path.partition(".")[0]])]
        values = [
            score_custom_metrics(metrics, StoredModel(run, class_count), None, run)[0].get(metric)
            for run in runs
        ]
    defined_values = [value for value in values if value is not None]
    return fmean(defined_values) if defined_values else None


def _select_entries(predictions: Predictions, selector: Any) -> Predictions:
    arrays = {
        name: value[selector]
        for name, value in predictions._asdict().items()
        if isinstance(value, np.ndarray)
    }
    return predictions._replace(**arrays)
