"""The plot of `select --simulate`, as one self-contained HTML page."""

import html
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import plotly.graph_objects as go

from ...common.files import write_atomically
from ...scheduler.storage.output_guard import OutputType
from .plotting import create_figure, create_regret_traces, get_series_color
from .render import create_template_environment, has_page_caption

PLOT_OUTPUT = OutputType(
    partial(has_page_caption, "Metaloom: choosing an algorithm with few labels"),
    "is not a plot from `select --simulate`",
)


def write_selection_plot(
    path: Path, title: str, curves: Mapping[str, Sequence[Any]], metric_title: str
) -> None:
    """Write a page to `path` that plots regret and score against the number of labels.

    `curves` maps each method's name to its points, which have the attributes `labels`, `regret`,
    `low`, `high` and `score`.
    """
    regret_traces, score_traces = [], []
    for i, (method, points) in enumerate(curves.items()):
        label_counts = [point.labels for point in points]
        regret_traces += create_regret_traces(method, i, label_counts, points)
        score_traces.append(
            go.Scatter(
                x=label_counts,
                y=[100 * point.score for point in points],
                mode="lines",
                line={"color": get_series_color(i)},
                name=method,
            )
        )
    template = create_template_environment().get_template("selection.html")
    page = template.render(
        title=title,
        metric_title=metric_title,
        regret_figure=_plot_against_labels(regret_traces, "regret in points"),
        score_figure=_plot_against_labels(
            score_traces, f"{html.escape(metric_title, quote=False)} in percent"
        ),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8")


def _plot_against_labels(traces: list[go.Scatter], y_title: str) -> go.Figure:
    figure = create_figure(traces, 400, {"title": "labels"}, {"title": y_title})
    return figure.update_layout(showlegend=True)
