"""Parse times of day and durations to days."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..types import FloatArray

SECONDS_PER_DAY = 86400
_DECIMAL = r"\d+(?:\.\d+)?"
# `10:43`, `1:43:05 PM`, `26:10:00` and `2 days, 3:00:00`.
_CLOCK = (
    r"(?i)^(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<first>\d+):"
    r"(?:(?P<middle>[0-5]\d):)?(?P<last>[0-5]\d(?:\.\d+)?)(?: ?(?P<half>[ap])\.?m\.?)?$"
)
# `1h 30min`, `2 hours 5 minutes` and ISO 8601's `P1DT2H`.
_PARTS = (
    rf"(?i)^(?P<sign>-?)P?(?:(?P<days>{_DECIMAL}) ?d(?:ays?)?,? ?)?T?"
    rf"(?:(?P<hours>{_DECIMAL}) ?h(?:(?:ou)?rs?)?,? ?)?"
    rf"(?:(?P<minutes>{_DECIMAL}) ?m(?:in(?:ute)?s?)?,? ?)?"
    rf"(?:(?P<seconds>{_DECIMAL}) ?s(?:ec(?:ond)?s?)?)?$"
)
# Rewrite `10:43:00Z`, `10:43 h`, `10h43`, `4 PM` and `10:43:00,5` to the form of `_CLOCK`.
_REPLACEMENTS = (
    (r"(?i)(:\d\d(?:[.,]\d+)?) ?(?:Z|UTC|GMT|[+-]\d\d:\d\d|h|hrs|uhr)$", r"\1"),
    (r"^([01]?\d|2[0-3])h([0-5]\d)$", r"\1:\2"),
    (r"(?i)^(0?[1-9]|1[0-2]) ?([ap]\.?m\.?)$", r"\1:00 \2"),
    (r"(:\d\d),(\d+)$", r"\1.\2"),
)
# One part alone, as in `3D` or `P1S`, may be a code, so some value must be unmistakable.
_UNMISTAKABLE = r":\d\d|^-?P(\d+D)?T\d|(?i:\d ?(d|h|m)[a-z]*,? ?\d+ ?[hms]|\d ?pm$)|^\d\d?h\d\d$"


def parse_durations(
    values: pa.Array, *, is_expected: bool = False, has_minutes_first: bool = False
) -> tuple[FloatArray, bool]:
    """Parse `values` to days, with NaN for a value that is neither a time nor a duration.

    Also return whether `12:30` means minutes and seconds. It does if `has_minutes_first`, or if it
    stands among longer times, as in `59:30` and `1:02:10`. With `is_expected`, `3d` is a duration,
    and longer times do not change the meaning that `12:30` had in training.
    """
    if not is_expected and not pc.any(pc.match_substring_regex(values, _UNMISTAKABLE)).as_py():
        return np.full(len(values), np.nan), has_minutes_first
    for pattern, replacement in _REPLACEMENTS:
        values = pc.replace_substring_regex(values, pattern, replacement)
    days, sign, first, middle, last, half = pc.extract_regex(values, _CLOCK).flatten()
    is_short = np.asarray(pc.equal(middle, "").fill_null(False))
    first, middle, last = map(_to_numbers, (first, middle, last))
    is_morning, is_afternoon = (
        np.asarray(pc.equal(pc.utf8_lower(half), letter).fill_null(False)) for letter in "ap"
    )
    first = np.where(is_morning | is_afternoon, first % 12 + 12 * is_afternoon, first)
    has_long_times = not is_expected and bool(np.any(~is_short & ~np.isnan(first)))
    has_minutes_first |= bool(np.any(is_short & ((last % 1 > 0) | has_long_times & (first >= 24))))
    short_seconds = (first * 60 + last) * (1 if has_minutes_first else 60)
    seconds = np.where(is_short, short_seconds, first * 3600 + middle * 60 + last)
    seconds = _to_numbers(days) * SECONDS_PER_DAY + _to_signs(sign) * seconds
    return np.where(np.isnan(seconds), _parse_parts(values), seconds) / SECONDS_PER_DAY, (
        has_minutes_first
    )


def _parse_parts(values: pa.Array) -> FloatArray:
    values = pc.if_else(pc.match_substring_regex(values, r"\d"), values, None)
    sign, *parts = pc.extract_regex(values, _PARTS).flatten()
    seconds = np.dot([SECONDS_PER_DAY, 3600, 60, 1], [_to_numbers(part) for part in parts])
    return np.asarray(_to_signs(sign) * seconds)


def _to_numbers(field: pa.Array) -> FloatArray:
    """Convert a captured field, which is empty (0) if omitted and null (NaN) without a match."""
    numbers = pc.cast(pc.if_else(pc.equal(field, ""), "0", field), pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))


def _to_signs(field: pa.Array) -> FloatArray:
    return np.asarray(np.where(pc.equal(field, "-").fill_null(False), -1.0, 1.0))
