"""The report section on CPU time by algorithm and by dataset, and on worker utilization."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ...common.types import FloatArray
from ...scheduler.storage.reader import CampaignReader
from ..ranking_text import MAX_LISTED_ALGORITHMS
from .plotting import ACCENT_COLOR, create_bar_chart, create_figure

MAX_BARS = 10


@dataclass
class CpuUsageSection:
    """The template's data for this section. A share is a fraction of the total CPU time."""

    is_by_family: bool  # whether model families replace algorithms
    most_expensive_algorithm: str
    most_expensive_share: float
    describe_share: float
    utilization: float | None  # the fraction of online slot time that was spent on jobs
    algorithm_figure: go.Figure
    dataset_figure: go.Figure
    timeline_figure: go.Figure | None


def build_cpu_usage_section(reader: CampaignReader) -> CpuUsageSection | None:
    """Build the section, or return None if no run has a CPU time."""
    runs = reader.read_run_timings()
    if not runs["cpu_seconds"].sum():
        return None
    total_seconds = reader.get_total_cpu_seconds()
    describe_seconds = reader.get_describe_cpu_seconds()
    families = reader.settings.portfolio.families
    is_by_family = len(families) > max(MAX_LISTED_ALGORITHMS, len(set(families.values())))
    algorithm_names = dict(enumerate(families.values() if is_by_family else families))
    dataset_names = {problem.id: problem.dataset_name for problem in reader.get_problems()}
    algorithm_shares, dataset_shares = (
        runs.groupby(key)["cpu_seconds"].sum().groupby(names.get).sum().nlargest(MAX_BARS)
        / total_seconds
        for key, names in (("algorithm", algorithm_names), ("problem", dataset_names))
    )
    slot_seconds = reader.get_slot_seconds()
    busy_seconds = runs["wall_seconds"].sum() + describe_seconds
    return CpuUsageSection(
        is_by_family=is_by_family,
        most_expensive_algorithm=str(algorithm_shares.index[0]),
        most_expensive_share=algorithm_shares.iloc[0],
        describe_share=describe_seconds / total_seconds,
        utilization=min(1, busy_seconds / slot_seconds) if slot_seconds else None,
        algorithm_figure=_plot_cpu_shares(algorithm_shares),
        dataset_figure=_plot_cpu_shares(dataset_shares),
        timeline_figure=_plot_timeline(
            runs["stored_at"].to_numpy(), runs["wall_seconds"].to_numpy()
        ),
    )


def compute_mean_concurrency(
    end_times: FloatArray, durations: FloatArray, bin_edges: FloatArray
) -> FloatArray:
    """Compute the mean number of concurrent runs between consecutive `bin_edges`."""

    def sum_elapsed_seconds(event_times: FloatArray) -> FloatArray:
        """Sum, for each bin edge, the time since each earlier event."""
        event_times = np.sort(event_times)
        event_counts = np.searchsorted(event_times, bin_edges)
        cumulative_times = np.append(0, event_times.cumsum())
        return np.asarray(event_counts * bin_edges - cumulative_times[event_counts])

    busy_seconds = sum_elapsed_seconds(end_times - durations) - sum_elapsed_seconds(end_times)
    return np.diff(busy_seconds) / np.diff(bin_edges)


def _plot_cpu_shares(shares: pd.Series) -> go.Figure:
    return create_bar_chart(list(shares.index), list(100 * shares), "% of the CPU")


def _plot_timeline(end_times: FloatArray, durations: FloatArray) -> go.Figure | None:
    """Plot the number of concurrent runs over time. Return None if all `end_times` are equal."""
    if not np.ptp(end_times):  # imported runs have no real timestamps
        return None
    end_times = end_times - (end_times - durations).min()
    total_seconds = end_times.max()
    # A timestamp is taken when the run is stored, shortly after it ends, so bins of less than two
    # seconds would be noisy.
    bin_count = int(np.clip(total_seconds / 2, 2, 100))
    bin_edges = np.linspace(0, total_seconds, bin_count + 1)
    concurrency = compute_mean_concurrency(end_times, durations, bin_edges)
    unit_name, unit_seconds = _select_time_unit(total_seconds)
    trace = go.Scatter(
        x=bin_edges / unit_seconds,
        y=np.append(concurrency, concurrency[-1]),
        mode="lines",
        fill="tozeroy",
        line={"shape": "hv", "color": ACCENT_COLOR, "width": 1},
        hovertemplate="%{y:.1f}<extra></extra>",
    )
    x_axis = {"title": f"{unit_name} since the first run"}
    y_axis = {"title": "concurrent runs", "rangemode": "tozero"}
    return create_figure([trace], 220, x_axis, y_axis)


def _select_time_unit(total_seconds: float) -> tuple[str, int]:
    """Return the name and length of the largest unit of which `total_seconds` exceeds three."""
    for unit_name, unit_seconds in (("hours", 3600), ("minutes", 60)):
        if total_seconds > 3 * unit_seconds:
            return unit_name, unit_seconds
    return "seconds", 1
