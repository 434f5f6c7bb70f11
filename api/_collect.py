"""Start, extend or resume a campaign."""

from collections.abc import Callable, Sequence
from typing import Unpack, get_args

from ..common.config.estimator_spec import get_import_path
from ..common.config.portfolio import PortfolioSource, load_portfolio
from ..common.config.settings import Budget, DecisionRule, FeatureSet, ResourceLimits, Scaling
from ..common.data.read_options import ReadKeywords, parse_read_options
from ..common.data.sources import DataInput, find_sources
from ..common.errors import InputError
from ..common.units import parse_duration
from ..common.validation import parse_settings, validate_choice
from ..reports.console.progress import show_progress
from ..reports.status import Status, read_status
from ..scheduler.campaign.registration import load_usable_sources
from ..scheduler.campaign.runner import RunOptions, resolve_settings, run_campaign
from ..scheduler.campaign.settings import RequestedSettings
from ..scheduler.campaign.upgrade import UpgradeAction
from ..scheduler.executors.factory import create_executor_factory
from ..scheduler.storage.paths import CampaignPath, get_writable_directory, has_campaign
from ..scheduler.strategies import resolve_strategy
from ..scheduler.strategies.base import StrategyFactory
from ..worker.plugins.validation import validate_portfolio
from ._cluster import resolve_broker_url

FunctionOrPath = str | Callable[..., object]


def collect(
    data: DataInput = (),
    *,
    campaign: CampaignPath = "campaign",
    portfolio: PortfolioSource | None = None,
    metric: FunctionOrPath | None = None,
    decision_rule: DecisionRule | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    bins: int | None = None,
    extra_metrics: Sequence[FunctionOrPath] = (),
    meta_features: Sequence[FunctionOrPath] = (),
    datasetoids: bool | None = None,
    predictions: bool | None = None,
    strategy: str | StrategyFactory = "default",
    features: FeatureSet = "all",
    scaling: Scaling = "rank",
    max_labels: int | None = None,
    cpu_budget: str | float | None = None,
    until_stable: bool = False,
    whole_labels: bool = False,
    drop_losers: bool = False,
    holdout: int | None = None,
    retry_failed: bool = False,
    on_upgrade: UpgradeAction | None = None,
    time_limit: str | float = "10m",
    memory_limit: str | float | None = None,
    workers: int | None = None,
    broker: str | None = None,
    progress: bool = True,
    **read_options: Unpack[ReadKeywords],
) -> Status:
    """Label problems until a budget is reached, or all of them if there is none.

    A problem is a dataset or a datasetoid, and its label is every algorithm's cross-validated
    score. A setting that is None keeps the campaign's value, or takes its default in a new
    campaign. `folds`, `repeats`, `seed`, `bins` and `meta_features` are fixed when the campaign is
    created. Budgets are totals for the campaign.

    Parameters
    ----------
    data : path, DataFrame, list or mapping of those, default ()
        Files, directories, "openml:N" or DataFrames; a mapping's keys name them. Empty resumes.
    campaign : path, default "campaign"
        The campaign directory. It is created if it does not exist.
    portfolio : str, path, Portfolio, or list or mapping of estimators, optional
        "default", "pruning", "regression", a TOML file, or objects. It may grow on a resume.
    metric : str or function, optional
        The metric that ranks the algorithms; by default the portfolio's.
    decision_rule : {"tuned", "predict"}, optional
        Whether balanced accuracy and macro F1 rank by classes that are chosen for the metric, or
        by those of the estimator's `predict`; "tuned" by default. The campaign stores both scores.
    folds : int, optional
        The number of cross-validation folds; 10 by default.
    repeats : int, optional
        The number of repetitions of the cross-validation; 1 by default.
    seed : int, optional
        The seed of folds, algorithms and choices; 0 by default.
    bins : int, optional
        The number of bins for a numeric attribute's entropy; 10 by default.
    extra_metrics : list of functions or import paths, default ()
        Further metrics to measure, with the conventions of `sklearn.metrics`. For earlier runs,
        they are computed from the stored predictions.
    meta_features : list of functions or import paths, default ()
        Further meta-features. Each takes `X, y` and returns a number or a mapping of numbers.
    datasetoids : bool, optional
        Whether to label datasetoids too; True by default. The campaign remembers it.
    predictions : bool, optional
        Whether to store out-of-fold predictions; True by default. The campaign remembers it.
    strategy : str or class, default "default"
        "default", "random", "uncertainty", "datasets-first", "cheapest", or a class that takes a
        `Pool` and has `choose(rng)`.
    features : {"all", "paper"}, default "all"
        The meta-features that strategies and learners use.
    scaling : {"rank", "range", "standard"}, default "rank"
        How nearest-neighbor methods scale the meta-features.
    max_labels : int, optional
        The maximum number of labeled problems.
    cpu_budget : str or float, optional
        The maximum CPU time, as seconds or a duration such as "30m".
    until_stable : bool, default False
        Stop when doubling the CPU time no longer changes the recommendations.
    whole_labels : bool, default False
        Run every fold of each chosen problem, including folds that were dropped earlier.
    drop_losers : bool, default False
        Eliminate the algorithms that are clearly behind after three folds.
    holdout : int, optional
        The number of datasets to test on and never learn from.
    retry_failed : bool, default False
        Run the failed runs again, and suspend no algorithm.
    on_upgrade : {"keep", "rerun"}, optional
        What to do with the stored runs if scikit-learn or an algorithm's package has another minor
        version. By default, a sample of them is repeated and InputError reports the differences.
    time_limit : str or float, default "10m"
        The maximum wall time of one run.
    memory_limit : str or float, optional
        The memory that one run may add to its process, as bytes or a size such as "4G"; by default
        a slot's share of the machine, up to 4G.
    workers : int, optional
        The number of local processes; by default one per core.
    broker : str, optional
        The Redis URL of a cluster; by default $METALOOM_BROKER. "" runs locally.
    progress : bool, default True
        Whether to show progress on standard error. Notices are always shown.
    **read_options
        Reading options; see `inspect`.

    Returns
    -------
    Status
        The campaign's summary.

    Raises
    ------
    InputError
        If an argument is invalid or conflicts with the campaign, or if no data can be used.
    MetaloomError
        If another scheduler is running on the campaign, the broker or database fails, or every
        algorithm is suspended.
    KeyboardInterrupt
        On Ctrl-C, SIGTERM or SIGHUP, after the finished runs have been saved.
    """
    directory = get_writable_directory(campaign)
    if isinstance(data, tuple | list) and not data and not has_campaign(directory):
        raise InputError(f"there is no campaign in {directory} to resume; pass data to start one")
    resolve_strategy(strategy)
    if on_upgrade is not None:
        validate_choice("on_upgrade", on_upgrade, get_args(UpgradeAction))
    options = RunOptions(
        budget=parse_settings(
            Budget,
            max_labels=max_labels,
            cpu_seconds=None if cpu_budget is None else parse_duration(cpu_budget),
            until_stable=until_stable,
            drop_losers=drop_losers,
        ),
        limits=ResourceLimits.from_user_values(time_limit, memory_limit),
        strategy=strategy,
        features=features,
        scaling=scaling,
        whole_labels=whole_labels,
        include_datasetoids=datasetoids,
        store_predictions=predictions,
        holdout_size=holdout,
        retry_failed=retry_failed,
        on_upgrade=on_upgrade,
    )
    algorithms = None if portfolio is None else validate_portfolio(load_portfolio(portfolio))
    parsed_read_options = parse_read_options(read_options)
    requested = RequestedSettings(
        portfolio=algorithms,
        metric=None if metric is None else _to_import_path(metric),
        protocol={
            "folds": folds,
            "repeats": repeats,
            "seed": seed,
            "bins": bins,
            "metrics": sorted(map(_to_import_path, extra_metrics)) or None,
            "meta_features": sorted(map(_to_import_path, meta_features)) or None,
        },
        task=parsed_read_options.task or (algorithms.task if algorithms else None),
        decision_rule=decision_rule,
    )
    sources = find_sources(data, parsed_read_options)
    settings = resolve_settings(directory, requested, sources)
    create_executor = create_executor_factory(workers, resolve_broker_url(broker))
    with show_progress(progress) as listener:
        loaded = load_usable_sources(sources, settings.task, listener.show_notice)
        with run_campaign(
            directory, settings, loaded, options, create_executor, listener
        ) as reader:
            return read_status(reader)


def _to_import_path(function: FunctionOrPath) -> str:
    return function if isinstance(function, str) else get_import_path(function)
