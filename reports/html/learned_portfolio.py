"""The report section on the few configurations that complement each other best."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from ...common.config.portfolio import Portfolio
from ...common.types import FloatArray
from ...scheduler.metadata.bootstrap import Bootstrap, Estimate, compute_interval
from ...scheduler.storage.reader import CampaignReader
from .dataset_scores import DatasetScores
from .plotting import ACCENT_COLOR, MUTED_COLOR, create_figure

PORTFOLIO_SIZE = 10

type PortfolioSelector = Callable[[CampaignReader, int], Portfolio]


class Member(NamedTuple):
    """A member, with the mean regret of the portfolio that ends with it."""

    name: str
    parameters: str
    problem_count: int
    fitted_regret: float
    held_out_regret: Estimate | None


@dataclass
class LearnedPortfolioSection:
    """The template's data for this section. There is no figure if no dataset can be held out."""

    members: list[Member]
    figure: go.Figure | None


def build_learned_portfolio_section(
    reader: CampaignReader, data: DatasetScores, select_portfolio: PortfolioSelector
) -> LearnedPortfolioSection:
    """List the members from `select_portfolio`, and test greedy selection on held-out datasets."""
    selected = select_portfolio(reader, min(PORTFOLIO_SIZE, len(data.names))).algorithms
    columns = [data.names.index(name) for name in selected if name in data.names]
    fitted_regrets = np.minimum.accumulate(data.regrets[:, columns], axis=1).mean(axis=0)
    curves = _test_selection(data, len(columns)) if data.splits and columns else {}
    members = []
    for index, column in enumerate(columns):
        name = data.names[column]
        parameters = ", ".join(
            f"{key}={value:.3g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in selected[name].parameters.items()
        )
        problem_count = int((~np.isnan(data.scores[:, column])).sum())
        held_out_regret = curves["learned portfolio"][index] if curves else None
        members.append(
            Member(name, parameters, problem_count, fitted_regrets[index], held_out_regret)
        )
    return LearnedPortfolioSection(members, _plot_curves(curves) if curves else None)


def _test_selection(data: DatasetScores, size: int) -> dict[str, list[Estimate]]:
    """Return the held-out regret by size, of greedy selection and of the best on average."""
    greedy = data.select_held_out(np.arange(len(data.names)), size)
    top_ranked = np.empty_like(greedy)
    for is_test, training_regrets in data.splits:
        top_ranked[is_test] = training_regrets.sum(axis=0).argsort(kind="stable")[:size]
    bootstrap, curves = Bootstrap(data.pool.catalogue.family), {}
    for name, shortlists in (("learned portfolio", greedy), ("best on average", top_ranked)):
        regrets: FloatArray = np.minimum.accumulate(data.get_regrets(shortlists), axis=1)
        curves[name] = list(map(compute_interval, bootstrap.compute_means(regrets.T)))
    return curves


def _plot_curves(curves: dict[str, list[Estimate]]) -> go.Figure:
    traces = [
        go.Scatter(
            x=list(range(1, len(curve) + 1)),
            y=[100 * estimate.value for estimate in curve],
            name=name,
            mode="lines+markers",
            line={"color": color},
            hovertemplate="%{y:.2f}",
        )
        for (name, curve), color in zip(curves.items(), (ACCENT_COLOR, MUTED_COLOR), strict=True)
    ]
    x_axis = {"title": "configurations tried", "dtick": 1}
    y_axis = {"title": "held-out regret in points", "rangemode": "tozero"}
    return create_figure(traces, 320, x_axis, y_axis).update_layout(showlegend=True)
