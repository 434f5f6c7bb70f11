"""Sheets of questions: which are out, which one a file of answers is, and which to release."""

from collections.abc import Collection
from pathlib import Path

from msgspec import Struct

from ...common.errors import InputError
from ...common.text import escape_surrogates
from .answer_log import LabelState, format_time
from .label_store import StoredSheet

# A renamed file is a sheet that has come back if it lists this fraction of the sheet's rows.
MIN_RETURNED_FRACTION = 0.5


class OpenSheet(Struct):
    """An entry of `Standings.sheets`, which documents the fields."""

    path: str
    reserved_row_count: int
    written_at: str


def get_reserved_rows(sheet: StoredSheet, state: LabelState) -> list[int]:
    """Return the rows that `sheet` still reserves."""
    return [row for row in sheet.rows if row not in state.labels] if sheet.is_out else []


def describe_open_sheets(sheets: list[StoredSheet], state: LabelState) -> list[OpenSheet]:
    """Describe those of `sheets` that reserve rows."""
    return [
        OpenSheet(str(sheet.path), len(rows), format_time(sheet.written_at))
        for sheet in sheets
        if (rows := get_reserved_rows(sheet, state))
    ]


def find_returned_sheets(
    sheets: list[StoredSheet], path: Path, listed_rows: set[int]
) -> list[StoredSheet]:
    """Return the sheets that the file `path`, with `listed_rows`, consists of.

    Sheets that came back earlier take part, so that reading one again does not release a later
    sheet that has its blank rows.
    """
    stem = Path(escape_surrogates(path)).stem

    def get_match_rank(sheet: StoredSheet) -> tuple[int, bool, bool]:
        return len(listed_rows.intersection(sheet.rows)), sheet.path.stem == stem, sheet.is_out

    returned_sheets, remaining_rows = [], set(listed_rows)
    for sheet in sorted(sheets, key=get_match_rank, reverse=True):
        shared_count = len(remaining_rows.intersection(sheet.rows))
        min_count = 1 if sheet.path.stem == stem else MIN_RETURNED_FRACTION * len(sheet.rows)
        if shared_count >= min_count:
            returned_sheets.append(sheet)
            remaining_rows.difference_update(sheet.rows)
    return returned_sheets


def find_sheets_by_path(sheets: Collection[StoredSheet], path: Path) -> list[StoredSheet]:
    """Return the sheets that are out and were written to `path`, or else to a file of its name.

    Raise `InputError` if there is none, or if the name alone is ambiguous.
    """
    open_sheets = [sheet for sheet in sheets if sheet.is_out]
    resolved_path = Path(escape_surrogates(path.resolve()))
    matches = [sheet for sheet in open_sheets if sheet.path == resolved_path] or [
        sheet for sheet in open_sheets if sheet.path.name == resolved_path.name
    ]
    if len({sheet.path for sheet in matches}) != 1:
        paths = ", ".join(str(sheet.path) for sheet in open_sheets) or "none"
        raise InputError(f"{path} must name one sheet that is out; those are: {paths}")
    return matches
