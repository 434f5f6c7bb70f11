"""Dispatch a job to the code for its type. Importing this module loads scikit-learn."""

from collections.abc import Collection, Generator, Iterator
from functools import lru_cache
from pathlib import Path

import sklearn

from ...common.data.dataset import Dataset
from ...common.errors import InputError, format_exception
from ...common.messaging.jobs import DescribeJob, Job, PredictJob
from ...common.messaging.results import JobFinished, JobResult
from ...common.messaging.status import JobOutcome
from ..evaluation.cross_validation import evaluate_runs
from ..evaluation.prediction import fit_and_predict
from ..metafeatures.extraction import describe_problems
from ..plugins.custom_metrics import CustomMetric
from ..plugins.estimator_factory import build_estimator
from .diagnostics import format_traceback
from .package_versions import check_package_versions

_load_dataset = lru_cache(maxsize=2)(Dataset.load)


def execute_job(
    job: Job, dataset_path: Path, allowed_packages: Collection[str]
) -> Iterator[JobResult | None]:
    """Run `job`, and yield None, then each result, then a `JobFinished`.

    None marks the end of the setup, after which the parent applies the job's limits. An exception
    is not raised, but yielded as the outcome: lost if the dataset cannot be loaded, and declined
    for an `InputError`, such as an import outside `allowed_packages` or of another version.
    """
    try:
        dataset = _load_dataset(dataset_path, job.dataset_hash)
    except InputError as error:
        yield JobFinished(JobOutcome.LOST, str(error))
        return
    try:
        check_package_versions(job.package_versions, allowed_packages)
        yield from execute_steps(job, dataset, allowed_packages)
    except InputError as error:
        yield JobFinished(JobOutcome.DECLINED, str(error))
    except Exception as error:
        outcome = JobOutcome.MEMOUT if isinstance(error, MemoryError) else JobOutcome.ERROR
        yield JobFinished(outcome, format_exception(error), traceback=format_traceback(error))
    else:
        yield JobFinished(JobOutcome.DONE)


def execute_steps(
    job: Job, dataset: Dataset, allowed_packages: Collection[str], *, raise_errors: bool = False
) -> Generator[JobResult | None]:
    """Set up `job` and yield None, then yield each result. See `evaluate_runs` for exceptions."""
    if isinstance(job, DescribeJob):
        yield None
        yield from describe_problems(dataset, job.target_indices, job.protocol, allowed_packages)
    elif isinstance(job, PredictJob):
        estimator = build_estimator(job.algorithm, job.protocol.seed, allowed_packages)
        yield None
        with sklearn.config_context(skip_parameter_validation=True):
            yield fit_and_predict(job, dataset, estimator)
    else:
        estimators = {
            name: build_estimator(algorithm, job.protocol.seed, allowed_packages)
            for name, algorithm in job.algorithms.items()
        }
        metrics = [CustomMetric(path, allowed_packages) for path in job.protocol.metrics]
        yield None
        # Forests validate their parameters for every tree. The scheduler has validated them.
        with sklearn.config_context(skip_parameter_validation=True):
            yield from evaluate_runs(job, dataset, estimators, metrics, raise_errors=raise_errors)
