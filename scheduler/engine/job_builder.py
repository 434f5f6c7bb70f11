"""Batch the descriptions and runs that a campaign needs into jobs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.estimator_spec import iter_import_paths
from ...common.config.portfolio import Algorithm, get_entry_name
from ...common.config.settings import ResourceLimits
from ...common.config.shared_work import group_by_shared_work
from ...common.messaging.jobs import DescribeJob, EvaluateJob
from ...common.versions import get_library_versions
from ...worker.process.resources import MAX_DEFAULT_MEMORY
from ..storage.records import ProblemRecord
from .planner import LabelRequest

# Configurations of one portfolio entry share a job up to this predicted CPU time. The size limit
# keeps slots busy while the cost model has few observations.
MAX_BATCH_SECONDS = 1
MAX_BATCH_SIZE = 16


def get_required_tags(algorithms: Iterable[Algorithm]) -> tuple[str, ...]:
    """Return the tags that a worker needs to run all of `algorithms`."""
    return tuple(sorted({tag for algorithm in algorithms for tag in algorithm.requires or ()}))


def get_job_package_versions(
    settings: CampaignSettings, algorithms: Mapping[str, Algorithm], function_paths: Iterable[str]
) -> dict[str, str]:
    """Return the campaign's version of each third-party package that a job imports."""
    specs = [algorithm.spec for algorithm in algorithms.values()]
    packages = {path.partition(".")[0] for path in (*iter_import_paths(specs), *function_paths)}
    # The name of the queue covers Metaloom and scikit-learn.
    third_party = packages - get_library_versions().keys()
    return {name: version for name, version in settings.versions.items() if name in third_party}


def list_algorithm_packages(
    settings: CampaignSettings, name: str, algorithm: Algorithm
) -> set[str]:
    """Return the packages whose series may change the results of an algorithm's runs."""
    packages = get_job_package_versions(settings, {name: algorithm}, settings.protocol.metrics)
    return {"scikit-learn", *packages}


class JobBuilder:
    """Builds jobs for `problems`, which is indexed by problem id. `limits` apply to each run."""

    def __init__(
        self, settings: CampaignSettings, problems: Sequence[ProblemRecord], limits: ResourceLimits
    ) -> None:
        self._protocol, self._problems, self._limits = settings.protocol, problems, limits
        algorithms = settings.portfolio.algorithms
        self._algorithms = list(algorithms.items())
        indices = {name: index for index, name in enumerate(algorithms)}
        self._groups = [[*map(indices.__getitem__, g)] for g in group_by_shared_work(algorithms)]
        self._package_versions = [
            get_job_package_versions(settings, {name: algorithm}, settings.protocol.metrics)
            for name, algorithm in self._algorithms
        ]
        self._batch_keys = [
            (get_entry_name(name), algorithm.preprocessing, algorithm.requires, versions)
            for (name, algorithm), versions in zip(
                self._algorithms, self._package_versions, strict=True
            )
        ]
        self._describe_versions = get_job_package_versions(
            settings, {}, settings.protocol.meta_features
        )

    def build_describe_jobs(self, problem_ids: Iterable[int]) -> list[DescribeJob]:
        """Return one job per dataset, so that work on its columns is done once."""
        target_indices = defaultdict(list)
        for problem in (self._problems[problem_id] for problem_id in sorted(problem_ids)):
            target_indices[problem.dataset_hash, problem.dataset_name].append(problem.target_index)
        # The user's limits are meant for runs: tight ones must not leave problems undescribed.
        limits = ResourceLimits(
            max(self._limits.timeout_seconds, ResourceLimits().timeout_seconds),
            self._limits.memory_bytes and max(self._limits.memory_bytes, MAX_DEFAULT_MEMORY),
        )
        return [
            DescribeJob(
                dataset_hash=dataset_hash,
                dataset_name=dataset_name,
                target_indices=indices,
                protocol=self._protocol,
                limits=limits,
                package_versions=self._describe_versions,
            )
            for (dataset_hash, dataset_name), indices in target_indices.items()
        ]

    def build_evaluate_jobs(
        self, request: LabelRequest, runs: Set[tuple[int, int]]
    ) -> list[EvaluateJob]:
        """Return the jobs for `runs`, which are pairs of an algorithm index and a fold.

        Jobs and their runs are ordered by fold, so that a worker's cache of prepared folds is hit.
        """
        problem, folds = self._problems[request.problem], sorted({fold for _, fold in runs})
        jobs = []
        for job_folds in [[fold] for fold in folds] if request.split_by_fold else [folds]:
            needed = {algorithm for algorithm, fold in runs if fold in job_folds}
            for batch in self._batch_algorithms(needed, request.fold_seconds, len(job_folds)):
                algorithms = dict(self._algorithms[index] for index in batch)
                candidates = ((index, fold) for fold in job_folds for index in batch)
                jobs.append(
                    EvaluateJob(
                        dataset_hash=problem.dataset_hash,
                        dataset_name=problem.dataset_name,
                        target_index=problem.target_index,
                        target_name=problem.target_name,
                        algorithms=algorithms,
                        runs=[
                            (self._algorithms[index][0], fold)
                            for index, fold in candidates
                            if (index, fold) in runs
                        ],
                        protocol=self._protocol,
                        limits=self._limits,
                        required_tags=get_required_tags(algorithms.values()),
                        package_versions=self._package_versions[batch[0]],
                    )
                )
        return jobs

    def _batch_algorithms(
        self, needed: Set[int], fold_seconds: Sequence[float] | None, fold_count: int
    ) -> list[list[int]]:
        """Join the groups that share a fit into batches, while they are short and of one kind."""
        batches: list[list[int]] = []
        batch_seconds = 0.0
        for group in self._groups:
            if not (members := [index for index in group if index in needed]):
                continue
            seconds = math.inf
            if fold_seconds is not None:
                seconds = fold_count * sum(fold_seconds[index] for index in members)
            if (
                batches
                and self._batch_keys[members[0]] == self._batch_keys[batches[-1][0]]
                and batch_seconds + seconds <= MAX_BATCH_SECONDS
                and len(batches[-1]) < MAX_BATCH_SIZE
            ):
                batches[-1] += members
                batch_seconds += seconds
            else:
                batches.append(members)
                batch_seconds = seconds
        return batches
