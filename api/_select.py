"""`select` and `simulate_select`: find the best algorithm for one table from few labeled rows."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ..advisor.selection.comparison import MethodComparison
from ..advisor.selection.experiment import run_selection_experiment
from ..advisor.selection.metrics import get_metric_title, validate_metric_name
from ..advisor.selection.query_strategies import (
    DEFAULT_MED_MARGIN,
    get_query_strategy,
    list_methods,
)
from ..advisor.selection.shortlist import SHORTLIST_NAME
from ..advisor.selection.stopping import DEFAULT_MARGIN
from ..advisor.selection.training_options import TrainingOptions
from ..common.config.portfolio import PortfolioSource
from ..common.config.settings import ResourceLimits
from ..common.data.read_options import ReadKeywords
from ..common.data.sources import DataInput
from ..common.validation import validate_minimum
from ..reports.console.formatting import create_console
from ..reports.console.progress import NoticePrinter
from ..scheduler.storage.output_guard import validate_output_files
from ._cluster import resolve_broker_url
from ._data import resolve_single_source
lazy from ..advisor.selection.session import Session
lazy from ..advisor.selection.session_factory import open_session
lazy from ..reports.html.selection import PLOT_OUTPUT, write_selection_plot


def select(
    data: DataInput,
    *,
    portfolio: PortfolioSource = SHORTLIST_NAME,
    predictions: bool = False,
    metric: str | None = None,
    method: str = "default",
    margin: float = DEFAULT_MARGIN,
    med_margin: float = DEFAULT_MED_MARGIN,
    answers_db: str | os.PathLike[str] | None = None,
    seed: int = 0,
    time_limit: str | float = "2m",
    memory_limit: str | float | None = None,
    workers: int | None = None,
    broker: str | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Session:
    """Start or resume a session that labels rows to find the best algorithm.

    docs/select.md describes the methods and the stopping rule.

    Parameters
    ----------
    data : str, path-like or DataFrame
        One table. Rows with an empty target are the unlabeled pool. It is never modified.
    portfolio : str, path-like, Portfolio, mapping or sequence, default "shortlist"
        The algorithms to compare: the name of a builtin portfolio, a TOML file, or estimators.
        "shortlist" is the five that the builtin meta-data recommends. Ignored with `predictions`.
    predictions : bool, default False
        Whether the other columns are the classes or probabilities that pretrained models predict.
    metric : str, optional
        "accuracy", "balanced_accuracy", "macro_f1", or "f1:CLASS" for the F1 of one class. The
        default is balanced accuracy if one class has 80% of the rows, and accuracy otherwise.
    method : str, default "default"
        The query strategy: "default", "random", "vote", "hedge", "hedge-corr", "med-corr" or,
        with `predictions`, "selector".
    margin : float, default 0.01
        Score difference that counts as a tie; 0.01 is one percentage point.
    med_margin : float, default 0.5
        Margin of maximum entropy discrimination, from 0 to 1, for the method "med-corr".
    answers_db : str or path-like, optional
        SQLite file that stores the answers. Defaults to `NAME.answers.db` in the working
        directory, where NAME is the name of the data.
    seed : int, default 0
        Seed of the row order and of the estimators.
    time_limit : str or float, default "2m"
        Wall-clock limit for one fit and its predictions: seconds, or a duration such as "90s".
    memory_limit : str or float, optional
        Memory limit for one fit: bytes, or a size such as "2GB". Defaults to an equal share of
        each machine's memory.
    workers : int, optional
        Number of local processes. Defaults to the available cores, or fewer if memory is low.
    broker : str, optional
        Redis URL of a cluster to train on. Defaults to the environment variable
        `METALOOM_BROKER`; an empty string forces local training.
    **read_options
        Reading options; see `inspect`.

    Returns
    -------
    Session
        The open session. Close it, or use it as a context manager.

    Raises
    ------
    InputError
        If an argument, the data or the portfolio is invalid, or if `answers_db` is not an answers
        database, has a newer format, belongs to another table or is a campaign's file.
    MetaloomError
        If the broker cannot be reached.
    TypeError
        If a keyword is not a reading option.
    """
    validate_minimum(0, margin=margin, seed=seed)
    validate_metric_name(metric)
    strategy = get_query_strategy(method, pretrained=predictions, med_margin=med_margin)
    return open_session(
        resolve_single_source(data, read_options),
        _parse_training_options(portfolio, time_limit, memory_limit, workers, broker),
        pretrained=predictions,
        strategy=strategy,
        metric_name=metric,
        margin=margin,
        answers_db=answers_db,
        seed=seed,
    )


def simulate_select(
    data: DataInput,
    *,
    portfolio: PortfolioSource = SHORTLIST_NAME,
    predictions: bool = False,
    metric: str | None = None,
    method: str | Sequence[str] = (),
    max_labels: int = 320,
    pool_size: int = 1000,
    batch: int = 10,
    repeats: int = 10,
    margin: float = DEFAULT_MARGIN,
    med_margin: float = DEFAULT_MED_MARGIN,
    plot: str | os.PathLike[str] | None = None,
    seed: int = 0,
    time_limit: str | float = "2m",
    memory_limit: str | float | None = None,
    workers: int | None = None,
    broker: str | None = None,
    progress: bool = True,
    **read_options: Unpack[ReadKeywords],
) -> MethodComparison:
    """Compare the query strategies of `select` on a labeled table, by hiding its labels.

    Parameters
    ----------
    data : str, path-like or DataFrame
        One table. Rows with an empty target are dropped.
    portfolio : str, path-like, Portfolio, mapping or sequence, default "shortlist"
        The algorithms to compare: the name of a builtin portfolio, a TOML file, or estimators.
        "shortlist" is the five that the builtin meta-data recommends. Ignored with `predictions`.
    predictions : bool, default False
        Whether the other columns are the classes or probabilities that pretrained models predict.
    metric : str, optional
        "accuracy", "balanced_accuracy", "macro_f1", or "f1:CLASS" for the F1 of one class. The
        default is balanced accuracy if one class has 80% of the rows, and accuracy otherwise.
    method : str or sequence of str, default ()
        The query strategies to compare; see `select`. If empty, all that are applicable.
    max_labels : int, default 320
        Number of labels to reveal in each repeat, capped at the pool size. Retrained algorithms
        start from 20 random labels, so they need at least 20.
    pool_size : int, default 1000
        Number of rows that may be queried, capped at 80% of the labeled rows. Up to 3,000 of the
        other rows measure the scores.
    batch : int, default 10
        Number of labels between retrainings. Ignored with `predictions`.
    repeats : int, default 10
        Number of random pools. All methods use the same pools.
    margin : float, default 0.01
        Score difference that counts as a tie; 0.01 is one percentage point.
    med_margin : float, default 0.5
        Margin of maximum entropy discrimination, from 0 to 1, for the method "med-corr".
    plot : str or path-like, optional
        HTML file to write the curves to. By default, no file is written. Only an earlier plot is
        replaced.
    seed : int, default 0
        Seed of the pools and of the estimators.
    time_limit : str or float, default "2m"
        Wall-clock limit for one fit and its predictions: seconds, or a duration such as "90s".
    memory_limit : str or float, optional
        Memory limit for one fit: bytes, or a size such as "2GB". Defaults to an equal share of
        each machine's memory.
    workers : int, optional
        Number of local processes. Defaults to the available cores, or fewer if memory is low.
    broker : str, optional
        Redis URL of a cluster to train on. Defaults to the environment variable
        `METALOOM_BROKER`; an empty string forces local training. Ignored with `predictions`.
    progress : bool, default True
        Whether to print each method's name to standard error when it starts.
    **read_options
        Reading options; see `inspect`.

    Returns
    -------
    MethodComparison
        Each method's regret and score by label count, and summary statistics.

    Raises
    ------
    InputError
        If an argument, the data or the portfolio is invalid, if there are fewer than two classes
        or too few labels, or if `plot` is a campaign's file or any other file that is not a plot.
    MetaloomError
        If the broker cannot be reached, or every algorithm fails.
    TypeError
        If a keyword is not a reading option.
    """
    validate_minimum(1, max_labels=max_labels, pool_size=pool_size, batch=batch, repeats=repeats)
    validate_minimum(0, margin=margin, seed=seed)
    validate_metric_name(metric)
    method_names = [method] if isinstance(method, str) else method
    strategies = {
        name: get_query_strategy(name, pretrained=predictions, med_margin=med_margin)
        for name in method_names or list_methods(pretrained=predictions)
    }
    if plot is not None:
        validate_output_files([Path(plot)], PLOT_OUTPUT)
    source = resolve_single_source(data, read_options)
    comparison = run_selection_experiment(
        source,
        _parse_training_options(portfolio, time_limit, memory_limit, workers, broker),
        pretrained=predictions,
        strategies=strategies,
        metric_name=metric,
        max_labels=max_labels,
        max_pool_size=pool_size,
        batch_size=batch,
        repeat_count=repeats,
        margin=margin,
        seed=seed,
        report_progress=progress,
    )
    if plot is not None:
        write_selection_plot(
            Path(plot), source.name, comparison.curves, get_metric_title(comparison.metric)
        )
    return comparison


def _parse_training_options(
    portfolio: PortfolioSource,
    time_limit: str | float,
    memory_limit: str | float | None,
    workers: int | None,
    broker: str | None,
) -> TrainingOptions:
    return TrainingOptions(
        portfolio=portfolio,
        limits=ResourceLimits.from_user_values(time_limit, memory_limit),
        worker_count=workers,
        broker_url=resolve_broker_url(broker),
        notify=NoticePrinter(create_console(stderr=True)).show_notice,
    )
