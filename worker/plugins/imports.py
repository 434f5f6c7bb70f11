"""Import the classes and functions that a job names, from allowed packages only."""

import importlib
import inspect
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ...common.errors import InputError

_DEFAULT_CLASS_PACKAGES = ("sklearn", "metaloom")
# Other scikit-learn modules have functions that download data or write files.
_DEFAULT_FUNCTION_PACKAGES = ("sklearn.metrics", "sklearn.feature_selection")


def import_class(path: str, allowed_packages: Collection[str]) -> Any:
    """Import the class at `path` from scikit-learn, Metaloom or `allowed_packages`.

    Raise `InputError` if `path` is not allowed, cannot be imported or is not a class.
    """
    imported = _import_object(path, [*_DEFAULT_CLASS_PACKAGES, *allowed_packages])
    if not isinstance(imported, type):
        raise InputError(f"{path} is not a class with fit, predict and get_params")
    return imported


def import_function(path: str, allowed_packages: Collection[str]) -> Callable[..., Any]:
    """Import the function at `path`.

    NumPy's ufuncs, `sklearn.metrics` and `sklearn.feature_selection` are allowed in addition to
    `allowed_packages`. Raise `InputError` if `path` is not allowed, cannot be imported or is not
    a function.
    """
    if isinstance(ufunc := vars(np).get(path.removeprefix("numpy.")), np.ufunc):
        return ufunc
    imported = _import_object(path, [*_DEFAULT_FUNCTION_PACKAGES, *allowed_packages])
    if not inspect.isfunction(imported):
        raise InputError(f"{path} is not a function")
    return imported


def import_metric(path: str, allowed_packages: Collection[str]) -> Callable[..., Any]:
    """Import a function as `import_function` does, or a scorer from `make_scorer`."""
    if not path.startswith("numpy."):
        imported = _import_object(path, [*_DEFAULT_FUNCTION_PACKAGES, *allowed_packages])
        if callable(imported) and type(imported).__module__.startswith("sklearn.metrics."):
            return imported
    return import_function(path, allowed_packages)


def _import_object(path: str, allowed_packages: list[str]) -> object:
    module_name, _, name = path.rpartition(".")
    _check_module_allowed(module_name, path, allowed_packages)
    try:
        imported = getattr(importlib.import_module(module_name), name)
    except Exception as error:
        package = module_name.partition(".")[0]
        if isinstance(error, ModuleNotFoundError) and error.name == package:
            raise InputError(
                f"package {package} is not installed, so {path} cannot be imported"
            ) from None
        raise InputError(f"cannot import {path}: {error}") from None
    # An allowed module may have imported the object from a package that is not allowed.
    defining_module_name = getattr(imported, "__module__", None) or module_name
    _check_module_allowed(defining_module_name, path, allowed_packages)
    return imported


def _check_module_allowed(module_name: str, path: str, allowed_packages: list[str]) -> None:
    if not module_name:
        raise InputError(f"{path!r} is not an import path, such as sklearn.svm.SVC")
    components = module_name.split(".")
    prefixes = {".".join(components[: i + 1]) for i in range(len(components))}
    if "__main__" in components or prefixes.isdisjoint(allowed_packages):
        raise InputError(
            f"{path} is not in an allowed package; start the worker with --allow {components[0]}"
        )
