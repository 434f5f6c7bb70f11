"""Repeat a stored run in the calling process, for debugging."""

import logging
from pathlib import Path

import numpy as np
from msgspec import Struct

from ..common.config.campaign_settings import CampaignSettings
from ..common.config.settings import ResourceLimits
from ..common.data.dataset import Dataset
from ..common.errors import InputError
from ..common.messaging.jobs import EvaluateJob
from ..common.messaging.results import RunResult
from ..common.messaging.status import FAILED_STATUSES, RunStatus
from ..common.metrics import METRICS_BY_TASK
from ..common.score_statistics import decode_statistics
from ..common.versions import get_library_versions, get_package_versions, get_version_series
from ..scheduler.engine.job_builder import get_job_package_versions
from ..scheduler.metadata.aggregation import FoldResult
from ..scheduler.storage.connection import open_reader
from ..scheduler.storage.lookup import find_algorithm, find_problem
from ..scheduler.storage.paths import CampaignPath, find_builtin_directory, get_dataset_path
from ..worker.plugins.validation import get_required_packages
lazy from ..worker.process.foreground import execute_in_foreground

logger = logging.getLogger(__name__)


class Rerun(Struct, frozen=True):
    """A repeated run, beside the stored one.

    Attributes
    ----------
    dataset, target, algorithm : str
        The names that identify the run.
    fold : int
        The fold's index.
    scores : dict of str to float
        The repeated run's score in each metric that it defines.
    stored_scores : dict of str to float
        The stored run's scores. It is empty unless that run succeeded.
    stored_status : str or None
        The stored run's status, or None if the campaign has not made this run.
    cpu_seconds, wall_seconds : float
        The duration of the repeated run.
    message : str or None
        The reason why a custom metric is undefined.
    """

    dataset: str
    target: str
    algorithm: str
    fold: int
    scores: dict[str, float]
    stored_scores: dict[str, float]
    stored_status: str | None
    cpu_seconds: float
    wall_seconds: float
    message: str | None


def rerun(
    dataset: str,
    algorithm: str,
    *,
    target: str | None = None,
    fold: int | None = None,
    campaign: CampaignPath = "campaign",
) -> Rerun:
    """Repeat one run in this process, so that a debugger works. The campaign is not changed.

    The run uses a worker's code, with the same fold, preprocessing and seed, and one native thread.
    Unlike on a worker, it shows its warnings, and has no time or memory limit.

    Parameters
    ----------
    dataset : str
        The name of the dataset, as in the table "problems".
    algorithm : str
        The name of the algorithm in the campaign's portfolio.
    target : str, optional
        The target column. By default the dataset's own; another column selects a datasetoid.
    fold : int, optional
        The fold's index. By default the first fold that failed, or else 0.
    campaign : path-like, default "campaign"
        The campaign directory.

    Returns
    -------
    Rerun
        The run's scores, and the stored ones.

    Raises
    ------
    InputError
        If `campaign` is not a campaign, has no such dataset, target, algorithm or fold, or does not
        store the rows, or if the estimator cannot be built.
    Exception
        Whatever the run raises, with its traceback.
    """
    if find_builtin_directory(campaign):
        raise InputError("campaign 'builtin' stores only measurements, and no rows of data")
    # Closed before the run: an open reader would block a running scheduler.
    with open_reader(campaign, snapshot=False) as reader:
        settings = reader.settings
        problem = find_problem(reader, dataset, target)
        stored_runs = reader.get_fold_results(problem.id).get(find_algorithm(reader, algorithm), {})
    if fold is None:
        failed_folds = (i for i, run in stored_runs.items() if run.status in FAILED_STATUSES)
        fold = min(failed_folds, default=0)
    if fold not in range(problem.fold_count):
        raise InputError(f"fold must be from 0 to {problem.fold_count - 1}; got {fold!r}")
    fold = int(fold)
    dataset_path = get_dataset_path(Path(campaign), problem.dataset_hash)
    if not dataset_path.exists():
        raise InputError(
            f"{campaign} does not store the rows of dataset {dataset!r}, so it cannot repeat a run"
        )
    job = EvaluateJob(
        dataset_hash=problem.dataset_hash,
        dataset_name=dataset,
        target_index=problem.target_index,
        target_name=problem.target_name,
        algorithms={algorithm: settings.portfolio.algorithms[algorithm]},
        runs=[(algorithm, fold)],
        protocol=settings.protocol,
        limits=ResourceLimits(),
    )
    _log_version_differences(settings, job)
    run = execute_in_foreground(
        job,
        Dataset.load(dataset_path, problem.dataset_hash),
        get_required_packages(settings.portfolio, settings.protocol),
    )
    stored_run = stored_runs.get(fold)
    return Rerun(
        dataset=dataset,
        target=problem.target_name,
        algorithm=algorithm,
        fold=fold,
        scores=_compute_scores(run, settings),
        stored_scores=_compute_scores(stored_run, settings) if stored_run else {},
        stored_status=stored_run.status.value if stored_run else None,
        cpu_seconds=run.cpu_seconds,
        wall_seconds=run.wall_seconds,
        message=run.message,
    )


def _log_version_differences(settings: CampaignSettings, job: EvaluateJob) -> None:
    expected_versions = get_job_package_versions(settings, job.algorithms, job.protocol.metrics)
    versions = get_package_versions(expected_versions)
    versions["scikit-learn"] = get_library_versions()["scikit-learn"]
    for package, version in versions.items():
        expected_version = settings.versions.get(package, version)
        if get_version_series(version) != get_version_series(expected_version):
            logger.warning(
                "package %s has version %s, but the campaign uses %s; the results may differ",
                *(package, version, expected_version),
            )


def _compute_scores(run: RunResult | FoldResult, settings: CampaignSettings) -> dict[str, float]:
    if run.status != RunStatus.OK or run.score_statistics is None:
        return {}
    statistics = np.array(decode_statistics(run.score_statistics), float)
    metrics = METRICS_BY_TASK[settings.task]
    scores = {name: float(compute_metric(statistics)) for name, compute_metric in metrics.items()}
    class_scores = {"auc": run.auc, "log_loss": run.log_loss}
    scores |= {name: value for name, value in class_scores.items() if value is not None}
    return scores | dict(run.custom_metrics)
