"""Assemble a campaign's storage, planner and executor, and run its loop."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import Budget, FeatureSet, ResourceLimits, Scaling
from ...common.data.sources import Source, infer_task
from ...common.errors import InputError
from ...common.metrics import BUILTIN_SCORES
from ...common.text import format_count
from ...worker.plugins.validation import validate_plugins
from ..engine.holdout import draw_holdout
from ..engine.loop import SchedulerLoop
from ..engine.planner import Planner
from ..engine.progress import ProgressListener
from ..engine.suspension import SuspensionPolicy
from ..executors.base import ExecutorFactory
from ..metadata.learning_config import LearningConfig, create_learning_config
from ..storage.connection import open_reader, open_writer
from ..storage.loading import load_pool
from ..storage.paths import has_campaign
from ..storage.predictions import file_all_predictions, require_predictions
from ..storage.ranking import compute_custom_metrics, require_score
from ..storage.reader import CampaignReader
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from ..strategies.base import StrategyFactory
from ..strategies.elimination import MIN_ACTIVE_COUNT
from .registration import LoadedSource, NoticeCallback, register_datasets
from .settings import RequestedSettings, create_settings, resume_settings
from .upgrade import UpgradeAction, check_upgrade, delete_outdated_results

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """The options of one `collect`. Unlike the settings, they may differ on each resume."""

    budget: Budget = field(default_factory=Budget)
    limits: ResourceLimits = field(default_factory=ResourceLimits)
    strategy: str | StrategyFactory = "default"
    features: FeatureSet = "all"
    scaling: Scaling = "rank"
    whole_labels: bool = False
    include_datasetoids: bool | None = None  # None keeps the stored choice
    store_predictions: bool | None = None  # likewise
    on_upgrade: UpgradeAction | None = None
    holdout_size: int | None = None  # None keeps the stored holdout
    retry_failed: bool = False
    # The campaign is deleted afterwards, so its jobs are cancelled even after an error.
    is_temporary: bool = False


def resolve_settings(
    directory: Path, requested: RequestedSettings, sources: list[Source]
) -> CampaignSettings:
    """Return the settings with which to create or resume the campaign in `directory`.

    A new campaign without a requested task infers it from `sources`. Raises InputError if the
    request conflicts with the campaign, or if a custom function cannot be imported.
    """
    if has_campaign(directory):
        with open_reader(directory, snapshot=False) as reader:
            if reader.is_imported():
                raise InputError(f"{directory} was imported, and has no data or algorithms to run")
            settings = resume_settings(directory, reader.settings, requested)
            _check_new_scores(reader, settings)
    else:
        task = requested.task or infer_task(sources)
        settings = create_settings(
            requested.portfolio,
            requested.metric,
            requested.protocol,
            task,
            requested.decision_rule or "tuned",
        )
    validate_plugins(settings.portfolio, settings.protocol)
    return settings


def _check_new_scores(reader: CampaignReader, settings: CampaignSettings) -> None:
    """Raise InputError if `settings` add scores, and no stored run has the predictions for them."""
    new_paths = sorted(set(settings.protocol.metrics) - set(reader.settings.protocol.metrics))
    if new_paths and reader.get_successful_algorithms():
        require_predictions(reader, f"adding the metric {new_paths[0]}")
    if settings.score_name != reader.settings.score_name:
        require_score(reader, settings)


@contextmanager
def run_campaign(
    directory: Path,
    settings: CampaignSettings,
    loaded_sources: Iterable[LoadedSource],
    options: RunOptions,
    create_executor: ExecutorFactory,
    listener: ProgressListener,
) -> Iterator[CampaignReader]:
    """Add `loaded_sources` to a new or existing campaign, label it, and yield it still locked.

    Raises InputError for invalid options or data, before a new campaign is created.
    """
    config = _create_learning_config(settings, options)
    remaining_sources = iter(loaded_sources)
    first_sources = list(islice(remaining_sources, 1))  # raises if no source is usable
    if has_campaign(directory):
        settings = check_upgrade(
            directory,
            settings,
            options.on_upgrade,
            options.limits,
            create_executor,
            listener.show_notice,
        )
    with open_writer(directory, settings) as writer:
        if options.on_upgrade == "rerun":
            delete_outdated_results(writer, settings, listener.show_notice)
        if options.include_datasetoids is not None:
            writer.set_attribute(Attribute.INCLUDE_DATASETOIDS, options.include_datasetoids)
        if options.store_predictions is not None:
            writer.set_attribute(Attribute.STORE_PREDICTIONS, options.store_predictions)
        if settings.score_name != writer.settings.score_name:
            writer.set_attribute(Attribute.CONVERGENCE, None)
        old_algorithm_count = len(writer.settings.portfolio.algorithms)
        writer.save_settings(settings)
        if len(settings.portfolio.algorithms) > old_algorithm_count:
            writer.reopen_incomplete_labels()
        compute_custom_metrics(writer, settings.protocol.metrics)
        # The executor's processes start while the remaining sources are read.
        with closing(create_executor(directory, settings)) as executor:
            register_datasets(
                writer,
                chain(first_sources, remaining_sources),
                (lambda _: None) if options.is_temporary else listener.show_notice,
                include_datasetoids=writer.includes_datasetoids(),
            )
            _reopen_labels(writer, config, options, listener.show_notice)
            planner = _create_planner(writer, config, options, listener.show_notice)
            logger.info("running %s with %s and %s", directory, options.budget, options.limits)
            try:
                SchedulerLoop(
                    writer,
                    executor,
                    planner,
                    options.limits,
                    listener,
                    suspend_failing=not options.retry_failed,
                ).run()
            finally:
                if options.is_temporary:
                    executor.cancel_jobs()
        file_all_predictions(writer)
        if planner.has_converged:
            listener.show_notice(
                "converged: doubling the CPU no longer changed the recommendations"
            )
        yield writer


def _create_learning_config(settings: CampaignSettings, options: RunOptions) -> LearningConfig:
    budget = options.budget
    if budget.drop_losers and options.whole_labels:
        raise InputError("--drop-losers cannot be combined with --whole-labels")
    if budget.drop_losers and settings.metric not in BUILTIN_SCORES:
        raise InputError(f"--drop-losers needs a builtin --metric; got {settings.metric!r}")
    # Partial labels only save CPU, so they are requested only where CPU ends the campaign.
    is_cpu_bound = budget.cpu_seconds is not None or budget.until_stable
    whole_labels = options.whole_labels or not is_cpu_bound
    return create_learning_config(
        settings, None, options.features, options.scaling, whole_labels=whole_labels
    )


def _has_lifted_suspension(reader: CampaignReader, config: LearningConfig) -> bool:
    """Return whether the stored runs no longer justify one of the last scheduler's suspensions.

    A job that was in flight may have succeeded, or failed runs may have been deleted since.
    """
    suspended_names = reader.get_suspended_algorithms().keys()
    if not suspended_names:
        return False
    families = load_pool(reader, config).catalogue.family.tolist()
    names = list(reader.settings.portfolio.algorithms)
    policy = SuspensionPolicy(reader, families, enabled=True)
    return bool(suspended_names - {names[index] for index in policy.reasons})


def _reopen_labels(
    writer: CampaignWriter, config: LearningConfig, options: RunOptions, show_notice: NoticeCallback
) -> None:
    if options.retry_failed:
        writer.delete_failed_runs()
    # Under a budget, a label without the eliminated algorithms is complete.
    may_have_eliminated = config.algorithm_count > MIN_ACTIVE_COUNT
    needs_missing_runs = config.whole_labels if may_have_eliminated else options.retry_failed
    if needs_missing_runs or _has_lifted_suspension(writer, config):
        writer.reopen_incomplete_labels()
    if options.whole_labels and (label_count := writer.reopen_dropped_labels()):
        show_notice(f"reopened {format_count(label_count, 'label')} to run the dropped folds")


def _create_planner(
    writer: CampaignWriter, config: LearningConfig, options: RunOptions, show_notice: NoticeCallback
) -> Planner:
    pool = load_pool(writer, config)
    lacks_data = ~np.array(writer.get_data_availability(), bool)
    if blocked_count := int((lacks_data & pool.available).sum()):
        show_notice(
            f"{format_count(blocked_count, 'problem')} cannot be run: the campaign has no copy of "
            "the data; pass the files to collect"
        )
    pool.freeze_problems(lacks_data)
    if not writer.includes_datasetoids():
        pool.exclude_problems(pool.catalogue.is_datasetoid)
    holdout = writer.get_attribute(Attribute.HOLDOUT, list[int]) or []
    if options.holdout_size is not None:
        seed = writer.settings.protocol.seed
        holdout = draw_holdout(pool.catalogue, holdout, options.holdout_size, seed)
        writer.set_attribute(Attribute.HOLDOUT, holdout)
    return Planner(writer, pool, options.strategy, options.budget, holdout)
