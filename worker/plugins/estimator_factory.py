"""Build an estimator from its JSON spec, rejecting any other object that a job could name."""

import inspect
import re
from collections.abc import Collection
from typing import Any

from ...common.config.estimator_spec import NON_ESTIMATOR_CLASSES, get_parameters
from ...common.config.portfolio import Algorithm
from ...common.errors import InputError
from .imports import import_class, import_function
lazy from ..evaluation.early_stopping import add_early_stopping

# Parameters that make scikit-learn or Metaloom open files, at any depth and in a search's grid.
_FILE_PARAMETER_PATTERN = re.compile(r"(.*__)?(memory|input|campaign)")
_ESTIMATOR_KEYS = {"parameters", "output"}


def build_estimator(algorithm: Algorithm, seed: int, allowed_packages: Collection[str]) -> Any:
    """Return the unfitted estimator that `algorithm` describes.

    Every object in it whose `random_state` is None receives `seed`. A booster that stops early gets
    validation rows. Raise `InputError` if an object cannot be built, is not an estimator, is
    outside scikit-learn, Metaloom and `allowed_packages`, or has a parameter that accesses files.
    """
    estimator = _SpecDecoder(seed, allowed_packages).decode_value(algorithm.spec)
    if not all(hasattr(estimator, method) for method in ("fit", "predict")):
        raise InputError(f"{algorithm.estimator} is not a class with fit, predict and get_params")
    return add_early_stopping(estimator, seed)


class _SpecDecoder:
    """The inverse of `estimator_spec.to_spec`."""

    def __init__(self, seed: int, allowed_packages: Collection[str]) -> None:
        self._seed = seed
        self._allowed_packages = allowed_packages

    def decode_value(self, spec: Any) -> Any:
        """Return the Python value of `spec`.

        JSON has no tuples and no integer keys, which scikit-learn requires for some parameters.
        A list inside a list therefore becomes a tuple, and a decimal key becomes an integer.
        """
        match spec:
            case {"estimator": str(path), **other_keys} if other_keys.keys() <= _ESTIMATOR_KEYS:
                instance = self._build_object(path, spec.get("parameters", {}))
                return _set_output(instance, spec["output"]) if "output" in spec else instance
            case {"function": str(path)}:
                return import_function(path, self._allowed_packages)
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case dict():
                return {_decode_key(key): self.decode_value(item) for key, item in spec.items()}
            case list():
                items = map(self.decode_value, spec)
                return [tuple(item) if isinstance(item, list) else item for item in items]
        return spec

    def _build_object(self, path: str, parameter_specs: dict[str, Any]) -> Any:
        object_class = import_class(path, self._allowed_packages)
        if not hasattr(object_class, "get_params") and not NON_ESTIMATOR_CLASSES.fullmatch(path):
            raise InputError(f"{path} is not a class with fit, predict and get_params")
        try:
            arguments = {
                str(_decode_key(name)): self.decode_value(spec)
                for name, spec in parameter_specs.items()
            }
            for name, parameter in inspect.signature(object_class).parameters.items():
                if isinstance(parameter.default, tuple) and isinstance(arguments.get(name), list):
                    arguments[name] = tuple(arguments[name])
            # The steps of a pipeline are named in a list, so only `set_params` reaches them.
            nested_arguments = {name: arguments.pop(name) for name in [*arguments] if "__" in name}
            instance = object_class(**arguments)
            if nested_arguments:
                instance.set_params(**nested_arguments)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"cannot build {path}: {error}") from None
        self._set_default_seed(instance)
        return instance

    def _set_default_seed(self, instance: Any) -> None:
        parameters = get_parameters(instance)
        if parameters.get("random_state", 0) is not None:
            return
        if hasattr(instance, "set_params"):
            instance.set_params(random_state=self._seed)
        elif parameters.get("shuffle", True):  # a splitter takes a seed only if it shuffles
            instance.random_state = self._seed


def _set_output(transformer: Any, output: Any) -> Any:
    if not hasattr(transformer, "set_output"):
        raise InputError(
            f"{type(transformer).__name__} has no set_output, but output is {output!r}"
        )
    transformer.set_output(transform=output)
    return transformer


def _decode_key(key: str) -> str | int:
    if _FILE_PARAMETER_PATTERN.fullmatch(key):
        raise InputError(f"parameter {key!r} reads or writes files, which is not allowed")
    return int(key) if key.isdecimal() else key
