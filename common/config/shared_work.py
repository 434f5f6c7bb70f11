"""Decide from their parameters which algorithms can reuse one fit on a fold.

The scheduler puts those into one job, largest first. `worker.sharing` derives the models.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec

from .portfolio import Algorithm


class SharedWork(NamedTuple):
    """A fit that serves every algorithm with the same `key` and at most this `size`."""

    key: bytes
    size: int = 1


class _Rule(NamedTuple):
    size_parameter: str = ""
    default_size: int = 100
    ignored_parameters: tuple[str, ...] = ()  # they do not affect the shared fit
    base_estimator: str = ""  # the class that is fitted, if it is another one
    base_parameters: Mapping[str, Any] = {}


def _for_both_tasks(rule: _Rule, *path_prefixes: str) -> dict[str, _Rule]:
    return {prefix + end: rule for prefix in path_prefixes for end in ("Classifier", "Regressor")}


_TREE_PATH = "sklearn.tree.DecisionTreeClassifier"
_RULES = {
    _TREE_PATH: _Rule(),
    "metaloom.worker.pruning.PrunedTreeClassifier": _Rule(
        ignored_parameters=("confidence", "complexity"),
        base_estimator=_TREE_PATH,
        base_parameters={"criterion": "entropy", "min_samples_leaf": 2},
    ),
    **_for_both_tasks(
        _Rule("n_estimators"),
        "sklearn.ensemble.RandomForest",
        "sklearn.ensemble.ExtraTrees",
        "sklearn.ensemble.GradientBoosting",
        "lightgbm.LGBM",
        "xgboost.XGB",
    ),
    **_for_both_tasks(_Rule("max_iter"), "sklearn.ensemble.HistGradientBoosting"),
    **_for_both_tasks(_Rule("n_neighbors", 5, ("weights",)), "sklearn.neighbors.KNeighbors"),
}


def find_shared_work(algorithm: Algorithm) -> SharedWork | None:
    """Return the work of `algorithm` that others may reuse, or None if it has none."""
    if (rule := _RULES.get(algorithm.estimator)) is None:
        return None
    parameters = {**rule.base_parameters, **algorithm.parameters}
    size = parameters.pop(rule.size_parameter, rule.default_size)
    if not isinstance(size, int) or size < 1:
        return None
    key = (
        rule.base_estimator or algorithm.estimator,
        {name: value for name, value in parameters.items() if name not in rule.ignored_parameters},
        algorithm.preprocessing,
        algorithm.requires or [],
    )
    return SharedWork(msgspec.json.encode(key, order="sorted"), size)


def group_by_shared_work(algorithms: Mapping[str, Algorithm]) -> list[list[str]]:
    """Return the names of the algorithms that share each fit, the largest first.

    The first run does the fit, so a timeout is attributed to the algorithm that causes it.
    """
    groups: dict[bytes | str, dict[str, int]] = {}
    for name, algorithm in algorithms.items():
        key, size = find_shared_work(algorithm) or (name, 1)
        groups.setdefault(key, {})[name] = size
    return [sorted(sizes, key=sizes.__getitem__, reverse=True) for sizes in groups.values()]
