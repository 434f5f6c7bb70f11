"""Parse localized numbers: decimal commas, thousands separators and negative forms."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ..data.raw_table import DecimalMark
from .quantities import split_units


def _build_number_pattern(mark: str, group_separator: str) -> str:
    groups = rf"[1-9][0-9]{{0,2}}(?:[{group_separator} '’\xa0{chr(0x202F)}][0-9]{{3}})+"
    indian_groups = rf"[1-9][0-9]?(?:[{group_separator}][0-9]{{2}})+[{group_separator}][0-9]{{3}}"
    integer = f"{groups}|{indian_groups}|[0-9]+" if mark == "." else f"{groups}|[0-9]+"
    return rf"^[+-]?(?:(?:{integer})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


_NUMBER_PATTERNS: dict[DecimalMark, str] = {
    "point": _build_number_pattern(".", ","),
    "comma": _build_number_pattern(",", "."),
}


def parse_numbers(cells: pa.Array, decimal_mark: DecimalMark) -> pa.Array:
    """Parse `cells` to floats, whatever their units, with null for a cell that is no number."""
    return parse_bare_numbers(split_units(cells).numbers, decimal_mark)


def parse_bare_numbers(cells: pa.Array, decimal_mark: DecimalMark) -> pa.Array:
    """Parse `cells`, which have no units, to floats. A cell that is no number gives null."""
    is_number = pc.match_substring_regex(cells, _NUMBER_PATTERNS[decimal_mark])
    mark = "." if decimal_mark == "point" else ","
    digits = pc.replace_substring_regex(pc.if_else(is_number, cells, None), f"[^0-9eE+{mark}-]", "")
    return pc.cast(pc.replace_substring(digits, mark, "."), pa.float64())


def detect_decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """Return the decimal mark under which more `cells` are numbers, or None for a tie.

    `1,5` is evidence for the comma. `1,500` and `15` are numbers under both marks.
    """
    sample = pa.array([cell for cell in cells if "." in cell or "," in cell], pa.string())
    point_failure_count = parse_numbers(sample, "point").null_count
    comma_failure_count = parse_numbers(sample, "comma").null_count
    if point_failure_count == comma_failure_count:
        return None
    return "point" if point_failure_count < comma_failure_count else "comma"
