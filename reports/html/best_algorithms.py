"""The report section on each problem's best algorithm: a table, a map and mean ranks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...common.config.portfolio import TIE_OUTCOME
from ...common.guessing import NO_WINNER
from ...common.metrics import LOSS_METRICS
from ...common.regret import find_best_algorithm
from ...common.types import FloatArray, IntArray
from ...scheduler.learners.kernel import KernelFeatureMap
from ...scheduler.metadata.catalogue import Catalogue
from ...scheduler.metadata.pool import Pool
from ...scheduler.storage.guessing import find_unlearned_problems, load_guessing_scores
from ...scheduler.storage.reader import CampaignReader
from ..missing_scores import complete_scores
from ..ranking_text import is_percentage
from .critical_difference import (
    MAX_ROWS,
    compute_critical_difference,
    compute_mean_ranks,
    plot_critical_difference,
)
from .plotting import (
    MUTED_COLOR,
    OTHER_GROUP,
    create_figure,
    format_label,
    get_series_color,
    wrap_label,
)

MAX_MAP_POINTS = 3000
_MIN_POINTS_FOR_AXIS_TITLE = 10


@dataclass
class RankComparison:
    """The Nemenyi test of the algorithms' mean ranks."""

    dataset_count: int
    critical_difference: float
    leader: str  # the algorithm with the best mean rank
    hidden_count: int  # of algorithms that the figure leaves out
    is_by_family: bool  # whether tuned model families replace algorithms
    figure: go.Figure


@dataclass
class BestAlgorithmsSection:
    """The template's data for this section."""

    table: dict[str, Any]  # "columns", their "decimals", and "data" with a row per problem
    map_figure: go.Figure
    map_point_count: int
    rank_comparison: RankComparison | None


def build_best_algorithms_section(
    reader: CampaignReader,
    pool: Pool,
    family_groups: list[str],
    family_comparison: RankComparison | None,
) -> BestAlgorithmsSection | None:
    """Build the section from the campaign's `pool`. Return None if no problem has a score.

    In a wide portfolio, `family_groups` lists the model families that have a color, in order, and
    `family_comparison` replaces the comparison of the algorithms' ranks.
    """
    portfolio = reader.settings.portfolio
    labeled_problems = pool.get_labeled_problems()
    scored_problems = labeled_problems[np.isfinite(pool.scores[labeled_problems]).any(axis=1)]
    if not len(scored_problems):
        return None
    pool = pool.take(scored_problems)
    problems = pd.DataFrame(reader.get_problems()).iloc[scored_problems].reset_index(drop=True)
    problems["outcome"] = [
        find_best_algorithm(row, portfolio.tie_margin) for row in pool.scores.tolist()
    ]
    is_unlearned = np.isin(scored_problems, list(find_unlearned_problems(reader)))
    outcome_names = [*portfolio.outcomes, NO_WINNER]
    problems.loc[is_unlearned, "outcome"] = len(portfolio.outcomes)
    problems["guessing_score"] = load_guessing_scores(reader, pool.config.score_name)[
        scored_problems
    ]
    # The sample takes original datasets first, because datasetoids far outnumber them.
    random_keys = np.random.default_rng(0).random(len(problems))
    map_indices = np.lexsort((random_keys, pool.catalogue.is_datasetoid))[:MAX_MAP_POINTS]
    map_problems = problems.iloc[map_indices]
    group_names, outcome_groups = outcome_names, outcome_names
    if family_groups:
        group_names = [*dict.fromkeys([*family_groups, OTHER_GROUP, TIE_OUTCOME, NO_WINNER])]
        families = [*portfolio.families.values(), *outcome_names[len(portfolio.algorithms) :]]
        outcome_groups = [name if name in group_names else OTHER_GROUP for name in families]
    problem_groups = np.array(outcome_groups)[map_problems["outcome"]]
    groups = {name: np.flatnonzero(problem_groups == name) for name in group_names}
    return BestAlgorithmsSection(
        table=_build_table(pool, problems, outcome_names),
        map_figure=_plot_problem_map(pool.take(map_indices), map_problems, groups),
        map_point_count=len(map_indices),
        rank_comparison=family_comparison or _compare_algorithms(pool, list(portfolio.algorithms)),
    )


def _build_table(pool: Pool, problems: pd.DataFrame, outcome_names: list[str]) -> dict[str, Any]:
    """Build a row for each of `problems`. The column names are the headings on the page."""
    descending_scores = -np.sort(-np.where(np.isfinite(pool.scores), pool.scores, np.nan), axis=1)
    best_scores = descending_scores[:, 0]
    second_best_scores = descending_scores[:, min(1, descending_scores.shape[1] - 1)]
    metric = pool.config.metric
    scale, decimal_count = (100, 1) if is_percentage(metric) else (1, 3)
    signed_scale = -scale if metric in LOSS_METRICS else scale
    table = pd.DataFrame(
        {
            "dataset": problems["dataset_name"],
            "target": problems["target_name"],
            "winner": np.array(outcome_names)[problems["outcome"]],
            "score": signed_scale * best_scores,
            "guessing": signed_scale * problems["guessing_score"],
            "lead": np.nan_to_num(scale * (best_scores - second_best_scores)),
            "kind": np.where(pool.catalogue.is_datasetoid, "datasetoid", "dataset"),
            "rows": problems["row_count"],
            "folds": pool.completed_fold_counts,
            "CPU s": pool.cpu_seconds.sum(axis=1),
        }
    ).sort_values(["kind", "dataset"], kind="stable")
    if np.isnan(pool.scores).any():
        table["algorithms"] = pd.Series((~np.isnan(pool.scores)).sum(axis=1))
    decimals = dict.fromkeys(["score", "guessing", "lead"], decimal_count) | {"CPU s": 1}
    table = table.dropna(axis="columns").round(decimals)  # guessing may have no known score
    return {**table.to_dict("split", index=False), "decimals": decimals}


def _plot_problem_map(pool: Pool, problems: pd.DataFrame, groups: dict[str, IntArray]) -> go.Figure:
    """Plot `problems` by their meta-features, with one color per group of indices."""
    x, y = _compute_principal_components(pool)
    hover_texts = np.array(
        [
            f"{format_label(problem.dataset_name)}<br>{format_label(problem.target_name)}"
            for problem in problems.itertuples()
        ]
    )
    traces = []
    for group_index, (name, group) in enumerate(groups.items()):
        # Reversed, so that original datasets are drawn on top of datasetoids.
        indices = group[::-1]
        if not len(indices):
            continue
        is_datasetoid = pool.catalogue.is_datasetoid[indices]
        marker = {
            "color": MUTED_COLOR
            if name in (NO_WINNER, OTHER_GROUP)
            else get_series_color(group_index),
            "symbol": "circle-open" if name == NO_WINNER else "circle",
            "size": np.where(is_datasetoid, 6, 12),
            "opacity": np.where(is_datasetoid, 0.55, 0.95),
        }
        traces.append(
            go.Scatter(
                x=x[indices],
                y=y[indices],
                text=hover_texts[indices],
                name=wrap_label(name),
                mode="markers",
                marker=marker,
                hoverinfo="text+name",
                hoverlabel={"namelength": -1},
            )
        )
    axis_options = {"showticklabels": False, "showgrid": False, "showline": True}
    x_axis = {"title": _format_axis_title(pool.catalogue, x)} | axis_options
    y_axis = {"title": _format_axis_title(pool.catalogue, y)} | axis_options
    figure = create_figure(traces, 560, x_axis, y_axis)
    return figure.update_layout(showlegend=True, legend_itemsizing="constant")


def _compute_principal_components(pool: Pool) -> FloatArray:
    """Project the meta-learner's ranked features onto two principal components, one per row."""
    ranks = KernelFeatureMap(pool.catalogue, pool.config).embed_problems(pool.catalogue).ranks
    # Two columns of zeros guarantee two components, however few features there are.
    centered_ranks = np.pad(ranks - ranks.mean(axis=0), ((0, 0), (0, 2)))
    eigenvectors = np.linalg.eigh(centered_ranks.T @ centered_ranks).eigenvectors
    return np.asarray((centered_ranks @ eigenvectors[:, [-1, -2]]).T)


def _format_axis_title(catalogue: Catalogue, coordinates: FloatArray) -> str:
    """Name an axis after the meta-feature whose ranks correlate most with `coordinates`."""
    ranks = pd.DataFrame(catalogue.features, columns=catalogue.feature_names).rank()
    ranks = ranks.loc[:, ranks.nunique() > 1]
    if ranks.empty or len(coordinates) < _MIN_POINTS_FOR_AXIS_TITLE or not np.ptp(coordinates):
        return ""
    correlations = ranks.fillna(ranks.mean()).corrwith(pd.Series(coordinates))
    name = str(correlations.abs().idxmax())
    return f"{'higher' if correlations[name] > 0 else 'lower'} {format_label(name)} →"


def _compare_algorithms(pool: Pool, algorithm_names: list[str]) -> RankComparison | None:
    pool = pool.take(np.flatnonzero(~pool.catalogue.is_datasetoid))
    scores = complete_scores(pool.scores, pool.catalogue.baseline_scores, pool.config.score_name)
    return compare_ranks(pool, dict(zip(algorithm_names, scores.T, strict=True)))


def compare_ranks(
    pool: Pool, scores_by_name: dict[str, FloatArray], *, is_by_family: bool = False
) -> RankComparison | None:
    """Rank on one original dataset per family of `pool`, as the test assumes independence."""
    catalogue, names = pool.catalogue, list(scores_by_name)
    is_whole = pool.completed_fold_counts == catalogue.fold_counts
    candidates = np.flatnonzero(is_whole & ~catalogue.is_datasetoid)
    datasets = candidates[np.unique(catalogue.family[candidates], return_index=True)[1]]
    if not len(datasets) or len(names) < 2:
        return None
    critical_difference = compute_critical_difference(len(names), len(datasets))
    mean_ranks = compute_mean_ranks(np.column_stack([*scores_by_name.values()])[datasets])
    return RankComparison(
        dataset_count=len(datasets),
        critical_difference=critical_difference,
        leader=names[mean_ranks.argmin()],
        hidden_count=max(len(names) - MAX_ROWS, 0),
        is_by_family=is_by_family,
        figure=plot_critical_difference(names, mean_ranks, critical_difference),
    )
