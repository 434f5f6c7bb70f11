"""`fit`: from a table to a saved model.

The imports are lazy, so that the time budget includes them.
"""

import os
import time
from pathlib import Path
from typing import Unpack

from ..common.config.settings import DecisionRule
from ..common.units import parse_duration
from ..scheduler.storage.paths import BUILTIN_CAMPAIGN, CampaignPath
lazy from ..advisor.persistence import save_estimator
lazy from ..advisor.recommendation.loading import find_required_task
lazy from ..advisor.source_training import fit_source
lazy from ..advisor.training.model_file import import_serializer, validate_model_output
lazy from ..advisor.training.summary import FitSummary
lazy from ..common.data.read_options import ReadKeywords
lazy from ..common.data.sources import DataItem
lazy from ..scheduler.executors.process_pool import start_idle_processes
lazy from ..worker.process.resources import resolve_slot_count
lazy from ._cluster import resolve_broker_url
lazy from ._data import resolve_single_source


def fit(
    data: DataItem,
    *,
    out: str | os.PathLike[str],
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
    time_budget: str | float | None = None,
    campaign: CampaignPath = BUILTIN_CAMPAIGN,
    seed: int = 0,
    workers: int | None = None,
    broker: str | None = None,
    progress: bool = True,
    **read_options: Unpack[ReadKeywords],
) -> FitSummary:
    """Train a classifier or a regressor on a table, and save it.

    Parameters
    ----------
    data : path-like or DataFrame
        One table, as for `inspect`.
    out : path-like
        The file to write. Only an earlier model is replaced.
    metric : str, optional
        The metric to optimize; by default the campaign's, which is "balanced_accuracy" or "r2" in
        the builtin ones.
    decision_rule : {"tuned", "predict"}, optional
        Whether classes are chosen for balanced accuracy or macro F1, or are the most probable ones.
        Defaults to the campaign's.
    time_budget : str or float, optional
        The wall-clock time of this call, as seconds or a duration such as "5m", in which it
        searches for an ensemble. By default it fits the one recommended algorithm.
    campaign : str or path-like, default "builtin"
        The directory of the campaign to learn from, or "builtin" for the shipped meta-data.
    seed : int, default 0
        The seed of the folds and the algorithms.
    workers : int, optional
        The number of local processes of a search; by default one per core.
    broker : str, optional
        The Redis URL of a cluster that runs a search; by default $METALOOM_BROKER. "" runs locally.
    progress : bool, default True
        Whether to show progress on standard error.
    **read_options
        Reading options; see `inspect`.

    Returns
    -------
    FitSummary
        The leaderboard and the estimated score. After Ctrl-C during a search, the best model so far
        is saved, and `stop_reason` is "interrupted".

    Raises
    ------
    InputError
        If an argument is invalid, the table is unusable, or `out` may not be written.
    MetaloomError
        If the broker cannot be reached.
    KeyboardInterrupt
        On Ctrl-C before any algorithm has been validated.
    """
    start_time, path = time.monotonic(), Path(out)
    process_count = resolve_slot_count(workers)
    parameters = {
        "campaign": campaign,
        "metric": metric,
        "decision_rule": decision_rule,
        "time_budget": None if time_budget is None else parse_duration(time_budget),
        "random_state": seed,
        "n_jobs": process_count,
        "broker": resolve_broker_url(broker),
        "progress": progress,
    }
    if time_budget and campaign == BUILTIN_CAMPAIGN and not parameters["broker"]:
        start_idle_processes(process_count)
    source = resolve_single_source(data, read_options)
    validate_model_output(path)
    import_serializer()
    estimator = fit_source(source, find_required_task(campaign, metric), parameters, start_time)
    save_estimator(estimator, path)
    summary = estimator.summary_
    summary.model, summary.seconds = str(path), time.monotonic() - start_time
    return summary
