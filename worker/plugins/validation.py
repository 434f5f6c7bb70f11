"""Validate a portfolio, custom metrics and custom meta-features before any job is sent.

Importing this module must not import scikit-learn, which takes about a second.
"""

import logging
from typing import Any

from msgspec.structs import replace

from ...common.config.estimator_spec import iter_import_paths
from ...common.config.portfolio import BUILTIN_PORTFOLIOS, Portfolio, load_portfolio
from ...common.config.settings import EvaluationProtocol, Task
from ...common.errors import InputError
from ..fast_paths.compatibility import validate_estimator_parameters
from .estimator_factory import build_estimator
from .imports import import_function, import_metric
from .keyword_parameters import validate_keyword_parameters

logger = logging.getLogger(__name__)

_TASK_BY_ESTIMATOR_TYPE: dict[str | None, Task] = {
    "classifier": "classification",
    "regressor": "regression",
}


def get_required_packages(
    portfolio: Portfolio,
    protocol: EvaluationProtocol = EvaluationProtocol(),  # noqa: B008
) -> set[str]:
    """Return the packages that `portfolio` and `protocol` name, other than the default ones.

    Local processes are allowed to import them, because they run as the user who named them.
    """
    specs = [algorithm.spec for algorithm in portfolio.algorithms.values()]
    paths = [*iter_import_paths(specs), *protocol.metrics, *protocol.meta_features]
    return {path.partition(".")[0] for path in paths} - {"sklearn", "metaloom", "numpy"}


def validate_portfolio(portfolio: Portfolio) -> Portfolio:
    """Build and check every estimator, and return `portfolio` with the task that they declare.

    Raise `InputError` if an estimator cannot be built, has an invalid parameter, or is for a
    different task than the portfolio.
    """
    if portfolio.name in BUILTIN_PORTFOLIOS and portfolio == load_portfolio(portfolio.name):
        return portfolio  # covered by the tests, and building would import scikit-learn
    task = portfolio.task
    allowed_packages = get_required_packages(portfolio)
    for name, algorithm in portfolio.algorithms.items():
        try:
            estimator = build_estimator(algorithm, 0, allowed_packages)
            for component in (estimator, *estimator.get_params().values()):
                validate_estimator_parameters(component)
                validate_keyword_parameters(component)
            estimator_task = _get_estimator_task(estimator)
            if task and estimator_task and estimator_task != task:
                raise ValueError(
                    f"{algorithm.estimator} is for {estimator_task}, "
                    f"but the portfolio is for {task}"
                )
            task = task or estimator_task
        except ValueError as error:
            raise InputError(f"algorithm {name!r}: {error}") from None
    logger.debug(
        "validated portfolio %r: %d algorithms, task %s, additional packages %s",
        portfolio.name,
        len(portfolio.algorithms),
        task,
        sorted(allowed_packages),
    )
    return replace(portfolio, task=task)


def validate_plugins(portfolio: Portfolio, protocol: EvaluationProtocol) -> None:
    """Raise `InputError` if a custom metric or meta-feature of `protocol` cannot be imported."""
    allowed_packages = get_required_packages(portfolio, protocol)
    for path in protocol.metrics:
        import_metric(path, allowed_packages)
    for path in protocol.meta_features:
        import_function(path, allowed_packages)


def _get_estimator_task(estimator: Any) -> Task | None:
    get_tags = getattr(estimator, "__sklearn_tags__", None)
    return _TASK_BY_ESTIMATOR_TYPE.get(get_tags().estimator_type) if get_tags else None
