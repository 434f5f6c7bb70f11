"""Write rows to a CSV file for labeling, and read the labels back from CSV or a workbook."""

import difflib
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ...common.errors import InputError
from ...common.files import write_atomically
from ...common.formats.cells import BLANK_VALUES
from ...common.formats.csv_writer import write_csv
from ...common.formats.readers import read_text_grid
from .class_names import MIN_TYPO_SIMILARITY, match_class_name, normalize_name
from .labeling_table import LabelingTable

# An integer as a spreadsheet may format it: with thousands separators or zero decimals.
_INTEGER_PATTERN = re.compile(r"(\d+|\d{1,3}(?:[., '\xa0\u202f]\d{3})+)(?:[.,]00?)?")
_SCIENTIFIC_PATTERN = re.compile(r"\d(\.\d+)?[eE]\+?0?\d")


class LabelFile(NamedTuple):
    """The content of a file of answers."""

    labels: dict[int, str]  # by row index
    listed_rows: set[int]  # with or without a label


def write_label_file(path: Path, table: LabelingTable, frame: pd.DataFrame) -> None:
    """Write `frame`, whose index holds row indices of `table`, with one-based row numbers."""
    frame = frame.copy()
    frame.insert(0, _get_row_column_name(table), frame.index + 1)
    with write_atomically(path) as temporary_path:
        # Excel needs the byte order mark to detect UTF-8.
        write_csv(frame, temporary_path, "utf-8-sig")


def read_label_file(path: Path, table: LabelingTable, classes: Collection[str]) -> LabelFile:
    """Return the rows of `path` and its non-blank labels, spelled as in `classes`.

    Only the row number and target columns are read, and the order of the rows is irrelevant.
    Raise `InputError` for a missing column, an invalid row number, conflicting labels or a typo.
    """
    try:
        grid = read_text_grid(path)
        header = [normalize_name(name) for name in grid.names]
        columns = []
        for required_name in (_get_row_column_name(table), table.target.name):
            key = normalize_name(required_name)
            if header.count(key) != 1:
                raise InputError(
                    f"the header must have one column {required_name!r}; got {header.count(key)}"
                )
            columns.append(grid.columns[header.index(key)].to_pylist())
        labels = _parse_labels(list(zip(*columns, strict=True)), len(table), list(classes))
        row_numbers = filter(None, map(_parse_integer, columns[0]))
        return LabelFile(labels, {row_number - 1 for row_number in row_numbers})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def get_prediction_column_name(table: LabelingTable, model_name: str) -> str:
    """Return the name of the exported column with the predictions of "winner" or "ensemble"."""
    return f"{table.target.name}_by_{model_name}"


def is_redundant_export(
    path: Path, table: LabelingTable, known_labels: Mapping[int, Collection[str]]
) -> bool:
    """Return whether `path` is an export of `table` whose labels are all in `known_labels`.

    A file with other columns is not one. Nor is a file of questions, which has rows with neither
    a label nor a prediction. `known_labels` holds class names by row index.
    """
    row_name, target_name = _get_row_column_name(table), table.target.name
    attribute_names = {column.name for column in table.display_columns}
    prediction_names = {get_prediction_column_name(table, name) for name in ("winner", "ensemble")}
    try:
        names = [name.removeprefix("'") for name in _read_cells(path, max_rows=1).iloc[0]]
        other_names = set(names) - {row_name, target_name} - prediction_names
        if not other_names or not other_names <= attribute_names:
            return False
        column_indices = [names.index(row_name), names.index(target_name)]
        cells = _read_cells(path)
        return all(
            match_class_name(label, known_labels.get(int(row_number) - 1, ()), as_number=True)
            if label
            else prediction_names <= set(names)
            for row_number, label in cells[column_indices].iloc[1:].itertuples(index=False)
        )
    except ValueError:  # not UTF-8 or CSV, a missing column, or an invalid row number
        return False


def _read_cells(path: Path, max_rows: int | None = None) -> pd.DataFrame:
    """Return the text cells of a file in the format of `write_label_file`, including the header."""
    return pd.read_csv(
        path, header=None, nrows=max_rows, dtype=str, na_filter=False, compression=None
    )


def _get_row_column_name(table: LabelingTable) -> str:
    column_names = {column.name.casefold() for column in (*table.display_columns, table.target)}
    return "metaloom_row" if "row" in column_names else "row"


def _parse_labels(
    records: list[tuple[str, str]], row_count: int, classes: list[str]
) -> dict[int, str]:
    """Parse (row number, label) `records`, appending each new class to `classes`."""
    labels: dict[int, str] = {}
    known_classes = {name.casefold(): name for name in classes}
    for row_text, label_text in records:
        if label_text in BLANK_VALUES:
            continue
        row_number = _parse_integer(row_text)
        if row_number is None or not 1 <= row_number <= row_count:
            raise InputError(
                f"the row number of label {label_text!r} must be from 1 to {row_count:,}; "
                f"got {row_text!r}"
            )
        label = match_class_name(label_text, classes, as_number=True)
        if label is None:
            if similar_keys := difflib.get_close_matches(
                label_text.casefold(), known_classes, 1, MIN_TYPO_SIMILARITY
            ):
                raise InputError(
                    f"row {row_text} has the label {label_text!r}, which may be a typo for "
                    f"{known_classes[similar_keys[0]]!r}; "
                    f"correct it, or pass --new-class {label_text!r}"
                )
            label = label_text
            classes.append(label)
        first_label = labels.setdefault(row_number - 1, label)
        if first_label != label:
            raise InputError(
                f"row {row_text} has conflicting labels: {first_label!r} and {label!r}"
            )
    return labels


def _parse_integer(text: str) -> int | None:
    """Parse a non-negative integer in any spreadsheet format; return None if `text` is not one."""
    if match := _INTEGER_PATTERN.fullmatch(text):
        return int(re.sub(r"\D", "", match[1]))
    if _SCIENTIFIC_PATTERN.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    return None
