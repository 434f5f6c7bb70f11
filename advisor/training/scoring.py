"""Score predictions on the validation rows, and estimate an ensemble's score on new rows."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np

from ...common.config.campaign_settings import CampaignSettings
from ...common.metrics import (
    METRICS,
    compute_confusion_matrix,
    compute_error_sums,
    compute_log_loss,
    compute_macro_auc,
)
from ...common.predictions import Predictions
from ...common.types import FloatArray, IntArray
from ...scheduler.metadata.bootstrap import Estimate
from ...scheduler.storage.comparison import get_metric_path
from ...worker.plugins.custom_metrics import CustomMetric, score_custom_metrics
from ...worker.plugins.stored_model import StoredModel
from .combination import MemberOutputs, fit_combination

CROSS_FIT_COUNT = 5
# The odds of a classifier's skill grow with this power of its training rows. That is the rate from
# 3 to 10 folds on public datasets, so it is not trusted beyond a similar ratio of rows.
LEARNING_CURVE_EXPONENT = 0.4
MAX_ROW_RATIO = 1.5
_JACKKNIFE_BLOCK_COUNT = 20
_Z_SCORE = NormalDist().inv_cdf(0.95)


def compute_score(
    settings: CampaignSettings, actual: Any, predicted: Any, averages: FloatArray
) -> float:
    """Return the score in `settings.metric`, for which higher is better, or NaN if undefined."""
    metric, class_count = settings.metric, averages.shape[1] * (settings.task == "classification")
    value: float | None
    if metric in METRICS and class_count:
        value = float(METRICS[metric](compute_confusion_matrix(actual, predicted, class_count)))
    elif metric in METRICS:
        error_sums = compute_error_sums(actual, predicted, np.median(actual), actual.mean())
        value = float(METRICS[metric](error_sums))
    elif metric == "auc":
        value = compute_macro_auc(actual, averages)
    elif metric == "log_loss":
        value = -(compute_log_loss(actual, averages) or 0)
    else:
        rows, path = np.arange(len(actual)), get_metric_path(settings)
        run = Predictions(rows, rows, actual, predicted)
        if class_count:
            run = run._replace(scores=averages, response="probability")
        metrics = [CustomMetric(path, [path.partition(".")[0]])]
        value = score_custom_metrics(metrics, StoredModel(run, class_count), None, run)[0].get(
            metric
        )
    return math.nan if value is None else value


def estimate_score(
    settings: CampaignSettings,
    members: Sequence[MemberOutputs],
    actual: Any,
    groups: IntArray,
    tuned_metric: str | None,
) -> Estimate | None:
    """Score each part of the rows by an ensemble that is selected and fitted on the other parts.

    `members` must be all candidates, not only the selected ones. The interval is from a jackknife
    over blocks of `groups`. Return None if the metric is undefined.
    """
    unique_groups, group_indices = np.unique(groups, return_inverse=True)
    if len(unique_groups) < 2:
        return None
    blocks = np.random.default_rng(0).permutation(len(unique_groups))[group_indices]
    blocks %= _JACKKNIFE_BLOCK_COUNT
    averages, predicted = np.empty(members[0].values.shape), np.empty_like(actual)
    for part in np.unique(blocks % CROSS_FIT_COUNT):
        is_scored = blocks % CROSS_FIT_COUNT == part
        combination = fit_combination(
            [member.take(~is_scored) for member in members], actual[~is_scored], tuned_metric
        )
        averages[is_scored] = combination.average_outputs([m.values[is_scored] for m in members])
        predicted[is_scored] = combination.predict_targets(averages[is_scored])
    value, *jackknife_values = (
        compute_score(settings, actual[rows], predicted[rows], averages[rows])
        for rows in (blocks >= 0, *(blocks != block for block in np.unique(blocks)))
    )
    if math.isnan(value):
        return None
    defined_values = [item for item in jackknife_values if not math.isnan(item)] or [value]
    margin = _Z_SCORE * float(np.std(defined_values)) * math.sqrt(len(defined_values) - 1)
    return Estimate(value, value - margin, value + margin)


def extrapolate_estimate(estimate: Estimate, guessing_score: float, row_ratio: float) -> Estimate:
    """Adjust a score of at most 1 for a fit on `row_ratio` times the validated training rows.

    Skill is the share of the way from `guessing_score` to 1. No skill and perfect skill stay.
    """
    odds_factor = np.clip(row_ratio, 1 / MAX_ROW_RATIO, MAX_ROW_RATIO) ** LEARNING_CURVE_EXPONENT
    skill = np.clip((estimate.value - guessing_score) / (1 - guessing_score), 0, 1)
    new_skill = odds_factor * skill / (1 - skill + odds_factor * skill)
    change = float((new_skill - skill) * (1 - guessing_score))
    return Estimate(estimate.value + change, estimate.low + change, min(estimate.high + change, 1))
