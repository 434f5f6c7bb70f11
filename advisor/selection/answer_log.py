"""The labels of a table: those in the data, and the answers of everyone who shares its store."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from msgspec import Struct

from ...common.errors import InputError
from ...common.formats.cell_values import format_cell
from .class_names import match_class_name
from .label_store import LabelStore, StoredAnswer
from .labeling_table import LabelingTable


class ConflictingAnswer(Struct):
    """An answer of a `Conflict`; `Standings` documents the fields."""

    label: str
    source: str | None
    saved_at: str | None


class Conflict(Struct):
    """An entry of `Standings.conflicts`, which documents the fields."""

    row_number: int
    label: str
    answers: list[ConflictingAnswer]


class LabelState(NamedTuple):
    """The labels at one moment. Rows are indices into the table."""

    labels: dict[int, str]
    skipped_rows: list[int]
    classes: list[str]  # those in the data, then new ones in the order of the answers
    history: dict[int, list[StoredAnswer]]  # each row's answers that have a label, in order

    def find_conflicts(self) -> list[Conflict]:
        """Return the rows whose answers disagree."""
        return [
            Conflict(
                row + 1,
                self.labels[row],
                [
                    ConflictingAnswer(
                        str(label), source, format_time(saved_at) if saved_at else None
                    )
                    for _, label, source, saved_at in answers
                ],
            )
            for row, answers in self.history.items()
            if len({answer.label for answer in answers}) > 1
        ]


class AnswerLog:
    """Reads and validates the answers in `store`, which other processes may add to at any time.

    `classes` are known before any answer.
    """

    def __init__(self, table: LabelingTable, store: LabelStore, classes: list[str]) -> None:
        self._table, self._store = table, store
        self._data_labels = table.get_labels()
        self._data_classes = classes

    def read_state(self) -> LabelState:
        """Return the current labels. A row's last label counts, even if it was skipped later."""
        classes, history, skipped_rows = list(self._data_classes), defaultdict(list), []
        class_by_label: dict[str, str] = {}
        for answer in self._store.read_answers():
            if answer.label is None:
                skipped_rows.append(answer.row)
                continue
            # Two processes may have added one class in different spellings.
            if answer.label not in class_by_label:
                if (name := match_class_name(answer.label, classes)) is None:
                    classes.append(name := answer.label)
                class_by_label[answer.label] = name
            history[answer.row].append(answer._replace(label=class_by_label[answer.label]))
        labels = self._data_labels | {
            row: str(answers[-1].label)
            for row, answers in history.items()
            if row not in self._data_labels
        }
        skipped_rows = [row for row in dict.fromkeys(skipped_rows) if row not in labels]
        return LabelState(labels, skipped_rows, classes, dict(history))

    def add_values(self, values_by_row: Mapping[Any, Any]) -> None:
        """Match each of a program's values to a class, or add a class, and save them all."""
        answers, classes = {}, self.read_state().classes
        for row, value in values_by_row.items():
            self.validate_row(row)
            if pd.isna(value) or not (text := format_cell(value).strip()):
                raise InputError(
                    f"the label of row {row} must not be empty; got {value!r}; "
                    "call `skip` to leave a row unlabelled"
                )
            name = match_class_name(text, classes, as_number=not isinstance(value, str))
            if name is None:
                classes.append(name := text)
            answers[int(row)] = name
        self.add_answers(answers)

    def add_answers(self, answers: Mapping[int, str | None], path: Path | None = None) -> None:
        """Save all of `answers`, or none if one contradicts the data. `path` is their file."""
        for row, label in answers.items():
            self.validate_row(row)
            data_label = self._data_labels.get(row)
            if data_label is not None and label != data_label:
                raise InputError(
                    f"data row {row + 1} is already labelled {data_label!r} in the data; "
                    f"got {label!r}"
                )
        self._store.add_answers(answers, path)

    def validate_row(self, row: int) -> None:
        """Raise `InputError` unless `row` is an index into the table."""
        if not (isinstance(row, Integral) and 0 <= int(row) < len(self._table)):
            raise InputError(f"row position must be from 0 to {len(self._table) - 1}; got {row}")


def format_time(seconds: float) -> str:
    """Format `seconds` since 1970 in ISO 8601, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
