"""Colors, text escaping and Plotly figure builders that all HTML pages share."""

import html
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.colors import hex_to_rgb, qualitative

from ...common.text import escape_control_characters
from ...common.types import IntArray

ACCENT_COLOR = "#1f5fa8"
MUTED_COLOR = "#8a94a0"
GRID_COLOR = "#e6e9ed"
TEXT_COLOR = "#1d2530"
OTHER_GROUP = "(others)"
MAX_GROUPS = 16
_PALETTE = [*qualitative.D3, *qualitative.Dark24]
_MAX_LABEL_LENGTH = 200
# A line of a label ends after a separator if it can, and otherwise at its maximum length.
_LABEL_LINE = re.compile(r".{1,26}$|.{7,25}[ ,;\[_=/-]|.{26}")


def get_series_color(series_index: int, opacity: float = 1) -> str:
    """Return a CSS color for a data series. The palette repeats when it is exhausted."""
    red, green, blue = hex_to_rgb(_PALETTE[series_index % len(_PALETTE)])
    return f"rgba({red},{green},{blue},{opacity})"


def format_label(value: object, max_length: int = 60) -> str:
    """Truncate `value` to `max_length` characters and escape it, as Plotly parses HTML in text."""
    text = escape_control_characters(value)
    if len(text) > max_length:
        text = text[: max_length - 1] + "…"
    return html.escape(text, quote=False)


def wrap_label(value: object) -> str:
    """Escape `value` as `format_label` does, and break it into lines that fit a narrow page."""
    text = html.unescape(format_label(value, _MAX_LABEL_LENGTH))
    return "<br>".join(html.escape(line, quote=False) for line in _LABEL_LINE.findall(text))


def compute_row_height(names: list[str]) -> int:
    """Return the pixels that a chart's row needs for the longest wrapped label of `names`."""
    return 28 + 17 * max(wrap_label(name).count("<br>") for name in names)


def limit_groups(groups: dict[str, IntArray]) -> dict[str, IntArray]:
    """Merge the last of `groups` into `OTHER_GROUP`, so that at most `MAX_GROUPS` remain."""
    if len(groups) <= MAX_GROUPS:
        return groups
    items = list(groups.items())
    others = np.concatenate([indices for _, indices in items[MAX_GROUPS - 1 :]])
    return dict(items[: MAX_GROUPS - 1]) | {OTHER_GROUP: others}


def create_figure(
    traces: list[Any], height: int, x_axis: dict[str, Any], y_axis: dict[str, Any]
) -> go.Figure:
    """Create a figure of `height` pixels. `x_axis` and `y_axis` override the axis defaults."""
    # With a fixed range, a touch gesture scrolls the page instead of panning the plot.
    axis_defaults = {
        "automargin": True,
        "gridcolor": GRID_COLOR,
        "zeroline": False,
        "fixedrange": True,
    }
    layout = {
        "template": "none",
        "height": height,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 8},
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": TEXT_COLOR},
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "hovermode": "closest",
        "xaxis": axis_defaults | x_axis,
        "yaxis": axis_defaults | y_axis,
    }
    return go.Figure(traces, layout)


def create_bar_chart(
    names: list[str], values: list[float], axis_title: str, **trace_options: Any
) -> go.Figure:
    """Create a horizontal bar chart, with the first of `names` at the top."""
    positions = list(range(len(names)))
    trace = go.Bar(x=values, y=positions, orientation="h", hovertemplate="%{x:.3~r}<extra></extra>")
    trace.update({"marker_color": ACCENT_COLOR} | trace_options)
    height = 70 + compute_row_height(names) * len(names)
    return create_figure([trace], height, {"title": axis_title}, create_category_axis(names))


def create_category_axis(names: list[str]) -> dict[str, Any]:
    """Create the options of a y axis that shows `names` at 0, 1, 2 and so on, from the top."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [wrap_label(name) + " " for name in names],
        "range": [len(names) - 0.4, -0.6],
        "showgrid": False,
    }


def create_regret_traces(
    name: str, series_index: int, x: list[Any], points: Sequence[Any]
) -> list[go.Scatter]:
    """Create the confidence band and the line of a regret curve, in percentage points.

    Each of `points` has the attributes `regret`, `low`, `high` and `labels`. The series whose
    `name` is "default" is emphasized.
    """
    is_default = name == "default"
    lower_bounds = [100 * point.low for point in points]
    upper_bounds = [100 * point.high for point in points]
    band = go.Scatter(
        x=x + x[::-1],
        y=lower_bounds + upper_bounds[::-1],
        mode="none",
        fill="toself",
        fillcolor=get_series_color(series_index, 0.16 if is_default else 0.05),
        hoverinfo="skip",
        legendgroup=name,
        showlegend=False,
    )
    line = go.Scatter(
        x=x,
        y=[100 * point.regret for point in points],
        customdata=[[point.labels, 100 * point.low, 100 * point.high] for point in points],
        hovertemplate="%{y:.2f} [%{customdata[1]:.2f}, %{customdata[2]:.2f}]"
        "<br>%{customdata[0]:.0f} labels",
        mode="lines",
        line={"color": get_series_color(series_index), "width": 3.5 if is_default else 1.5},
        name=name,
        legendgroup=name,
    )
    return [band, line]
