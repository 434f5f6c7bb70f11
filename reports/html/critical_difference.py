"""Mean ranks and the Nemenyi test, as in Demšar (2006), Statistical Comparisons of Classifiers."""

import numpy as np
import plotly.graph_objects as go
from scipy.stats import rankdata, studentized_range

from ...common.types import FloatArray
from .plotting import (
    ACCENT_COLOR,
    GRID_COLOR,
    TEXT_COLOR,
    compute_row_height,
    create_category_axis,
    create_figure,
)

MAX_ROWS = 16


def compute_mean_ranks(scores: FloatArray) -> FloatArray:
    """Compute each algorithm's mean rank over the rows of `scores`; 1 is best.

    Equal scores get their average rank, and an algorithm with no score ranks last.
    """
    return np.asarray(rankdata(np.where(np.isnan(scores), np.inf, -scores), axis=1).mean(axis=0))


def compute_critical_difference(algorithm_count: int, dataset_count: int) -> float:
    """Compute the difference of mean ranks beyond which it is significant at the 5% level."""
    standard_error = np.sqrt(algorithm_count * (algorithm_count + 1) / (12 * dataset_count))
    return float(studentized_range.ppf(0.95, algorithm_count, np.inf) * standard_error)


def find_cliques(sorted_ranks: FloatArray, critical_difference: float) -> list[tuple[int, int]]:
    """Find the maximal ranges of two or more `sorted_ranks` with no significant difference.

    Returns the first and the last index of each range, both inclusive.
    """
    end_indices = np.searchsorted(sorted_ranks, sorted_ranks + critical_difference, "right")
    last_indices = (end_indices - 1).tolist()
    return [
        (first_index, last_index)
        for first_index, last_index in enumerate(last_indices)
        if last_index > first_index and last_index not in last_indices[:first_index]
    ]


def plot_critical_difference(
    algorithm_names: list[str], mean_ranks: FloatArray, critical_difference: float
) -> go.Figure:
    """Plot a row for each of the `MAX_ROWS` best mean ranks, and below those a bar per clique."""
    order = np.argsort(mean_ranks, kind="stable")[:MAX_ROWS]
    sorted_ranks, names = mean_ranks[order].tolist(), [algorithm_names[i] for i in order]
    algorithm_count, row_height = len(order), compute_row_height(names)
    cliques = find_cliques(mean_ranks[order], critical_difference)
    bar_spacing = 14 / row_height
    bottom_y = algorithm_count + len(cliques) * bar_spacing
    traces = [
        _create_line([rank, rank], [row, bottom_y], GRID_COLOR, 1.5)
        for row, rank in enumerate(sorted_ranks)
    ]
    for i, (first_index, last_index) in enumerate(cliques):
        x = [sorted_ranks[first_index] - 0.03, sorted_ranks[last_index] + 0.03]
        traces.append(_create_line(x, [algorithm_count + i * bar_spacing] * 2, TEXT_COLOR, 5))
    traces.append(
        go.Scatter(
            x=sorted_ranks,
            y=list(range(algorithm_count)),
            text=[f" {rank:.1f}" for rank in sorted_ranks],
            mode="markers+text",
            textposition="middle right",
            marker={"color": ACCENT_COLOR, "size": 10},
            hoverinfo="skip",
            cliponaxis=False,
        )
    )
    x_axis = {
        "title": "mean rank; 1 is best",
        "showgrid": False,
        "showline": True,
        "range": [0.9, max(algorithm_count + 0.3, 1.15 * sorted_ranks[-1])],
    }
    y_axis = create_category_axis(names) | {"range": [bottom_y, -0.6]}
    return create_figure(traces, int(70 + row_height * bottom_y), x_axis, y_axis)


def _create_line(x: list[float], y: list[float], color: str, width: float) -> go.Scatter:
    line_style = {"color": color, "width": width}
    return go.Scatter(x=x, y=y, mode="lines", line=line_style, hoverinfo="skip")
