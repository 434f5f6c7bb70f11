"""Row fingerprints, by which an answers database detects that a queried row has changed."""

import datetime
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

from ...common.data.table import Column
from ...common.formats.cell_values import format_cell

# A cell is its text and its value as read. Format 1 stored only the value, as one string.
StoredCell = list[str] | str
Fingerprint = dict[str, StoredCell]  # by column name; the empty key holds the target's name

_MISSING_VALUE = "nan"
# What format 1 read as missing. This must not follow changes to type inference.
_FORMAT_1_MISSING_PATTERN = re.compile(
    r"|\?|#?n\.?/?a\.?|nan|<?null>?|<na>|\\n|none|nil|missing|unknown|[+-]?inf(inity)?|[-–—.]+"
    r"|#.*[!?]"
)


def create_cell_fingerprint(raw_value: object, column: Column, row: int) -> list[str]:
    """Return the normalized text of a cell, and the value that `column` has in `row`.

    The text survives changes in type inference, and the value survives reformatting of the file.
    """
    text = _normalize_text("" if raw_value is None else format_cell(raw_value))
    if column.levels and column.is_present[row]:
        return [text, _normalize_text(column.levels[column.codes[row]])]
    return [text, f"{column.values[row]:.12g}"]


def is_cell_unchanged(
    stored: StoredCell, raw_value: object, column: Column, row: int, missing: Collection[str]
) -> bool:
    """Return whether a cell matches `stored`. `missing` has the user's missing-value markers."""
    text, value = create_cell_fingerprint(raw_value, column, row)
    if not isinstance(stored, str):
        return stored[0] == text or stored[1] == value
    if stored == _MISSING_VALUE:
        is_marker = text in map(_normalize_text, missing)
        return is_marker or value == stored or bool(_FORMAT_1_MISSING_PATTERN.fullmatch(text))
    if isinstance(raw_value, datetime.timedelta):
        value = f"{raw_value / datetime.timedelta(days=1):.12g}"
    return _normalize_text(stored) in (text, value) or stored in _parse_format_1_numbers(text)


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def _parse_format_1_numbers(text: str) -> list[str]:
    """Return the numbers that format 1 may have stored for `text`, by either decimal mark."""
    signed_text = re.sub(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", text.replace("−", "-"))
    digits, numbers = re.sub(r"[$€£¥%\s'’]", "", signed_text), []
    for candidate in (digits.replace(",", ""), digits.replace(".", "").replace(",", ".")):
        with suppress(ValueError):
            numbers.append(f"{float(candidate) + 0.0:.12g}")
    # A point that is not followed by three digits cannot separate thousands.
    return numbers[:1] if re.search(r"\.(?!\d{3}(?!\d))", digits) else numbers
