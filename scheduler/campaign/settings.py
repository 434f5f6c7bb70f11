"""Create a campaign's settings, and reconcile them with a later request or another campaign."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from ...common.config.campaign_settings import CampaignSettings
from ...common.config.portfolio import Portfolio, load_portfolio
from ...common.config.settings import DecisionRule, EvaluationProtocol, Task
from ...common.errors import InputError
from ...common.metrics import DEFAULT_METRIC_BY_TASK
from ...common.validation import parse_settings
from ...common.versions import get_library_versions, get_package_versions, get_version_series
from ...worker.plugins.validation import get_required_packages
from ..metadata.learning_config import resolve_decision_rule, resolve_metric


class RequestedSettings(NamedTuple):
    """What the user specified. None, also as a value in `protocol`, means not specified."""

    portfolio: Portfolio | None
    metric: str | None
    protocol: Mapping[str, Any]
    task: Task | None
    decision_rule: DecisionRule | None = None

    def list_metric_paths(self) -> list[str]:
        """Return the import paths of the custom metrics, including that of `metric`."""
        return _list_metric_paths(self.metric, self.protocol)


def _list_metric_paths(metric: str | None, protocol: Mapping[str, Any]) -> list[str]:
    return [*(protocol.get("metrics") or ()), *([metric] if metric and "." in metric else [])]


def create_settings(
    portfolio: Portfolio | None,
    metric: str | None,
    protocol: Mapping[str, Any],
    task: Task | None = None,
    decision_rule: DecisionRule = "predict",
) -> CampaignSettings:
    """Return the settings of a new campaign, with defaults for whatever is None.

    A `metric` that is an import path is added to the protocol's metrics. Raises InputError if a
    value is invalid, or if the portfolio is for another task.
    """
    portfolio = portfolio or load_portfolio("regression" if task == "regression" else "default")
    if task and portfolio.task and task != portfolio.task:
        raise InputError(f"portfolio {portfolio.name!r} is for {portfolio.task}, not {task}")
    task = task or portfolio.task or "classification"
    metric = metric or portfolio.metric or DEFAULT_METRIC_BY_TASK[task]
    settings = CampaignSettings(
        id=uuid.uuid4().hex,
        task=task,
        portfolio=portfolio,
        protocol=parse_settings(EvaluationProtocol, **{**protocol, "metrics": ()}),
        metric=metric,
        versions={},
    ).add_metrics(_list_metric_paths(metric, protocol))
    versions = get_installed_versions(settings)
    return replace(_apply_ranking(settings, metric, decision_rule), versions=versions)


def _apply_ranking(
    settings: CampaignSettings, metric: str | None, decision_rule: DecisionRule | None
) -> CampaignSettings:
    decision_rule = resolve_decision_rule(settings, decision_rule)
    if settings.task == "regression":  # it has no classes to choose
        decision_rule = "predict"
    return replace(settings, metric=resolve_metric(settings, metric), decision_rule=decision_rule)


def get_installed_versions(settings: CampaignSettings) -> dict[str, str]:
    """Return the installed versions of the libraries, and of the packages that `settings` name."""
    packages = get_required_packages(settings.portfolio, settings.protocol)
    return get_library_versions() | get_package_versions(packages)


def resume_settings(
    directory: Path, stored: CampaignSettings, requested: RequestedSettings
) -> CampaignSettings:
    """Apply a request to stored settings. It may add algorithms or metrics, or change the ranking.

    The result has the installed versions if their series differ; see `check_upgrade`. Raises
    InputError for any other change, because old and new results would not be comparable.
    """
    parse_settings(EvaluationProtocol, **requested.protocol)
    if conflict := _find_conflict(stored, requested):
        difference, remedy = conflict
        raise InputError(
            f"{directory} was created with {difference}, so new results would not be comparable; "
            f"{remedy}, or choose another --campaign"
        )
    if requested.portfolio:
        algorithms = stored.portfolio.algorithms | requested.portfolio.algorithms
        stored = replace(stored, portfolio=replace(requested.portfolio, algorithms=algorithms))
    stored = stored.add_metrics(requested.list_metric_paths())
    stored = _apply_ranking(stored, requested.metric, requested.decision_rule)
    installed_versions = get_installed_versions(stored)
    # A version that is still compatible stays as it was first recorded.
    versions = installed_versions | stored.versions
    if find_version_changes(stored, replace(stored, versions=installed_versions)):
        versions |= installed_versions
    return replace(stored, versions=versions)


def find_version_changes(
    old: CampaignSettings, new: CampaignSettings
) -> dict[str, tuple[str, str]]:
    """Return the old and new series of each scoring package whose series differs."""
    packages = {"scikit-learn", *get_required_packages(old.portfolio, old.protocol)}
    series = {
        name: (get_version_series(old.versions[name]), get_version_series(new.versions[name]))
        for name in sorted(packages & old.versions.keys() & new.versions.keys())
    }
    return {name: pair for name, pair in series.items() if pair[0] != pair[1]}


def _find_conflict(
    stored: CampaignSettings, requested: RequestedSettings
) -> tuple[str, str] | None:
    """Return the first difference that would change results, and its remedy."""
    if requested.task and requested.task != stored.task:
        return f"task {stored.task}, not {requested.task}", "omit --task and --portfolio"
    for name, value in requested.protocol.items():
        stored_value = getattr(stored.protocol, name)
        # A later request may add metrics, and may name a subset of the meta-features.
        if value is None or name == "metrics":
            continue
        if name == "meta_features" and set(value) <= set(stored_value):
            continue
        if value != stored_value:
            flag = "meta-feature" if name == "meta_features" else name.replace("_", "-")
            return f"{name} {stored_value}, not {value}", f"omit --{flag}"
    if portfolio := requested.portfolio:
        for name in stored.portfolio.algorithms:
            if name not in portfolio.algorithms:
                return f"algorithm {name!r}, which the portfolio lacks", "add it to the portfolio"
        if changed_name := _find_changed_algorithm(stored.portfolio, portfolio):
            remedy = "restore it, and add the new one under a new name"
            return f"a different definition of algorithm {changed_name!r}", remedy
    return None


def merge_settings(
    destination: CampaignSettings, source: CampaignSettings, source_name: str
) -> CampaignSettings:
    """Return `destination` with the algorithms and metrics of `source` added.

    Raises InputError unless both have the same task, protocol and package series.
    """
    expected, actual = _get_fixed_values(destination), _get_fixed_values(source)
    for name, expected_value in expected.items():
        if actual[name] != expected_value:
            raise InputError(
                f"{source_name} cannot be merged: its {name} is {actual[name]}, "
                f"not {expected_value}"
            )
    for name, (expected_series, series) in find_version_changes(destination, source).items():
        raise InputError(
            f"{source_name} cannot be merged: its {name} is {series}, not {expected_series}; "
            "continue the older campaign with `metaloom collect --on-upgrade` first"
        )
    if changed_name := _find_changed_algorithm(destination.portfolio, source.portfolio):
        raise InputError(
            f"{source_name} cannot be merged: it defines algorithm {changed_name!r} differently"
        )
    algorithms = destination.portfolio.algorithms | source.portfolio.algorithms
    portfolio = replace(destination.portfolio, algorithms=algorithms)
    versions = destination.versions | {
        name: text for name, text in source.versions.items() if name not in destination.versions
    }
    merged = replace(destination, portfolio=portfolio, versions=versions)
    return merged.add_metrics(source.protocol.metrics)


def _get_fixed_values(settings: CampaignSettings) -> dict[str, object]:
    return {"task": settings.task, **asdict(replace(settings.protocol, metrics=()))}


def _find_changed_algorithm(old: Portfolio, new: Portfolio) -> str | None:
    for name, algorithm in old.algorithms.items():
        # The tags and the family do not affect the results.
        labels = {"requires": algorithm.requires, "family": algorithm.family}
        if replace(new.algorithms.get(name, algorithm), **labels) != algorithm:
            return name
    return None
