"""Detect columns to exclude from a problem: constants and identifiers."""

import re

import numpy as np

from .table import Column

_IDENTIFIER_NAME = re.compile(
    r"(?i:^(unnamed.*|index|idx|key|row[ _.]?(names?|num(ber)?|no)?|no\.?|nr\.?|#|x|\.\.\.1)$"
    r"|(^|[\W_])id($|[\W_]))|[a-z]I[Dd]$"
)
# Consecutive years or ages are data, although they number the rows.
_TIME_NAME = re.compile(
    r"(?i)(^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(date|time|timestamp|year|month|week|day|hour|age|yr|jahr|ann[ée]e|año|anno)s?"
    r"($|[\W_](?!id))"
)


def get_exclusion_reason(column: Column) -> str | None:
    """Return why `column` carries no information, such as "empty" or "constant", or None."""
    if column.distinct_count == 0:
        return column.unreadable_reason or "empty"
    # A checkbox is saved as one level plus missing values, so such a column is informative.
    if column.distinct_count == 1 and (column.is_present.all() or column.levels is None):
        return "constant"
    return None


def get_identifier_reason(column: Column, *, is_first_column: bool) -> str | None:
    """Return why `column` appears to be an identifier, or None if it does not.

    An identifier does not generalize, and it leaks the class if the rows are sorted by class.
    `is_first_column` is whether `column` is the table's first column.
    """
    if column.is_text or column.number_format.quantity != "number":
        return None
    if column.number_format.unit and not _IDENTIFIER_NAME.search(column.name):
        return None
    row_count = int(column.is_present.sum())
    is_unique = column.distinct_count == row_count >= 5
    is_nearly_unique = is_unique or column.distinct_count >= max(20, 0.75 * row_count)
    if not is_nearly_unique:
        return None
    if column.levels is not None:
        if 2 * row_count < len(column.values):  # as in a checkbox, the blanks carry information
            return None
        return f"an identifier: {column.distinct_count} different values in {row_count} rows"
    values = column.values[column.is_present]
    if np.any(values != np.round(values)):
        return None
    span, differences = float(values.max()) - float(values.min()) + 1, np.diff(values / 2)
    is_monotonic = bool(np.all(differences > 0) or np.all(differences < 0))
    # Shuffled row numbers differ from ranks, which are data, only by being the first column.
    is_row_range = span <= 2 * row_count if is_monotonic else is_first_column and span == row_count
    if is_unique and row_count >= 10 and is_row_range and not _TIME_NAME.search(column.name):
        return "an identifier: it numbers the rows"
    # R names an unnamed column of row numbers `X`, but `x` is as often a coordinate.
    if _IDENTIFIER_NAME.search(column.name) and (is_monotonic or column.name.lower() != "x"):
        return "an identifier: named as one, with a different whole number in nearly every row"
    return None
