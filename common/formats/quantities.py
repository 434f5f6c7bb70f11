"""Separate numbers from their units and currencies, and convert between units."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

_MAGNITUDES = {"": 1.0, "k": 1e3, "million": 1e6, "bn": 1e9}
# The units of one dimension, each with its size. Names are lowercase and singular.
_DIMENSIONS: list[dict[str, float]] = [
    {"μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
    {"μm": 1e-3, "mm": 1, "cm": 10, "m": 1e3, "km": 1e6, "in": 25.4, "ft": 304.8, "mi": 1609344},
    {"μl": 1e-3, "ml": 1, "cl": 10, "dl": 100, "l": 1e3},
    {"byte": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
    | {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "week": 604800}
    | {"month": 2629800, "yr": 31557600, "year": 31557600},
    _MAGNITUDES,
]
# After a currency sign, `m` is not a length.
_MONEY_MAGNITUDES = _MAGNITUDES | {"m": 1e6, "b": 1e9, "billion": 1e9}
# The prefixes of these units are case-sensitive, as in `mW` and `MW`.
_PREFIXED_UNIT = re.compile("([μmkMG]?)(W|Wh|V|A|Ah|Pa|J|cal|Ω|N)")
_PREFIX_SIZES = {"μ": 1e-6, "m": 1e-3, "": 1.0, "k": 1e3, "M": 1e6, "G": 1e9}
_CURRENCY_SIGNS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}
_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CNY|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN"
    r"|ZAR|RUB|TRY|KRW|SGD|HKD|AED|THB|IDR|MYR|PHP|VND|ILS|SAR|EGP|NGN|KES|PKR|BDT|UAH|RON|BGN"
    r"|ARS|CLP|COP|PEN|TWD|RMB|Rs\.?|Rp|kr\.?"
)
# Only these may touch the number. Others need a space, because `12A` is usually a code.
_ATTACHED_UNIT = "|".join(
    [_CURRENCY, "[%‰]|°[CF]?|K|M|kW|km/h|mph|m2|(?i:[kmgt]b|[kmg]?hz|kgs?|lbs)"]
    + [name for units in _DIMENSIONS for name in units if name]
)
_NUMBER = r"[+-]?[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?[.,]?(?:[eE][+-]?[0-9]+)?"
# Any character beyond ASCII counts as a letter: `\pL` takes milliseconds to compile, per column.
_LETTER = r"A-Za-z\x{80}-\x{10ffff}"
_SPACED_UNIT = rf"[{_LETTER}$%][{_LETTER}/.23]{{0,11}}"
# Such as `mmHg`, `sq ft`, `/hr` and `l/100km`.
_ANY_UNIT = rf"""[{_LETTER}$%/"'](?:[ .]?[{_LETTER}/]|/100){{0,11}}[.23]?"""


class SplitCells(NamedTuple):
    """Each cell's number, as text, and its unit. Both are null if the cell has another form."""

    numbers: pa.Array
    units: pa.Array


def split_units(cells: pa.Array, *, allow_any_unit: bool = False) -> SplitCells:
    """Split cells such as `64.3 kg` and `-$5`. A bare number has the empty unit.

    With `allow_any_unit`, an unknown unit may touch the number, or have several words.
    """
    cells = pc.cast(cells, pa.string())
    # Compiling `pattern` is slow, so skip it if each cell is a bare number or has no digit.
    is_bare = pc.match_substring_regex(cells, rf"^{_NUMBER}$")
    if not pc.any(pc.and_not(pc.match_substring_regex(cells, "[0-9]"), is_bare)).as_py():
        return SplitCells(pc.if_else(is_bare, cells, None), pc.if_else(is_bare, "", None))
    # Normalize the spaces, and the negative forms `−4`, `(4)` and `4-`.
    cells = pc.replace_substring(cells, "−", "-")
    cells = pc.replace_substring_regex(cells, r"[ \xa0\x{202f}]+", " ")
    cells = pc.replace_substring_regex(cells, r"^\((.*[0-9].*)\)$|^(.*[0-9])-$", r"-\1\2")
    other_unit = f"|{_ANY_UNIT}" if allow_any_unit else ""
    pattern = (
        rf"^(?P<sign>-?)(?:(?P<prefix>{_CURRENCY}) ?)?(?P<number>{_NUMBER})"
        rf"(?:(?P<attached>{_ATTACHED_UNIT}{other_unit})| (?P<spaced>{_SPACED_UNIT}{other_unit}))?$"
    )
    sign, prefix, number, attached, spaced = pc.extract_regex(cells, pattern).flatten()
    return SplitCells(
        pc.binary_join_element_wise(sign, number, ""),
        pc.binary_join_element_wise(prefix, attached, spaced, ""),
    )


def get_conversion_factor(unit: str, target_unit: str) -> float | None:
    """Return the size of `unit` in `target_unit`, or None if they measure different things.

    A bare number is taken to be in the other unit.
    """
    match, target_match = map(_PREFIXED_UNIT.fullmatch, (unit, target_unit))
    if match and target_match and match[2] == target_match[2]:
        return _PREFIX_SIZES[match[1]] / _PREFIX_SIZES[target_match[1]]
    dimensions = _DIMENSIONS
    if unit[:1] == target_unit[:1] in _CURRENCY_SIGNS.values():  # `$900K` and `$1.2M`
        unit, target_unit, dimensions = unit[1:], target_unit[1:], [_MONEY_MAGNITUDES]
    name, target_name = _normalize_unit(unit), _normalize_unit(target_unit)
    for sizes in dimensions:
        if name in sizes and target_name in sizes:
            return sizes[name] / sizes[target_name]
    return 1.0 if name == target_name or "" in (name, target_name) else None


def _normalize_unit(unit: str) -> str:
    name = "million" if unit == "M" else unit.lower().removesuffix(".")
    return _CURRENCY_SIGNS.get(name) or (name.removesuffix("s") if len(name) > 2 else name)
