"""The report sections that come from a replay: the baselines and the learning curves."""

import logging
from dataclasses import dataclass

import numpy as np
import plotly.graph_objects as go

from ...common.errors import InputError
from ...scheduler.learners import LEARNERS
from ...scheduler.metadata.learning_config import create_learning_config
from ...scheduler.replay.experiment import Experiment, run_experiment
from ...scheduler.replay.simulation import SimulationConfig
from ...scheduler.replay.splits import load_replay_data
from ...scheduler.replay.summary import Replay, summarize_experiment
from ...scheduler.storage.reader import CampaignReader
from ...scheduler.strategies import STRATEGIES
from ..ranking_text import MAX_LISTED_ALGORITHMS
from .plotting import (
    ACCENT_COLOR,
    MUTED_COLOR,
    TEXT_COLOR,
    create_bar_chart,
    create_figure,
    create_regret_traces,
)

logger = logging.getLogger(__name__)

MAX_PROBLEMS = 1000
FAMILY_FOLD_COUNT = 10
REPEAT_COUNT = 5
# A replay's time grows with the number of scores, so a wide portfolio gets a smaller one.
MAX_SCORES = 60_000
WIDE_MAX_PROBLEMS = 300
WIDE_FAMILY_FOLD_COUNT = 5
WIDE_REPEAT_COUNT = 2
WIDE_STRATEGIES = ("default", "random", "cheapest")
# With fewer test families the bootstrap is unreliable, and the page states no conclusion.
MIN_FAMILIES_FOR_CONCLUSION = 8


@dataclass
class LearningCurvesSection:
    """The template's data for these sections."""

    replay: Replay
    has_enough_families: bool
    split_count: int
    baselines_figure: go.Figure
    curves_figure: go.Figure


def build_learning_curves_section(reader: CampaignReader) -> LearningCurvesSection | None:
    """Replay the built-in strategies. Return None if the campaign has too few labels."""
    config = create_learning_config(reader.settings, whole_labels=False)
    strategies, max_problems = STRATEGIES, MAX_PROBLEMS
    fold_count, repeat_count = FAMILY_FOLD_COUNT, REPEAT_COUNT
    if config.algorithm_count > MAX_LISTED_ALGORITHMS:
        strategies = {name: STRATEGIES[name] for name in WIDE_STRATEGIES}
        max_problems = min(WIDE_MAX_PROBLEMS, MAX_SCORES // config.algorithm_count)
        fold_count, repeat_count = WIDE_FAMILY_FOLD_COUNT, WIDE_REPEAT_COUNT
    try:
        data = load_replay_data(reader, None, config, fold_count, max_problems)
    except InputError as error:
        logger.debug("the report omits the learning curves: %s", error)
        return None
    simulation_config = SimulationConfig(config, in_flight=1, label_checkpoints=(), max_labels=None)
    experiment = Experiment(
        simulation_config, strategies, LEARNERS["default"], range(repeat_count), stop_rule=False
    )
    results = run_experiment(data, experiment, process_count=1)
    replay = summarize_experiment(data, experiment, results, reader.settings.portfolio.outcomes)
    return LearningCurvesSection(
        replay=replay,
        has_enough_families=replay.test_families >= MIN_FAMILIES_FOR_CONCLUSION,
        split_count=len(data.splits),
        baselines_figure=_plot_baselines(replay),
        curves_figure=_plot_curves(replay),
    )


def _plot_baselines(replay: Replay) -> go.Figure:
    titles = {"single_best": "single best", "datasets_only": "datasets only", "all": "all labels"}
    if replay.datasetoid_gain is None:
        del titles["datasets_only"]
    points = [replay.baselines[name] for name in titles]
    regrets, lower_bounds, upper_bounds = (
        100 * np.array([[point.regret, point.low, point.high] for point in points]).T
    )
    return create_bar_chart(
        list(titles.values()),
        regrets.tolist(),
        "regret in points; less is better",
        marker_color=[MUTED_COLOR, ACCENT_COLOR, ACCENT_COLOR],
        error_x={
            "array": upper_bounds - regrets,
            "arrayminus": regrets - lower_bounds,
            "color": TEXT_COLOR,
            "thickness": 1.5,
        },
    )


def _plot_curves(replay: Replay) -> go.Figure:
    traces = []
    for i, (name, curve) in enumerate(replay.curves.items()):
        traces += create_regret_traces(name, i, replay.cpu_shares, curve)
    traces.append(
        go.Scatter(
            x=[replay.cpu_shares[0], 1],
            y=[100 * replay.baselines["single_best"].regret] * 2,
            mode="lines",
            line={"color": TEXT_COLOR, "dash": "dash", "width": 1},
            name="single best",
        )
    )
    x_axis = {
        "title": "share of the CPU for all labels",
        "type": "log",
        "tickvals": [0.001, 0.01, 0.1, 1],
        "tickformat": "~%",
        "range": [-3.05, 0.1],
    }
    y_axis = {"title": "regret in points", "rangemode": "tozero"}
    return create_figure(traces, 430, x_axis, y_axis).update_layout(showlegend=True)
