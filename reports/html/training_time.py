"""The report section on each configuration's score against its training time."""

from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from ...common.metrics import LOSS_METRICS
from ...common.types import FloatArray, IntArray
from ...scheduler.learners.cost_model import estimate_cost_shares
from ...scheduler.storage.loading import load_fit_seconds
from ...scheduler.storage.reader import CampaignReader
from ..ranking_text import is_percentage
from .dataset_scores import DatasetScores
from .plotting import (
    MUTED_COLOR,
    OTHER_GROUP,
    TEXT_COLOR,
    create_figure,
    get_series_color,
    limit_groups,
    wrap_label,
)

# A configuration within this mean regret of the best one counts as nearly as good.
_REGRET_TOLERANCE = 0.01


@dataclass
class TrainingTimeSection:
    """The template's data for this section."""

    best_name: str
    best_seconds: float
    fast_name: str  # the fastest configuration that is nearly as good
    fast_seconds: float
    includes_prediction: bool
    figure: go.Figure


def build_training_time_section(
    reader: CampaignReader, data: DatasetScores
) -> TrainingTimeSection | None:
    """Build the section, or return None if no run has a time."""
    fold_seconds = data.pool.cpu_seconds / data.pool.completed_fold_counts[:, None]
    is_scored = np.isfinite(data.scores)
    fold_seconds = np.where(is_scored, fold_seconds[:, data.algorithms], 0)
    if not (fold_seconds > 0).any():
        return None
    rows = [problem.id for problem in data.problems]
    fit_seconds = load_fit_seconds(reader)[np.ix_(rows, data.algorithms)]
    # Imported results and fast paths have no separate time for the fit.
    includes_prediction = ((fold_seconds > 0).any(axis=0) > (fit_seconds > 0).any(axis=0)).any()
    seconds = estimate_typical_seconds(fold_seconds if includes_prediction else fit_seconds)
    regrets = data.regrets.mean(axis=0)
    front = find_pareto_front(seconds, regrets)
    best, fast = front[-1], front[regrets[front] <= regrets[front[-1]] + _REGRET_TOLERANCE][0]
    return TrainingTimeSection(
        best_name=data.names[best],
        best_seconds=seconds[best],
        fast_name=data.names[fast],
        fast_seconds=seconds[fast],
        includes_prediction=bool(includes_prediction),
        figure=_plot_scores(data, seconds, front),
    )


def estimate_typical_seconds(seconds: FloatArray) -> FloatArray:
    """Estimate each column's geometric mean over all rows, from the positive entries.

    An algorithm that ran only on small problems does not seem fast. One with no entry gets NaN.
    """
    is_timed, shares = seconds > 0, estimate_cost_shares(seconds)
    log_totals = np.log(np.where(is_timed, seconds / shares, 1)).sum(axis=1)
    counts = is_timed.sum(axis=1)
    total_seconds = np.exp(np.mean(log_totals[counts > 0] / counts[counts > 0]))
    return np.where(is_timed.any(axis=0), total_seconds * shares, np.nan)


def find_pareto_front(seconds: FloatArray, regrets: FloatArray) -> IntArray:
    """Return the indices that have less regret than every faster one, the fastest first."""
    order = np.lexsort((regrets, seconds))[: np.isfinite(seconds).sum()]
    least_regrets = np.minimum.accumulate(regrets[order])
    return order[np.diff(least_regrets, prepend=np.inf) < 0]


def _plot_scores(data: DatasetScores, seconds: FloatArray, front: IntArray) -> go.Figure:
    metric = data.pool.config.metric
    scale = 100 if is_percentage(metric) else -1 if metric in LOSS_METRICS else 1
    scores = scale * (data.best_scores.mean() - data.regrets.mean(axis=0))
    traces = [
        go.Scatter(
            x=seconds[front],
            y=scores[front],
            mode="lines",
            line={"color": TEXT_COLOR, "width": 1, "shape": "hv"},
            hoverinfo="skip",
            showlegend=False,
        )
    ]
    problem_counts = (~np.isnan(data.scores)).sum(axis=0)
    for index, (family, columns) in enumerate(limit_groups(data.model_families).items()):
        color = MUTED_COLOR if family == OTHER_GROUP else get_series_color(index, 0.8)
        is_complete = problem_counts[columns] == len(data.problems)
        symbols = np.where(is_complete, "circle", "circle-open").tolist()
        traces.append(
            go.Scatter(
                x=seconds[columns],
                y=scores[columns],
                text=[wrap_label(data.names[column]) for column in columns],
                customdata=problem_counts[columns],
                name=wrap_label(family),
                mode="markers",
                marker={"color": color, "size": 8, "symbol": symbols},
                hovertemplate="%{text}<br>%{y:.4~g} in %{x:.2~g} s<br>ran on %{customdata}"
                "<extra></extra>",
            )
        )
    x_axis = {"title": "CPU seconds per fit", "type": "log", "tickformat": "~g", "nticks": 8}
    unit = " (%)" if is_percentage(metric) else ""
    y_axis = {"title": f"mean {metric.replace('_', ' ')}{unit}"}
    return create_figure(traces, 520, x_axis, y_axis).update_layout(showlegend=True)
