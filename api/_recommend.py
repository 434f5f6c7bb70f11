"""`recommend`: rank a campaign's algorithms for new data."""

from functools import cache, partial
from typing import Unpack

from threadpoolctl import threadpool_limits

from ..advisor.recommendation.loading import find_required_task, load_recommender_data
from ..advisor.recommendation.result import Recommendation, create_recommendation
from ..advisor.recommendation.verification import Verifier
from ..common.config.settings import DecisionRule, ResourceLimits
from ..common.data.read_options import ReadKeywords, parse_read_options
from ..common.data.sources import DataInput, find_sources
from ..common.validation import validate_minimum
from ..reports.console.progress import show_progress
from ..scheduler.campaign.registration import load_usable_sources
from ..scheduler.executors.factory import create_executor_factory
from ..scheduler.storage.paths import BUILTIN_CAMPAIGN, CampaignPath
from ._cluster import resolve_broker_url


def recommend(
    data: DataInput,
    *,
    campaign: CampaignPath = BUILTIN_CAMPAIGN,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
    verify: int = 0,
    time_limit: str | float = "10m",
    memory_limit: str | float | None = None,
    workers: int | None = None,
    broker: str | None = None,
    progress: bool = True,
    **read_options: Unpack[ReadKeywords],
) -> list[Recommendation]:
    """Recommend an algorithm for each dataset, from the meta-data of a campaign.

    Parameters
    ----------
    data : str, path-like, DataFrame, or an iterable or mapping of those
        Files, directories or DataFrames. If there are several, an unusable one is skipped with a
        notice on standard error.
    campaign : str or path-like, default "builtin"
        Directory of a campaign, or "builtin" for the shipped meta-data of each dataset's task.
    metric : str, optional
        Metric by which algorithms are ranked: a built-in name, or a function's import path.
        Defaults to the campaign's metric.
    decision_rule : {"tuned", "predict"}, optional
        Whether the ranking, the verified scores and the pipeline choose classes for balanced
        accuracy or macro F1, or take those of the estimator's `predict`. Defaults to the
        campaign's. A campaign without tuned scores always ranks by "predict"; the rest then
        defaults to "tuned".
    verify : int, default 0
        Number of algorithms to cross-validate on the data. If positive, the one with the best
        measured score is recommended. The next five parameters apply only to this step.
    time_limit : str or float, default "10m"
        Wall-clock limit for one algorithm on one fold: seconds, or a duration such as "90s".
    memory_limit : str or float, optional
        Memory limit for one algorithm on one fold: bytes, or a size such as "2GB". Defaults to an
        equal share of each machine's memory.
    workers : int, optional
        Number of local processes. Defaults to the available cores, or fewer if memory is low.
    broker : str, optional
        Redis URL of a cluster to run on. Defaults to the environment variable `METALOOM_BROKER`;
        an empty string forces local execution.
    progress : bool, default True
        Whether to show progress on standard error.
    **read_options
        Reading options; see `inspect`.

    Returns
    -------
    list of Recommendation
        One recommendation for each usable file or DataFrame.

    Raises
    ------
    InputError
        If an argument is invalid, no dataset is usable, or `campaign` is missing, imported or has
        no labels.
    MetaloomError
        If the broker cannot be reached, or every algorithm fails verification.
    TypeError
        If a keyword is not a reading option.
    """
    validate_minimum(0, verify=verify)
    limits = ResourceLimits.from_user_values(time_limit, memory_limit)
    sources = find_sources(data, parse_read_options(read_options), prefer_options_target=True)
    task = find_required_task(campaign, metric)
    load_recommender = cache(partial(load_recommender_data, campaign, metric, decision_rule))
    if task:
        load_recommender(task)  # reports an unusable campaign or metric before any data is read
    with show_progress(progress and verify > 0) as listener, threadpool_limits(1):
        verifier = None
        if verify:
            executor_factory = create_executor_factory(workers, resolve_broker_url(broker))
            verifier = Verifier(executor_factory, limits, listener)
        datasets = load_usable_sources(sources, task, listener.show_notice)
        return [
            create_recommendation(
                source, loaded, load_recommender(loaded.inspection.task), verify, verifier
            )
            for source, loaded in datasets
        ]
