"""The report section that compares model families: by default, tuned and ensembled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from ...common.types import FloatArray, IntArray
from ...scheduler.metadata.bootstrap import Bootstrap, Estimate, compute_interval
from ...scheduler.storage.reader import CampaignReader
from ...scheduler.storage.records import ProblemRecord
from .dataset_scores import DatasetScores
from .plotting import (
    ACCENT_COLOR,
    MUTED_COLOR,
    compute_row_height,
    create_category_axis,
    create_figure,
)

ALL_FAMILIES = "(all families)"
MAX_FAMILIES = 20
MAX_MEMBERS = 10
# The ensembles of one report are limited in number, and in the predicted values that they read.
MAX_ENSEMBLES = 400
MAX_PREDICTED_VALUES = 50_000_000
_MARKERS = {
    "default": {"color": MUTED_COLOR, "symbol": "circle-open"},
    "tuned": {"color": ACCENT_COLOR, "symbol": "circle"},
    "ensembled": {"color": "#d9731a", "symbol": "diamond"},
}

# Scores the ensemble of some algorithms on the first folds of a problem; higher is better.
type EnsembleScorer = Callable[[CampaignReader, ProblemRecord, Sequence[int], int], float | None]


@dataclass
class FamilyRow:
    """A family's mean regrets. `ensemble_count` is the number of datasets behind `ensembled`."""

    name: str
    size: int
    default_name: str | None
    default: Estimate | None
    tuned: Estimate
    ensembled: Estimate | None
    ensemble_count: int


@dataclass
class ModelFamiliesSection:
    """The template's data for this section."""

    rows: list[FamilyRow]  # the least tuned regret is first
    overall: FamilyRow
    tuning_gain: Estimate  # of the first row
    ensemble_note: str | None  # why there is no ensemble
    figure: go.Figure
    tuned_regrets: dict[str, FloatArray]  # by family and dataset


def build_model_families_section(
    reader: CampaignReader, data: DatasetScores, score_ensemble: EnsembleScorer
) -> ModelFamiliesSection | None:
    """Build the section. Return None unless a family has several members and can be tuned."""
    if len(data.model_families) == len(data.names) or not data.splits:
        return None
    shortlists = {
        name: data.select_held_out(columns, MAX_MEMBERS)
        for name, columns in data.model_families.items()
    }
    tuned_regrets = {name: data.get_regrets(members)[:, 0] for name, members in shortlists.items()}
    names = sorted(shortlists, key=lambda name: tuned_regrets[name].mean())[:MAX_FAMILIES]
    members = [shortlists[name] for name in names]
    members.append(data.select_held_out(np.arange(len(data.names)), MAX_MEMBERS))
    predicted_problems = set(reader.get_problems_with_predictions())
    gains = _measure_ensemble_gains(reader, data, members, predicted_problems, score_ensemble)
    defaults = [_find_default(data, data.model_families[name]) for name in names]
    sizes = [*(len(data.model_families[name]) for name in names), len(data.names)]
    bootstrap = Bootstrap(data.pool.catalogue.family)
    rows = [
        _summarize_family(data, bootstrap, *fields)
        for fields in zip(
            [*names, ALL_FAMILIES], sizes, [*defaults, None], members, gains, strict=True
        )
    ]
    ensemble_note = None
    if not predicted_problems:
        ensemble_note = "Ensembling needs stored predictions, and this campaign has none."
    elif np.isnan(gains).all():
        ensemble_note = "No dataset of a size that the report reads has predictions to ensemble."
    tuning_gains = data.regrets[:, defaults[0]] - tuned_regrets[names[0]]
    return ModelFamiliesSection(
        rows=rows[:-1],
        overall=rows[-1],
        tuning_gain=compute_interval(bootstrap.compute_means(tuning_gains)),
        ensemble_note=ensemble_note,
        figure=_plot_families(rows if len(names) > 1 else rows[:1]),
        tuned_regrets=tuned_regrets,
    )


def _find_default(data: DatasetScores, columns: IntArray) -> int:
    """Return the first of `columns` that is from no grid or search space, or else the first."""
    return int(min(columns, key=lambda column: "[" in data.names[column]))


def _measure_ensemble_gains(
    reader: CampaignReader,
    data: DatasetScores,
    shortlists: list[IntArray],
    predicted_problems: set[int],
    score_ensemble: EnsembleScorer,
) -> FloatArray:
    """Return how much each shortlist's ensemble lowers its first member's regret, by dataset.

    The gain is NaN where that member or all others have no score, and beyond the limits on work.
    """
    gains = np.full((len(shortlists), len(data.problems)), np.nan)
    remaining_count, remaining_values = MAX_ENSEMBLES, MAX_PREDICTED_VALUES
    fold_counts = reader.get_scored_fold_counts() if predicted_problems else {}
    for row in np.random.default_rng(0).permutation(len(data.problems)):
        problem, is_scored = data.problems[row], np.isfinite(data.scores[row])
        if remaining_count <= 0 or problem.id not in predicted_problems:
            continue
        ensembles = {
            index: members[row][is_scored[members[row]]]
            for index, members in enumerate(shortlists)
            if is_scored[members[row, 0]] and is_scored[members[row]].sum() > 1
        }
        member_count = sum(map(len, ensembles.values()))
        entry_count = problem.row_count * reader.settings.protocol.repeats
        value_count = member_count * entry_count * (len(reader.get_classes(problem.id)) + 1)
        if value_count > remaining_values:
            continue
        remaining_count -= len(ensembles)
        remaining_values -= value_count
        for index, columns in ensembles.items():
            algorithms = data.algorithms[columns].tolist()
            score = score_ensemble(reader, problem, algorithms, fold_counts.get(problem.id, 0))
            if score is not None:
                regret = min(data.best_scores[row] - score, 1)
                gains[index, row] = data.regrets[row, columns[0]] - regret
    return gains


def _summarize_family(
    data: DatasetScores,
    bootstrap: Bootstrap,
    name: str,
    size: int,
    default: int | None,
    shortlists: IntArray,
    gains: FloatArray,
) -> FamilyRow:
    tuned_means = bootstrap.compute_means(data.get_regrets(shortlists)[:, 0])
    is_ensembled = ~np.isnan(gains)
    row = FamilyRow(
        name, size, None, None, compute_interval(tuned_means), None, int(is_ensembled.sum())
    )
    if default is not None:
        row.default_name = data.names[default]
        row.default = compute_interval(bootstrap.compute_means(data.regrets[:, default]))
    if is_ensembled.any():
        # A paired gain keeps the columns comparable, although it comes from fewer datasets.
        sums, weights = bootstrap.compute_means(np.array([np.nan_to_num(gains), is_ensembled]))
        is_defined = weights > 0
        mean_gains = sums[is_defined] / weights[is_defined]
        row.ensembled = compute_interval(tuned_means[is_defined] - mean_gains)
    return row


def _plot_families(rows: list[FamilyRow]) -> go.Figure:
    traces = []
    for index, (variant, marker) in enumerate(_MARKERS.items()):
        points = [
            (position + 0.22 * (index - 1), estimate.value, estimate.low, estimate.high)
            for position, row in enumerate(rows)
            if (estimate := getattr(row, variant))
        ]
        if not points:
            continue
        y, values, lower_bounds, upper_bounds = np.transpose(points)
        error_bars = {
            "array": 100 * (upper_bounds - values),
            "arrayminus": 100 * (values - lower_bounds),
            "color": marker["color"],
            "thickness": 1,
            "width": 0,
        }
        traces.append(
            go.Scatter(
                x=100 * values,
                y=y,
                name=variant,
                mode="markers",
                marker=marker | {"size": 9},
                error_x=error_bars,
                hovertemplate="%{x:.2f}",
            )
        )
    names = [row.name for row in rows]
    x_axis = {"title": "regret in points", "rangemode": "tozero"}
    height = 100 + (compute_row_height(names) + 10) * len(rows)
    figure = create_figure(traces, height, x_axis, create_category_axis(names))
    return figure.update_layout(showlegend=True)
