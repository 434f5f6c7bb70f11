"""Continue a campaign after an upgrade of scikit-learn, or of a package that it uses."""

import math
import uuid
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.settings import ResourceLimits
from ...common.errors import InputError
from ...common.messaging.jobs import EvaluateJob
from ...common.messaging.results import JobFinished, ResultMessage, RunResult, WorkerInfo
from ...common.metrics import DEFAULT_METRIC_BY_TASK, METRICS
from ...common.score_statistics import decode_statistics
from ...common.text import format_count
from ..engine.dispatcher import Dispatcher
from ..engine.job_builder import JobBuilder, get_job_package_versions, list_algorithm_packages
from ..engine.planner import LabelRequest
from ..executors.base import ExecutorFactory
from ..storage.connection import open_reader
from ..storage.deletion import delete_descriptions, delete_runs
from ..storage.reader import CampaignReader
from ..storage.writer import CampaignWriter
from .registration import NoticeCallback
from .settings import find_version_changes

UpgradeAction = Literal["keep", "rerun"]
# The sample of stored runs that is repeated with the new versions.
MAX_SAMPLE_SIZE = 40
MAX_SAMPLE_CPU_SECONDS = 60


class _SampledRun(NamedTuple):
    job: EvaluateJob  # with this one run
    old_statistics: list[list[float]]


class _RunCollector:
    """The `ResultHandler` of the sample. `statistics` has None for a run that failed."""

    def __init__(self) -> None:
        self.statistics: dict[object, Any] = {}

    def get_remaining_job(self, job: EvaluateJob) -> EvaluateJob | None:
        return None if job.step_keys[0] in self.statistics else job

    def skip_failed_algorithms(self, job: EvaluateJob) -> None:
        """Do nothing: every sampled run is attempted."""

    def record_result(self, job: EvaluateJob | None, message: ResultMessage) -> None:
        if job and isinstance(message.result, RunResult):
            statistics = message.result.score_statistics
            self.statistics[job.step_keys[0]] = statistics and decode_statistics(statistics)

    def record_retry(self, finished: JobFinished) -> None:
        """Do nothing: the sample is outside the CPU budget."""

    def record_failure(
        self, job: EvaluateJob, finished: JobFinished, worker: WorkerInfo | None
    ) -> None:
        self.statistics[job.step_keys[0]] = None


def check_upgrade(
    directory: Path,
    settings: CampaignSettings,
    action: UpgradeAction | None,
    limits: ResourceLimits,
    create_executor: ExecutorFactory,
    show_notice: NoticeCallback,
) -> CampaignSettings:
    """Show how the versions in `settings` change a sample of the campaign's runs, if they differ.

    Returns the settings to continue with. Raises InputError if stored results are affected and
    `action` is None. The campaign is not changed.
    """
    with open_reader(directory, snapshot=False) as reader:
        changes = find_version_changes(reader.settings, settings)
        if not changes:
            return settings
        # A new id, so that the results of jobs with the old versions are never recovered.
        settings = replace(settings, id=uuid.uuid4().hex)
        algorithms = _find_affected_algorithms(reader.settings, settings)
        summary = "; ".join(
            f"{name} changed from {old} to {new}" for name, (old, new) in changes.items()
        )
        if not algorithms & reader.get_successful_algorithms():
            is_described = _affects_descriptions(changes, settings) and reader.get_meta_features()
            if is_described and action is None:
                raise InputError(
                    f"{directory}: {summary}, which may change the meta-features. Pass "
                    "--on-upgrade keep to keep the stored ones, or --on-upgrade rerun to "
                    "compute them again"
                )
            return settings
        sample = _draw_sample(reader, settings, algorithms, limits)
    show_notice(f"{summary}; repeating {format_count(len(sample), 'stored run')} for comparison")
    collector = _RunCollector()
    with closing(create_executor(directory, settings)) as executor:
        try:
            dispatcher = Dispatcher[EvaluateJob](executor, collector)
            dispatcher.run_jobs([run.job for run in sample], show_notice)
        finally:
            executor.cancel_jobs()
    comparison = _format_comparison(sample, collector, settings)
    if action is None:
        raise InputError(
            f"{directory}: {summary}. {comparison}. Pass --on-upgrade keep to keep the stored "
            "runs, each with its own versions, or --on-upgrade rerun to delete and repeat them"
        )
    show_notice(comparison)
    return settings


def delete_outdated_results(
    writer: CampaignWriter, settings: CampaignSettings, show_notice: NoticeCallback
) -> None:
    """Delete the results that the versions in `settings` may change, where the data is stored."""
    changes = find_version_changes(writer.settings, settings)
    if not changes:
        return
    has_data = writer.get_data_availability()
    problems = np.flatnonzero(has_data).tolist()
    delete_runs(writer, _find_affected_algorithms(writer.settings, settings), problems)
    if _affects_descriptions(changes, settings):
        delete_descriptions(writer, problems)
    if missing_count := has_data.count(False):
        show_notice(f"kept the results of {format_count(missing_count, 'problem')} without data")


def _affects_descriptions(changed_packages: Iterable[str], settings: CampaignSettings) -> bool:
    packages = get_job_package_versions(settings, {}, settings.protocol.meta_features)
    # The landmarkers use scikit-learn.
    return not {"scikit-learn", *packages}.isdisjoint(changed_packages)


def _find_affected_algorithms(stored: CampaignSettings, settings: CampaignSettings) -> set[int]:
    changed_packages = find_version_changes(stored, settings).keys()
    return {
        index
        for index, (name, algorithm) in enumerate(stored.portfolio.algorithms.items())
        if changed_packages & list_algorithm_packages(stored, name, algorithm)
    }


def _draw_sample(
    reader: CampaignReader, settings: CampaignSettings, algorithms: set[int], limits: ResourceLimits
) -> list[_SampledRun]:
    """Draw successful runs evenly from `algorithms`, within the sample's CPU limit."""
    builder = JobBuilder(settings, reader.get_problems(), limits)
    has_data, run_counts = reader.get_data_availability(), Counter[int]()
    max_run_count = math.ceil(MAX_SAMPLE_SIZE / len(algorithms))
    sample: list[_SampledRun] = []
    total_seconds = 0.0
    for problem, algorithm, fold, cpu_seconds in reader.get_shuffled_runs():
        is_eligible = algorithm in algorithms and has_data[problem]
        is_affordable = not sample or total_seconds + cpu_seconds <= MAX_SAMPLE_CPU_SECONDS
        if is_eligible and is_affordable and run_counts[algorithm] < max_run_count:
            [job] = builder.build_evaluate_jobs(
                LabelRequest(problem, fold + 1), {(algorithm, fold)}
            )
            old_result = reader.get_fold_results(problem)[algorithm][fold]
            sample.append(_SampledRun(job, old_result.score_statistics))
            run_counts[algorithm] += 1
            total_seconds += cpu_seconds
    return sample


def _format_comparison(
    sample: list[_SampledRun], collector: _RunCollector, settings: CampaignSettings
) -> str:
    if not sample:
        return "No run can be repeated, because the campaign has no copy of the data"
    name = settings.metric if settings.metric in METRICS else DEFAULT_METRIC_BY_TASK[settings.task]
    differences = []
    for job, old_statistics in sample:
        if (new_statistics := collector.statistics[job.step_keys[0]]) is not None:
            old_score, new_score = METRICS[name](np.array([old_statistics, new_statistics], float))
            differences.append((100 * abs(new_score - old_score), job.title))
    changed_count = sum(points > 1e-9 for points, _ in differences)
    text = (
        f"Of {format_count(len(sample), 'repeated run')}, {len(differences) - changed_count} have "
        f"the same {name}, {changed_count} differ and {len(sample) - len(differences)} failed"
    )
    if changed_count:
        mean_points = sum(points for points, _ in differences) / len(differences)
        max_points, title = max(differences)
        text += f"; mean change {mean_points:.2f} points, largest {max_points:.2f} ({title})"
    return text
