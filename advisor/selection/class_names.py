"""Match text that a person or a spreadsheet wrote to the name of a class."""

import re
from collections.abc import Collection

# An unknown label with at least this `difflib` similarity to a class is rejected as a typo.
MIN_TYPO_SIMILARITY = 0.75
_DECIMAL_PATTERN = re.compile(r"[+-]?\d+([.,]\d+)?")


def match_class_name(text: str, classes: Collection[str], *, as_number: bool = False) -> str | None:
    """Return the class that `text` names, or None. An exact match precedes a case-insensitive one.

    With `as_number`, equal numbers match too, because a spreadsheet rewrites 01 as 1 or 1,0.
    """
    if text in classes:
        return text
    normalizers = (normalize_name, _normalize_number) if as_number else (normalize_name,)
    for normalize in normalizers:
        if matches := [name for name in classes if normalize(name) == normalize(text)]:
            return matches[0]
    return None


def normalize_name(text: str) -> str:
    """Fold case and whitespace, and strip a formula-escaping apostrophe and a final period."""
    return " ".join(text.removeprefix("'").casefold().split()).removesuffix(".")


def _normalize_number(text: str) -> object:
    """Return `text` as a float if it is a number with a decimal point or comma, else unchanged."""
    return float(text.replace(",", ".")) if _DECIMAL_PATTERN.fullmatch(text) else text
