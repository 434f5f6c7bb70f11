"""Parse durations and byte sizes."""

import math
import re

from .errors import InputError


def parse_duration(value: str | float) -> float:
    """Convert a duration such as 90, "90s", "30m", "1.5h" or "2d" to seconds.

    Raises `InputError` unless `value` is a positive, finite duration.
    """
    factors = {"": 1, "ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
    return _parse_quantity(value, factors, "a positive duration such as 90s, 30m or 2h")


def parse_size(value: str | float) -> int:
    """Convert a size such as 1024, "500M", "4G" or "4GiB" to bytes. Units are powers of 1024.

    Raises `InputError` unless `value` is a positive, finite size.
    """
    factors: dict[str, float] = {"": 1, "b": 1}
    for power, prefix in enumerate("kmgt", start=1):
        factors |= {prefix + suffix: 1024**power for suffix in ("", "b", "ib")}
    return math.ceil(_parse_quantity(value, factors, "a positive size such as 500M or 4G"))


def _parse_quantity(value: str | float, unit_factors: dict[str, float], expected: str) -> float:
    match = re.fullmatch(r"(\d*\.?\d+(?:e[+-]?\d+)?) *([a-z]*)", str(value).strip().lower())
    quantity = float(match[1]) * unit_factors.get(match[2], 0) if match else 0
    if not 0 < quantity < math.inf:
        raise InputError(f"expected {expected}; got {value!r}")
    return quantity
