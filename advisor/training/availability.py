"""Find out whether an algorithm can be fitted here, before any time is spent on it."""

import inspect
from collections.abc import Sequence
from typing import Any

from sklearn.pipeline import Pipeline

from ...common.config.campaign_settings import CampaignSettings
from ...common.errors import InputError
from ...common.messaging.results import WorkerInfo
from ...common.versions import get_version_series
from ...scheduler.engine.job_builder import get_job_package_versions
from ...worker.plugins.estimator_factory import build_estimator
from ...worker.plugins.validation import get_required_packages


def find_unavailability(settings: CampaignSettings, name: str) -> str | None:
    """Return why this process cannot build the algorithm, such as a missing package, or None."""
    try:
        _build_estimator(settings, name)
    except InputError as error:
        return str(error)
    return None


def is_runnable(
    settings: CampaignSettings, name: str, workers: Sequence[WorkerInfo], needs_weights: bool
) -> bool:
    """Return False if it cannot take sample weights, or if `workers` all lack its requirements."""
    algorithm = settings.portfolio.algorithms[name]
    versions = get_job_package_versions(settings, {name: algorithm}, ())

    def is_suitable(worker: WorkerInfo) -> bool:
        return set(algorithm.requires or ()) <= set(worker.tags) and all(
            get_version_series(worker.versions.get(package, "")) == get_version_series(version)
            for package, version in versions.items()
        )

    if workers and not any(map(is_suitable, workers)):
        return False
    if not needs_weights or find_unavailability(settings, name):
        return True
    estimator = _build_estimator(settings, name)
    while isinstance(estimator, Pipeline):
        estimator = estimator[-1]
    parameters = inspect.signature(estimator.fit).parameters.values()
    return any(item.name == "sample_weight" or item.kind == item.VAR_KEYWORD for item in parameters)


def _build_estimator(settings: CampaignSettings, name: str) -> Any:
    packages = get_required_packages(settings.portfolio)
    return build_estimator(settings.portfolio.algorithms[name], settings.protocol.seed, packages)
