"""The files that a session reads and writes: sheets of questions, answers and exports."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ...scheduler.storage.output_guard import OutputType, validate_output_files
from .answer_log import AnswerLog
from .label_files import (
    get_prediction_column_name,
    is_redundant_export,
    read_label_file,
    write_label_file,
)
from .label_store import LabelStore
from .labeling_table import LabelingTable
from .sheets import find_returned_sheets, find_sheets_by_path, get_reserved_rows

_QUESTIONS_OUTPUT = OutputType(lambda _: False, "may contain answers")

FilePath = str | os.PathLike[str]


class SessionFiles:
    """Exchanges rows and labels as files, and never overwrites `data_path` or another input."""

    def __init__(
        self, table: LabelingTable, store: LabelStore, answers: AnswerLog, data_path: Path | None
    ) -> None:
        self._table, self._store, self._answers = table, store, answers
        self._input_paths = {store.path: "this session's answers database"}
        if data_path:
            self._input_paths[data_path.resolve()] = "this session's data file"

    def write_sheet(self, path: Path, select_rows: Callable[[], list[int]]) -> int:
        """Write and reserve the result of `select_rows`, which runs under the write lock."""
        with self._store.lock():
            self.validate_output_paths(questions=path)
            rows = select_rows()
            self._store.add_sheet(path, rows)
            frame = self._table.to_display_frame(rows).assign(**{self._table.target.name: ""})
            write_label_file(path, self._table, frame)
        return len(rows)

    def read_sheet(self, path: Path, new_classes: Iterable[str]) -> int:
        """Save the labels in `path` that are new, end its reservation, and return their number."""
        classes = [*self._answers.read_state().classes, *new_classes]
        file_labels, listed_rows = read_label_file(path, self._table, classes)
        with self._store.lock():
            labels = self._answers.read_state().labels
            new_labels = {row: name for row, name in file_labels.items() if labels.get(row) != name}
            self._answers.add_answers(new_labels, path)
            sheets = self._store.read_sheets()
            self._store.close_sheets(find_returned_sheets(sheets, path, listed_rows))
        self._input_paths |= _describe_answer_files([path])
        return len(new_labels)

    def release_sheets(self, path: Path | None) -> int:
        """End the reservation of the sheet `path`, or of all; return the number of freed rows."""
        sheets, state = self._store.read_sheets(), self._answers.read_state()
        if path is not None:
            sheets = find_sheets_by_path(sheets, path)
        self._store.close_sheets(sheets)
        return sum(len(get_reserved_rows(sheet, state)) for sheet in sheets)

    def write_export(self, path: Path, predictions: Mapping[str, Any]) -> None:
        """Write the labeled rows or, with `predictions` by model name, every row."""
        labels = self._answers.read_state().labels
        rows = list(range(len(self._table))) if predictions else sorted(labels)
        frame = self._table.to_display_frame(rows)
        frame[self._table.target.name] = pd.Series(labels, dtype=object)
        for name, values in predictions.items():
            frame[get_prediction_column_name(self._table, name)] = values
        write_label_file(path, self._table, frame)

    def validate_output_paths(
        self,
        *,
        questions: FilePath | None = None,
        exports: Iterable[FilePath] = (),
        answers: Iterable[FilePath] = (),
    ) -> None:
        """Implement `Session.validate_output_paths`."""
        export_type = OutputType(
            self._is_redundant_export, "contains data other than this session's labels"
        )
        outputs = [] if questions is None else [(Path(questions), _QUESTIONS_OUTPUT)]
        outputs += [(Path(path), export_type) for path in exports]
        protected_paths = _describe_answer_files(answers) | self._input_paths
        for path, output_type in outputs:
            validate_output_files([path], output_type, protected_paths)
            protected_paths[path] = "the path of another output of this command"

    def _is_redundant_export(self, path: Path) -> bool:
        state = self._answers.read_state()
        known_labels = {
            row: [label, *(str(answer.label) for answer in state.history.get(row, ()))]
            for row, label in state.labels.items()
        }
        return is_redundant_export(path, self._table, known_labels)


def _describe_answer_files(paths: Iterable[FilePath]) -> dict[Path, str]:
    return {Path(path).resolve(): "a file of answers that this session reads" for path in paths}
