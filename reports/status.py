"""A campaign's summary: progress, cost, workers, failures and the algorithms' ranking."""

import time
from collections import defaultdict

from msgspec import Struct

from ..common.config.settings import DecisionRule
from ..common.messaging.status import RunStatus
from ..common.versions import get_version_series
from ..scheduler.engine.job_builder import list_algorithm_packages
from ..scheduler.engine.progress import Progress
from ..scheduler.metadata.bootstrap import RegretComparison
from ..scheduler.storage.comparison import (
    RuleEffect,
    UndefinedSummary,
    get_effective_rule,
    load_mean_rule_effect,
    summarize_undefined_scores,
)
from ..scheduler.storage.reader import CampaignReader
from ..scheduler.storage.schema import Attribute
from .standings import AlgorithmStanding, RankedProblems, rank_algorithms

# A scheduler that has stored no progress for this long is assumed to be dead.
_PROGRESS_TIMEOUT_SECONDS = 30


class WorkerStatus(Struct):
    """A worker's totals. `slots` is 0 if it is offline, and `error` says why it was excluded."""

    name: str
    runs: int = 0
    cpu_seconds: float = 0
    slots: int = 0
    error: str | None = None


class FailureSummary(Struct):
    """The runs of one algorithm that failed with one message. The later fields describe one."""

    algorithm: str
    status: RunStatus
    runs: int
    message: str | None
    dataset: str
    target: str
    fold: int
    traceback: str | None
    warnings: list[str]


class Status(Struct):
    """A campaign's summary, as `metaloom status --json` prints it.

    Attributes
    ----------
    task, portfolio, metric : str
        The task, the portfolio's name, and the metric that ranks the algorithms.
    decision_rule : {"tuned", "predict"}
        Whether the metric scores classes that were chosen for it, or those of `predict`.
    rule_effect : RuleEffect or None
        Under the tuned rule, its mean `score_change` and `accuracy_change` on original datasets.
    datasets, datasetoids : int
        The numbers of registered problems of each kind.
    described, labeled, labeled_whole, pending : int
        The numbers of problems that have meta-features, that have a label, that have a label from
        all folds, and whose label is requested but unfinished.
    estimated_scores : int
        The number of scores that are estimates, because `drop_losers` eliminated the algorithm.
    runs, failed_runs : int
        The numbers of stored runs, and of the failed ones among them.
    runs_without_predictions : int
        The number of successful runs whose predictions are not stored.
    cpu_seconds : float
        The CPU time that counts against the budget.
    running : bool
        Whether a scheduler is working on the campaign.
    paused : bool
        Whether that scheduler is paused.
    cpu_budget, max_labels : float or None, int or None
        That scheduler's limits.
    blocked_reason : str or None
        Why the running scheduler makes no progress, if it makes none.
    workers : list of WorkerStatus
        Excluded workers first, then by slots and runs.
    failures : list of FailureSummary
        The most frequent first.
    suspended_algorithms : dict of str to str
        The reason for each algorithm that got no more jobs after failing on its first problems.
    mixed_versions : dict of str to list of str
        The versions of each package of which the stored runs used more than one series.
    undefined_scores : list of UndefinedSummary
        For each `reason` that the metric has no value although no run failed: the `algorithms`,
        the names of the `datasets`, and the number of `datasetoids`.
    standings, datasetoid_standings : list of AlgorithmStanding
        The algorithms on the original datasets, and on the datasetoids, that are labeled on all
        folds. The least mean regret is first.
    ranked_datasets, ranked_datasetoids : RankedProblems
        The `count` of those problems, their mean `guessing_score`, the `unlearned_count` of those
        on which no algorithm is clearly better than guessing, and the `missing_score_count` of
        scores that the standings estimate.
    holdout : RegretComparison or None
        The regret on the holdout beside the single best algorithm's, if there is a holdout.
    """

    task: str
    portfolio: str
    metric: str
    decision_rule: DecisionRule
    rule_effect: RuleEffect | None
    datasets: int
    datasetoids: int
    described: int
    labeled: int
    labeled_whole: int
    estimated_scores: int
    pending: int
    runs: int
    failed_runs: int
    runs_without_predictions: int
    cpu_seconds: float
    running: bool
    paused: bool
    cpu_budget: float | None
    max_labels: int | None
    blocked_reason: str | None
    workers: list[WorkerStatus]
    failures: list[FailureSummary]
    suspended_algorithms: dict[str, str]
    mixed_versions: dict[str, list[str]]
    undefined_scores: list[UndefinedSummary]
    standings: list[AlgorithmStanding]
    datasetoid_standings: list[AlgorithmStanding]
    ranked_datasets: RankedProblems
    ranked_datasetoids: RankedProblems
    holdout: RegretComparison | None


def read_status(reader: CampaignReader) -> Status:
    settings, counts = reader.settings, reader.get_counts()
    progress = reader.get_attribute(Attribute.PROGRESS, Progress)
    if progress and time.time() - progress.timestamp > _PROGRESS_TIMEOUT_SECONDS:
        progress = None
    datasets, datasetoids = rank_algorithms(reader)
    return Status(
        task=settings.task,
        portfolio=settings.portfolio.name,
        metric=settings.metric,
        decision_rule=get_effective_rule(settings),
        rule_effect=load_mean_rule_effect(reader),
        datasets=counts.dataset_count,
        datasetoids=counts.datasetoid_count,
        described=counts.described_count,
        labeled=counts.labeled_count,
        labeled_whole=len(reader.get_fully_labeled_problems()),
        estimated_scores=reader.count_estimated_scores(),
        pending=counts.pending_count,
        runs=counts.run_count,
        failed_runs=reader.count_failed_runs(),
        runs_without_predictions=reader.count_runs_without_predictions(),
        cpu_seconds=reader.get_total_cpu_seconds(),
        running=progress is not None,
        paused=bool(progress and progress.is_paused),
        cpu_budget=progress.cpu_budget if progress else None,
        max_labels=progress.max_labels if progress else None,
        blocked_reason=progress.blocked_reason if progress else None,
        workers=_list_workers(reader, progress),
        failures=_list_failures(reader),
        suspended_algorithms=reader.get_suspended_algorithms(),
        mixed_versions=_find_mixed_versions(reader),
        undefined_scores=summarize_undefined_scores(reader),
        standings=datasets.standings,
        datasetoid_standings=datasetoids.standings,
        ranked_datasets=datasets.problems,
        ranked_datasetoids=datasetoids.problems,
        holdout=reader.get_attribute(Attribute.HOLDOUT_SCORE, RegretComparison),
    )


def _list_workers(reader: CampaignReader, progress: Progress | None) -> list[WorkerStatus]:
    workers = {row[0]: WorkerStatus(*row) for row in reader.get_worker_totals()}
    for online in progress.workers if progress else []:
        workers.setdefault(online.name, WorkerStatus(online.name)).slots = online.slot_count
    errors = reader.get_attribute(Attribute.WORKER_ERRORS, dict[str, str]) or {}
    for name, error in errors.items():
        workers.setdefault(name, WorkerStatus(name)).error = error
    return sorted(workers.values(), key=lambda w: (not w.error, -w.slots, -w.runs))


def _list_failures(reader: CampaignReader) -> list[FailureSummary]:
    names = list(reader.settings.portfolio.algorithms)
    return [
        FailureSummary(names[failure.algorithm], RunStatus(failure.status), *failure[2:])
        for failure in reader.get_failures()
    ]


def _find_mixed_versions(reader: CampaignReader) -> dict[str, list[str]]:
    settings, versions = reader.settings, defaultdict(set)
    algorithms = list(settings.portfolio.algorithms.items())
    for index, worker_versions in reader.get_algorithm_versions():
        # A worker's other packages have no effect on this algorithm.
        packages = list_algorithm_packages(settings, *algorithms[index])
        for name in packages & worker_versions.keys():
            versions[name].add(worker_versions[name])
    return {
        name: sorted(texts)
        for name, texts in versions.items()
        if len(set(map(get_version_series, texts))) > 1
    }
