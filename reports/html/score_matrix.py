"""The report section that shows the regret of every configuration on every dataset."""

from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from .dataset_scores import DatasetScores
from .plotting import compute_row_height, create_figure, format_label, limit_groups, wrap_label

MAX_DATASETS = 200
_MAX_FAMILY_PIXELS = 120
_GAP_PIXELS = 4
_MAX_NAME_LENGTH = 1000  # a truncated name could merge two rows


@dataclass
class ScoreMatrixSection:
    """The template's data for this section."""

    shown_count: int  # of datasets
    missing_share: float
    figure: go.Figure


def build_score_matrix_section(data: DatasetScores) -> ScoreMatrixSection:
    """Plot a band per family, with a row per configuration and a column per dataset."""
    order = np.argsort(data.pool.catalogue.rows, kind="stable")
    rows = order[np.linspace(0, len(order) - 1, min(len(order), MAX_DATASETS)).round().astype(int)]
    regrets = np.where(np.isnan(data.scores), np.nan, 100 * data.regrets)[rows].astype(np.float32)
    problem_names = [
        format_label(f"{problem.dataset_name} / {problem.target_name}", _MAX_NAME_LENGTH)
        for problem in (data.problems[row] for row in rows)
    ]
    groups, mean_regrets = limit_groups(data.model_families), data.regrets.mean(axis=0)
    heights = [
        max(compute_row_height([family]), min(2 * len(columns), _MAX_FAMILY_PIXELS))
        for family, columns in groups.items()
    ]
    total_height = sum(heights) + _GAP_PIXELS * len(heights)
    x_axis = {
        "type": "category",
        "showticklabels": False,
        "showgrid": False,
        "ticks": "",
        "anchor": f"y{len(groups)}",
    }
    figure, top = create_figure([], total_height + 110, x_axis, {}), total_height
    for number, (family, height) in enumerate(zip(groups, heights, strict=True), start=1):
        columns = groups[family][mean_regrets[groups[family]].argsort(kind="stable")]
        names = [format_label(data.names[column], _MAX_NAME_LENGTH) for column in columns]
        figure.add_heatmap(
            z=regrets[:, columns].T,
            x=problem_names,
            y=names,
            yaxis=f"y{number}",
            coloraxis="coloraxis",
            hoverongaps=False,
            hovertemplate="%{y}<br>%{x}<br>regret %{z:.2f}<extra></extra>",
        )
        y_axis = {
            "type": "category",
            "domain": [(top - height) / total_height, top / total_height],
            "range": [len(names) - 0.5, -0.5],
            "tickvals": [(len(names) - 1) / 2],
            "ticktext": [wrap_label(family) + " "],
            "showgrid": False,
            "ticks": "",
            "automargin": True,
            "fixedrange": True,
        }
        figure.update_layout({f"yaxis{number}": y_axis})
        top -= height + _GAP_PIXELS
    color_axis = {
        "colorscale": "Viridis_r",
        "cmin": 0,
        "cmax": max(float(np.nanquantile(regrets, 0.8)), 1),
        "colorbar": {
            "title": {"text": "regret in points", "side": "top"},
            "orientation": "h",
            "thickness": 10,
            "outlinewidth": 0,
        },
    }
    figure.update_layout(coloraxis=color_axis)
    return ScoreMatrixSection(len(rows), float(np.isnan(data.scores).mean()), figure)
