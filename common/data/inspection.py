"""`Inspection`: the record of how a table was converted to a dataset."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from ..config.settings import Task
from .table import Column

SplitKind = Literal["random", "group", "time", "predefined"]

# A remark on a wide table names at most this many columns for each cause.
MAX_LISTED_COLUMNS = 10


class ColumnSummary(Struct, omit_defaults=True):
    """How one column was read.

    Attributes
    ----------
    name : str
        The column's name, made unique within the table.
    kind : {"numeric", "nominal", "text", "ignored"}
        The column's type, or "ignored" if it is excluded from the dataset.
    missing : int
        The number of missing values.
    distinct : int
        The number of distinct non-missing values.
    reason : str or None
        Why the column is ignored.
    note : str or None
        How its cells were interpreted, for example as dates.
    warnings : list of str
        The spellings that were merged, and the values that were read as missing.
    """

    name: str
    kind: Literal["numeric", "nominal", "text", "ignored"]
    missing: int
    distinct: int
    reason: str | None = None
    note: str | None = None
    warnings: list[str] = []


class Inspection(Struct):
    """How a table was read.

    Attributes
    ----------
    rows : int
        The number of rows that have a target value.
    target : str
        The name of the target column.
    target_reason : str
        Why that column is the target.
    task : {"classification", "regression"}
        The task that was requested, or else inferred from the target.
    classes : dict of str to int
        The number of rows in each class. Empty in regression.
    columns : list of ColumnSummary
        Every column of the table, in the file's order.
    datasetoids : list of str
        The attributes that become the target of a datasetoid.
    no_datasetoid : dict of str to str
        For each other attribute of the target's type, why it does not.
    rows_without_target : int
        The number of rows dropped because their target value is missing.
    classes_set_aside : list of str
        The classes excluded from evaluation because they have one row.
    notes : list of str
        Other decisions, such as skipped title lines, the choice of a sheet or the split.
    split : {"random", "group", "time", "predefined"}
        How rows are divided into folds. "group" keeps subjects and copies of a row in one fold.
    subject : str or None
        The group column, or else the column that was found to identify a subject.
    """

    rows: int
    target: str
    target_reason: str
    task: Task
    classes: dict[str, int]
    columns: list[ColumnSummary]
    datasetoids: list[str]
    no_datasetoid: dict[str, str]
    rows_without_target: int
    classes_set_aside: list[str]
    notes: list[str]
    split: SplitKind = "random"
    subject: str | None = None

    def list_remarks(self) -> list[str]:
        """List the decisions that a user may not expect.

        Returns
        -------
        list of str
            `notes`, the columns' `warnings` (the target's first), and the ignored columns that the
            `ignore` option does not name. Long lists are shortened; `columns` has them all.
        """
        target_first = sorted(self.columns, key=lambda column: column.name != self.target)
        return self.notes + _describe_summaries(target_first)


def summarize_columns(columns: Sequence[Column], reasons: Mapping[int, str]) -> list[ColumnSummary]:
    """Summarize `columns`. `reasons` maps the index of each excluded one to the reason."""
    return [
        ColumnSummary(
            name=column.name,
            kind="ignored" if i in reasons else column.kind,
            missing=int((~column.is_present).sum()),
            distinct=column.distinct_count,
            reason=reasons.get(i),
            note=column.note,
            warnings=list(column.warnings),
        )
        for i, column in enumerate(columns)
    ]


def describe_columns(columns: Sequence[Column], reasons: Mapping[int, str]) -> list[str]:
    """Describe each exclusion in `reasons`, and what was merged in the other `columns`."""
    return _describe_summaries(summarize_columns(columns, reasons))


def _describe_summaries(columns: Sequence[ColumnSummary]) -> list[str]:
    warnings = [
        f"{column.name!r}: {'; '.join(column.warnings)}"
        for column in columns
        if column.warnings and column.kind != "ignored"
    ]
    exclusions = [
        f"{column.name!r} is left out, as {column.reason}"
        for column in columns
        if column.reason not in (None, "constant", "empty", "ignored as asked")
    ]
    remarks = _shorten(warnings, "and {:,} more with merged or missing values")
    remarks += _shorten(exclusions, "and {:,} more left out")
    for reason in ("constant", "empty"):
        if names := [repr(column.name) for column in columns if column.reason == reason]:
            remarks.append(f"left out as {reason}: {', '.join(_shorten(names, 'and {:,} more'))}")
    return remarks


def _shorten(items: list[str], remainder_format: str) -> list[str]:
    if len(items) <= MAX_LISTED_COLUMNS:
        return items
    return [*items[:MAX_LISTED_COLUMNS], remainder_format.format(len(items) - MAX_LISTED_COLUMNS)]
