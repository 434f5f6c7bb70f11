"""An ask-and-tell labeling session that selects the best algorithm for one table."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ...common.config.campaign_settings import CampaignSettings
from ...common.data.frame_metadata import build_frame
from ...common.errors import InputError
from ...common.validation import validate_minimum
from .answer_log import AnswerLog
from .fitted_models import ModelFitter, WeightedEnsemble
from .label_store import LabelStore
from .labeling_table import LabelingTable
from .model_ranker import ModelRanker
from .ranking import Standings
from .row_selection import RowSelector, ScoredSnapshot
from .session_files import FilePath, SessionFiles
from .sheets import describe_open_sheets


class Session:
    """A labeling session: `ask` for rows, `tell` their classes, and read the `standings`.

    Create one with `metaloom.api.select`, and close it or use it as a context manager. Methods
    identify a row by its zero-based position in the table; files number rows from one. Any number
    of sessions may share an answers database, and each sees the answers of all.

    Parameters
    ----------
    table : LabelingTable
        The data to label.
    store : LabelStore
        Persistent storage for the answers.
    answers : AnswerLog
        The labels in the data and in `store`.
    ranker : ModelRanker
        Ranks the models and prioritizes the rows.
    row_selector : RowSelector
        Selects among the rows that are available.
    settings : CampaignSettings or None
        The portfolio and protocol for retraining; None for pretrained models.
    data_path : Path or None
        The data file, which is protected from being overwritten; None for a DataFrame.

    Attributes
    ----------
    target : str
        Name of the target column.
    classes : list of str
        The known class names: those in the data, then new ones in the order of the answers.
    algorithms : list of str
        Names of the portfolio's algorithms, or of the prediction columns.
    labels : dict of int to str
        Class name of each labeled row, from the data and from the answers.
    notes : list of str
        Decisions made while reading the data.
    answers_db : Path
        The SQLite file that stores the answers.
    resources : contextlib.ExitStack
        The executor and the training thread, which `close` releases.
    """

    def __init__(
        self,
        table: LabelingTable,
        store: LabelStore,
        answers: AnswerLog,
        ranker: ModelRanker,
        row_selector: RowSelector,
        settings: CampaignSettings | None,
        data_path: Path | None,
    ) -> None:
        self._table, self._store, self._answers = table, store, answers
        self._ranker, self._row_selector, self._settings = ranker, row_selector, settings
        self._files = SessionFiles(table, store, answers, data_path)
        self._was_told_strings = False
        self.target, self.notes, self.answers_db = table.target.name, table.notes, store.path
        self.algorithms = ranker.model_names
        self.resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel background training and stop the executor. The answers are already saved."""
        with self.resources:
            self._store.set_lease(None)

    @property
    def labels(self) -> dict[int, str]:
        """The class name of each labeled row, from the data and from the answers, by position."""
        return self._answers.read_state().labels

    @property
    def classes(self) -> list[str]:
        """The known class names: those in the data, then new ones in the order of the answers."""
        return self._answers.read_state().classes

    def ask(self, count: int = 1, *, wait: bool = True) -> pd.DataFrame:
        """Select the unlabeled rows that are most useful to label next, and unlike each other.

        Rows on a sheet that is out are omitted. This method reserves none.

        Parameters
        ----------
        count : int, default 1
            Maximum number of rows.
        wait : bool, default True
            Whether to wait until the algorithms are retrained on all labels. If False, the latest
            models are used while retraining continues in the background.

        Returns
        -------
        DataFrame
            The rows without the target, indexed by position, most useful first. They are random
            while no model is trained. Empty if every row is labeled, skipped or reserved.

        Raises
        ------
        InputError
            If `count` is less than 1.
        """
        validate_minimum(1, count=count)
        state = self._answers.read_state()
        scored_snapshot = self._ranker.score_rows(state, wait=wait)
        return self._table.to_display_frame(
            self._row_selector.select_rows(state, scored_snapshot, count)
        )

    def lease_row(self) -> pd.DataFrame:
        """Select one row for a person to label now, without waiting for retraining.

        Other sessions' `lease_row` and `write_questions` avoid it until this session leases another
        row or closes, or for ten minutes.

        Returns
        -------
        DataFrame
            At most one row, in the format of `ask`.

        Raises
        ------
        InputError
            If the answers database cannot be written.
        """
        scored_snapshot = self._ranker.score_rows(self._answers.read_state(), wait=False)
        with self._store.lock():
            rows = self._select_unleased_rows(scored_snapshot, 1)
            self._store.set_lease(rows[0] if rows else None)
        return self._table.to_display_frame(rows)

    def show(self, row: int) -> pd.DataFrame:
        """Return one row in the format of `ask`.

        Parameters
        ----------
        row : int
            Position of the row.

        Returns
        -------
        DataFrame
            The row without the target, indexed by position.

        Raises
        ------
        InputError
            If `row` is out of range.
        """
        self._answers.validate_row(row)
        return self._table.to_display_frame([row])

    def tell(self, rows: int | Mapping[int, object] | pd.Series, label: object = None) -> None:
        """Record the class of one or more rows. All are saved on return, or none on an error.

        A label is matched to `classes` case-insensitively; any other label adds a class. If two
        answers for a row disagree, the later counts, and `standings` lists both.

        Parameters
        ----------
        rows : int, mapping or Series
            The position of one row, or labels keyed by position.
        label : object, optional
            The class of the row, if `rows` is a single position.

        Raises
        ------
        InputError
            If a label is missing or blank, a position is out of range, a row has a different
            label in the data, or the answers database cannot be written.
        """
        values_by_row: Any = rows if isinstance(rows, Mapping | pd.Series) else {rows: label}
        self._answers.add_values(values_by_row)
        self._was_told_strings |= any(isinstance(value, str) for _, value in values_by_row.items())

    def skip(self, row: int) -> None:
        """Leave a row unlabeled, and exclude it from later calls to `ask`.

        Parameters
        ----------
        row : int
            Position of the row.

        Raises
        ------
        InputError
            If `row` is out of range or already labeled, or the answers database cannot be written.
        """
        if row in self.labels:
            raise InputError(f"data row {row + 1} has a label, so it cannot be skipped")
        self._answers.validate_row(row)
        self._answers.add_answers({int(row): None})

    def undo(self) -> int | None:
        """Delete the most recent answer or skip of this session, or of this user's earlier ones.

        Returns
        -------
        int or None
            Position of its row, or None if there is nothing to undo.

        Raises
        ------
        InputError
            If the answers database cannot be written.
        """
        return self._store.delete_last_answer()

    def standings(self, *, wait: bool = True) -> Standings:
        """Rank the algorithms by estimated score, and report whether labeling can stop.

        Parameters
        ----------
        wait : bool, default True
            Whether to wait until the algorithms are retrained on all labels. If False, the latest
            models are used while retraining continues in the background.

        Returns
        -------
        Standings
            The ranking, which is empty while no model is trained.
        """
        state = self._answers.read_state()
        sheets = describe_open_sheets(self._store.read_sheets(), state)
        return self._ranker.create_standings(state, sheets, wait=wait)

    def write_questions(self, path: FilePath, count: int) -> int:
        """Write the next rows to label to a CSV file, with an empty target column.

        The sheet reserves its rows until `read_answers` reads it, or `release_questions` is called.

        Parameters
        ----------
        path : str or path-like
            The file to create.
        count : int
            Maximum number of rows.

        Returns
        -------
        int
            Number of rows written.

        Raises
        ------
        InputError
            If `path` exists or is reserved for a campaign or the answers database, or if `count`
            is less than 1.
        """
        validate_minimum(1, count=count)
        self.validate_output_paths(questions=path)
        scored_snapshot = self._ranker.score_rows(self._answers.read_state(), wait=True)
        return self._files.write_sheet(
            Path(path), lambda: self._select_unleased_rows(scored_snapshot, count)
        )

    def release_questions(self, path: FilePath | None = None) -> int:
        """Make the rows of a sheet that will not come back available again.

        Parameters
        ----------
        path : str or path-like, optional
            The path or the name of a file from `write_questions`. It need not exist. By default,
            every sheet is released.

        Returns
        -------
        int
            Number of rows that were reserved.

        Raises
        ------
        InputError
            If no sheet that is out has this path or name.
        """
        return self._files.release_sheets(None if path is None else Path(path))

    def read_answers(self, path: FilePath, new_classes: tuple[str, ...] = ()) -> int:
        """Record the labels in a file from `write_questions`: all of them, or none on an error.

        Parameters
        ----------
        path : str or path-like
            A CSV file or workbook. It may be reordered or partly filled in: its blank rows become
            available again.
        new_classes : tuple of str, default ()
            Class names to accept even if they resemble a typo of a known class.

        Returns
        -------
        int
            Number of labels that were added or changed.

        Raises
        ------
        InputError
            If the file cannot be read, lacks the row or target column, or has an invalid row
            number, a probable typo, or a label that conflicts with another or with the data.
        """
        return self._files.read_sheet(Path(path), new_classes)

    def export(self, path: FilePath, *, predict: bool = False) -> None:
        """Write the labeled rows to a CSV file.

        Parameters
        ----------
        path : str or path-like
            The file to write. An existing file is replaced only if it is an earlier export whose
            labels are all stored in the data or the answers database.
        predict : bool, default False
            Whether to write every row, with the predictions of `winner` and `ensemble` in the
            columns `TARGET_by_winner` and `TARGET_by_ensemble`.

        Raises
        ------
        InputError
            If `path` is an input of this session, a campaign's file or another file that may not
            be replaced, or if `predict` is set and there is no trained algorithm to fit.
        """
        self.validate_output_paths(exports=[path])
        models = {"winner": self.winner(), "ensemble": self.ensemble()} if predict else {}
        predictions = {name: model.predict(self.attributes()) for name, model in models.items()}
        self._files.write_export(Path(path), predictions)

    def validate_output_paths(
        self,
        *,
        questions: FilePath | None = None,
        exports: Iterable[FilePath] = (),
        answers: Iterable[FilePath] = (),
    ) -> None:
        """Check the paths of several outputs before any is written. No file is changed.

        Parameters
        ----------
        questions : str or path-like, optional
            The path that will be passed to `write_questions`.
        exports : iterable of str or path-like, default ()
            The paths that will be passed to `export`.
        answers : iterable of str or path-like, default ()
            The paths that will be passed to `read_answers`, which no output may replace.

        Raises
        ------
        InputError
            If `write_questions` or `export` would refuse its path, or two outputs are one file.
        """
        self._files.validate_output_paths(questions=questions, exports=exports, answers=answers)

    def attributes(self) -> pd.DataFrame:
        """Return the attributes of all rows, as input for `winner` and `ensemble`.

        Returns
        -------
        DataFrame
            One row per table row, without the target and the excluded columns.
        """
        return build_frame(self._table.input_columns)

    def winner(self) -> Any:
        """Fit the algorithm with the highest estimated score on all labels.

        Returns
        -------
        sklearn.pipeline.Pipeline
            A fitted pipeline for raw DataFrames or `attributes`. Its `predict` applies the
            metric's decision rule, and gives integers or booleans if the classes are such.

        Raises
        ------
        InputError
            If the session compares pretrained models, or no algorithm is trained.
        """
        return self._create_fitter().fit_winner()

    def ensemble(self) -> WeightedEnsemble:
        """Fit an ensemble of the algorithms on all labels, weighted by their held-out errors.

        Returns
        -------
        WeightedEnsemble
            A fitted model with `predict` and `predict_proba`, like those of `winner`. It omits
            algorithms with a weight of 0.001 or less.

        Raises
        ------
        InputError
            If the session compares pretrained models, or no algorithm is trained.
        """
        return self._create_fitter().fit_ensemble()

    def _select_unleased_rows(
        self, scored_snapshot: ScoredSnapshot | None, count: int
    ) -> list[int]:
        """Select rows by the latest answers. Leased rows are used only if no other is left."""
        select_rows = partial(
            self._row_selector.select_rows, self._answers.read_state(), scored_snapshot, count
        )
        return select_rows(self._store.read_leased_rows()) or select_rows()

    def _create_fitter(self) -> ModelFitter:
        if self._settings is None:
            raise InputError(
                "a session with --predictions has no algorithms to fit; "
                "use the pretrained model that the standings name as the leader"
            )
        state = self._answers.read_state()
        if (snapshot := self._ranker.get_snapshot(state, wait=True)) is None:
            raise InputError(
                "no algorithm is trained yet; training requires labels of at least two classes"
            )
        has_data_labels = bool(self._table.target.levels)
        keep_strings = self._table.has_string_target if has_data_labels else self._was_told_strings
        return ModelFitter(self._table, self._settings, state, snapshot, keep_strings=keep_strings)
