"""Convert Python objects to specs, which are JSON values.

An estimator becomes `{"estimator": path, "parameters": {...}}`, and a function becomes
`{"function": path}`. A transformer's `set_output` adds the key "output".
`worker/plugins/estimator_factory.py` converts specs back to objects.
"""

import inspect
import math
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..errors import InputError

# Pipelines and searches commonly contain these classes, although they are not estimators.
NON_ESTIMATOR_CLASSES = re.compile(
    r"sklearn\.(compose\.make_column_selector|model_selection\.(Stratified)?(KFold|ShuffleSplit))"
)
_GENERIC_DTYPE_NAMES: dict[type, str] = {np.number: "number", object: "object"}


def to_spec(value: Any) -> Any:
    """Convert `value` to a JSON value, recursively.

    An estimator's spec lists only its non-default parameters. Raise `InputError` if `value`
    contains an object that a worker could not import or rebuild.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}  # JSON would encode it as null
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | range):
        return [to_spec(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): to_spec(item) for key, item in value.items()}
    if isinstance(value, type):
        return _GENERIC_DTYPE_NAMES.get(value) or _get_dtype_name(value)
    if isinstance(value, np.ufunc) and hasattr(np, name := value.__name__):
        return {"function": f"numpy.{name}"}
    if inspect.isfunction(value):
        return {"function": get_import_path(value)}
    return _to_estimator_spec(value)


def get_parameters(instance: Any) -> dict[str, Any]:
    """Return the constructor arguments of an estimator, splitter or column selector."""
    if hasattr(instance, "get_params"):
        return dict(instance.get_params(deep=False))
    return {name: getattr(instance, name) for name in inspect.signature(type(instance)).parameters}


def get_import_path(definition: Any) -> str:
    """Return the shortest import path of a class or function, which avoids private modules.

    Raise `InputError` if another process could not import `definition`.
    """
    components, name = definition.__module__.split("."), definition.__qualname__
    for length in range(1, len(components) + 1):
        module = ".".join(components[:length])
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is definition:
            return f"{module}.{name}"
    raise InputError(
        f"workers cannot import {name}, because it is a lambda or is defined in a notebook, a "
        "script or a function; move it to the top level of a module, and import it from there"
    )


def iter_import_paths(spec: Any) -> Iterator[str]:
    """Yield the import path of every estimator and function in `spec`, at any depth."""
    if isinstance(spec, dict):
        for key in ("estimator", "function"):
            if isinstance(spec.get(key), str):
                yield spec[key]
        spec = list(spec.values())
    if isinstance(spec, list):
        for item in spec:
            yield from iter_import_paths(item)


def _to_estimator_spec(instance: Any) -> dict[str, Any]:
    path = get_import_path(type(instance))
    if not hasattr(instance, "get_params") and not NON_ESTIMATOR_CLASSES.fullmatch(path):
        raise InputError(f"workers cannot rebuild a {path}; use plain values and estimators")
    signature = inspect.signature(type(instance))
    defaults = {name: parameter.default for name, parameter in signature.parameters.items()}
    changed_parameters = {
        name: to_spec(value)
        for name, value in get_parameters(instance).items()
        if name not in defaults or repr(value) != repr(defaults[name])
    }
    spec = {"estimator": path, "parameters": changed_parameters}
    # `set_output` is not a parameter, and has no public getter. `clone` copies the same attribute.
    if output := getattr(instance, "_sklearn_output_config", {}).get("transform"):
        spec["output"] = output
    return spec


def _get_dtype_name(scalar_type: type) -> str:
    """Return the NumPy name of `scalar_type`. Raise `InputError` for any other class."""
    if np.dtype(scalar_type) == object:
        class_name = scalar_type.__name__
        raise InputError(f"{class_name} is a class; pass an instance, {class_name}()")
    return np.dtype(scalar_type).name
