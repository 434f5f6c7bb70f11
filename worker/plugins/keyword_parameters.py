"""Find misspelt parameters of estimators whose constructor accepts any keyword."""

import difflib
import inspect
import re
import warnings
from collections.abc import Collection
from contextlib import suppress
from typing import Any

lazy from lightgbm.basic import _ConfigAliases

_MIN_SIMILARITY = 0.85


def validate_keyword_parameters(estimator: Any) -> None:
    """Raise `ValueError` if `estimator` took a keyword that its library does not know.

    LightGBM and XGBoost are asked. For another class, only a near miss of a declared name counts.
    """
    if not hasattr(estimator, "get_params") or isinstance(estimator, type):
        return
    classes: tuple[Any, ...] = type(estimator).__mro__
    declared_names = {
        name for base in classes for name in inspect.signature(base.__init__).parameters
    }
    extra_names = sorted(estimator.get_params(deep=False).keys() - declared_names)
    if not extra_names:
        return
    packages = {base.__module__.partition(".")[0] for base in classes}
    if "lightgbm" in packages:
        # LightGBM has no public list, and its own warning is silent under `verbose=-1`.
        aliases = _ConfigAliases._get_all_param_aliases()
        declared_names = declared_names.union(*aliases.values())
        unknown_names = [name for name in extra_names if name not in declared_names]
    elif "xgboost" in packages:
        unknown_names = _find_unused_xgboost_parameters(estimator)
    else:
        unknown_names = [name for name in extra_names if _find_similar_name(name, declared_names)]
    for name in unknown_names:
        if name in extra_names:
            similar_name = _find_similar_name(name, declared_names)
            suggestion = f"; did you mean {similar_name!r}?" if similar_name else ""
            raise ValueError(f"{type(estimator).__name__} has no parameter {name!r}{suggestion}")


def _find_similar_name(name: str, names: Collection[str]) -> str | None:
    return next(iter(difflib.get_close_matches(name, sorted(names), 1, _MIN_SIMILARITY)), None)


def _find_unused_xgboost_parameters(estimator: Any) -> list[str]:
    """Fit one tree on four rows, and return the parameters that XGBoost's warning names."""
    overrides = {"n_estimators": 1, "early_stopping_rounds": None, "device": "cpu", "verbosity": 1}
    probe = type(estimator)(**estimator.get_params(deep=False) | overrides)
    # The other parameters may not suit these rows. The warning precedes any such error.
    with warnings.catch_warnings(record=True, action="always") as caught, suppress(ValueError):
        probe.fit([[0], [1], [2], [3]], [0, 1, 0, 1])
    lists = re.findall(r"Parameters: \{(.*?)\}", " ".join(str(item.message) for item in caught))
    return re.findall(r'"(\w+)"', " ".join(lists))
