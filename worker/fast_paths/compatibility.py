"""Isolate the project from changes to scikit-learn's private API.

Every fast path is called through `call_with_fallback`. Importing this module does not import
scikit-learn, because the scheduler imports it at start-up.
"""

import logging
from collections.abc import Callable
from typing import Any

lazy import sklearn

from ...common.errors import format_exception

logger = logging.getLogger(__name__)

TESTED_SKLEARN_SERIES = "1.10"


class SelfCheckError(Exception):
    """A fast path does not reproduce the result of the installed scikit-learn."""


# What a fast path raises if a private name was removed, or changed its signature or behavior.
COMPATIBILITY_ERRORS = (
    SelfCheckError,
    ImportError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)

_reported_fast_paths: set[str] = set()


def call_with_fallback[T](
    name: str, fast_path: Callable[[], T | None], fallback: Callable[[], T]
) -> T:
    """Return the result of `fast_path`, or that of `fallback` if the fast path cannot be used.

    Invalid data raises the same exception types as an incompatible scikit-learn, so an exception
    counts as an incompatibility only if `fallback` then succeeds. It is logged as a warning, once
    per process and `name`.

    Parameters
    ----------
    name : str
        The name of the fast path in the warning.
    fast_path : callable
        Returns the result, or None if it does not apply to this input, which is not logged.
    fallback : callable
        Computes the same result with scikit-learn's public API. Its exceptions propagate.
    """
    try:
        result = fast_path()
    except COMPATIBILITY_ERRORS as error:
        cause = format_exception(error)
    else:
        return fallback() if result is None else result
    result = fallback()
    _report_incompatibility(name, cause)
    return result


def validate_estimator_parameters(estimator: Any) -> None:
    """Raise `ValueError` if a parameter violates the constraints that its class declares.

    scikit-learn has no public way to check them without fitting. Do nothing for a class, or for
    an object that declares no constraints.
    """
    if hasattr(estimator, "_parameter_constraints") and not isinstance(estimator, type):
        estimator._validate_params()


def _report_incompatibility(name: str, cause: str) -> None:
    if name in _reported_fast_paths:
        return
    _reported_fast_paths.add(name)
    logger.warning(
        "fast path %r is incompatible with scikit-learn %s (%s); falling back to scikit-learn's "
        "slower implementation. The fast paths are tested with scikit-learn %s",
        name,
        sklearn.__version__,
        cause,
        TESTED_SKLEARN_SERIES,
    )
