"""Sample parameter values from ranges, choices or SciPy distributions."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from .estimator_spec import to_spec

# Rounding makes a sample independent of the platform's last bit, and readable.
SIGNIFICANT_DIGITS = 6
# A space is exhausted after this many consecutive samples that repeat an earlier one.
_MAX_CONSECUTIVE_REPEATS = 1000
_RANGE_KINDS = ("uniform", "log_uniform", "integer", "log_integer")

QuantileFunction = Callable[[float], Any]


def iter_samples(space: Mapping[str, Any], seed_text: str) -> Iterator[dict[str, Any]]:
    """Yield distinct samples of `space`, as JSON values by parameter name, until it is exhausted.

    A value depends only on `seed_text`, its parameter's name and its draw's index, so the sequence
    is the same with every version of NumPy. Raise `ValueError` if a range is invalid.
    """
    functions = {name: _parse_range(name, value) for name, value in space.items()}
    seen_samples: set[str] = set()
    draw_index = repeat_count = 0
    while repeat_count < _MAX_CONSECUTIVE_REPEATS:
        sample = {
            name: to_spec(function(_draw_fraction(seed_text, name, draw_index)))
            for name, function in functions.items()
        }
        draw_index += 1
        if (key := json.dumps(sample)) in seen_samples:
            repeat_count += 1
        else:
            seen_samples.add(key)
            repeat_count = 0
            yield sample


def _draw_fraction(*keys: object) -> float:
    """Return a pseudo-random number strictly between 0 and 1 that `keys` determine."""
    digest = hashlib.sha256(json.dumps(keys).encode()).digest()
    return (int.from_bytes(digest[:6]) + 0.5) / 2**48


def _parse_range(name: str, value: Any) -> QuantileFunction:
    if quantile_function := getattr(value, "ppf", None) or getattr(value, "icdf", None):
        to_number = int if hasattr(getattr(value, "dist", None), "pmf") else _round_number
        return lambda fraction: to_number(quantile_function(fraction))
    if isinstance(value, list | tuple | range | np.ndarray):
        value = {"choice": list(value)}
    match list(value.items()) if isinstance(value, Mapping) else None:
        case [("choice", [_, *_] as choices)]:
            return lambda fraction: choices[int(fraction * len(choices))]
        case [(kind, [int() | float() as low, int() | float() as high])] if kind in _RANGE_KINDS:
            return _create_range_function(name, kind, low, high)
    raise ValueError(
        f"space.{name} must be a SciPy distribution, {{ choice = [...] }}, or "
        f"{{ KIND = [low, high] }} where KIND is one of {', '.join(_RANGE_KINDS)}; got {value!r}"
    )


def _create_range_function(name: str, kind: str, low: float, high: float) -> QuantileFunction:
    is_logarithmic, is_integer = kind.startswith("log"), kind.endswith("integer")
    minimum = 0 if is_logarithmic else -math.inf
    if not minimum < low <= high < math.inf or (is_integer and (low % 1 or high % 1)):
        requirement = f"{'integers' if is_integer else 'numbers'} with {minimum} < low <= high"
        raise ValueError(f"space.{name}: {kind} requires {requirement}; got [{low}, {high}]")
    end = high + 1 if is_integer else high

    def compute_quantile(fraction: float) -> float:
        value = low * (end / low) ** fraction if is_logarithmic else low + (end - low) * fraction
        if is_integer:
            return int(min(math.floor(value), high))
        return float(min(max(_round_number(value), low), high))

    return compute_quantile


def _round_number(value: float) -> float:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}")
