"""Inspect or load one table, without running an algorithm."""

import warnings
from typing import Any, Unpack

import pandas as pd
from pandas.api.types import is_string_dtype

from ..common.data.frame_metadata import build_frame, build_target
from ..common.data.inspection import Inspection
from ..common.data.read_options import ReadKeywords, parse_read_options
from ..common.data.sources import DataInput, DataItem, Source, find_single_source
from ..common.errors import DataWarning
lazy from ..advisor.transformers import find_fitted_schema


def inspect(data: DataItem, **read_options: Unpack[ReadKeywords]) -> Inspection:
    """Report how a table is read: its target, columns and datasetoids, with the reasons.

    Parameters
    ----------
    data : path-like or DataFrame
        A CSV, TSV, Excel, ARFF, KEEL, C4.5 or Parquet file, `"openml:N"`, or a DataFrame.
    **read_options
        The options under Other Parameters. Every function that reads data accepts them.

    Returns
    -------
    Inspection
        The target, the task, the classes, each column's type, and the columns that are excluded
        or that yield no datasetoid. A datasetoid is the table with another column as its target.

    Other Parameters
    ----------------
    target : str, optional
        The column to predict. By default the one that `datasets.csv` or the file declares, else
        the one named class, target or label, else the last.
    task : {"classification", "regression"}, optional
        By default, inferred from the values of the target.
    sheet : str, optional
        The workbook sheet to read. By default, the largest visible one.
    nominal : str or sequence of str, default ()
        Numeric columns to read as nominal, such as integer codes.
    numeric : str or sequence of str, default ()
        Nominal columns to read as numeric.
    ignore : str or sequence of str, default ()
        Columns to exclude.
    keep : str or sequence of str, default ()
        Columns to keep although they look like an identifier or a copy of the target.
    missing : str or sequence of str, default ()
        Markers of a missing value, in addition to an empty cell, `?`, `NA` and the like.
    na_is_level : bool, default False
        Whether `NA` or `NULL` in a text column is a level, instead of a missing value.
    decimal : {"point", "comma"}, optional
        The decimal separator, for a file in which a number such as 1,500 is ambiguous.
    date_order : {"dmy", "mdy"}, optional
        The order of day and month, for a file in which a date such as 01/02/2024 is ambiguous.
    group_column : str, optional
        Rows with one value of this column stay in one fold. By default a subject is detected.
    time_column : str, optional
        Each fold trains only on rows that are earlier by this column.
    fold_column : str, optional
        The column that names each row's test fold.
    random_split : bool, default False
        Split at random, even copies of a row and the rows of a subject.
    splitter : scikit-learn splitter or iterable of (train, test) indices, optional
        The source of the folds, as `cv` is in scikit-learn.

    Raises
    ------
    InputError
        If `data` is not exactly one readable table, or an option has an invalid value.
    TypeError
        If a keyword is not a reading option.
    """
    return resolve_single_source(data, read_options).load_dataset().inspection


def load(
    data: DataItem, *, like: Any = None, **read_options: Unpack[ReadKeywords]
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Load a table as Metaloom reads it, for example to fit a recommended pipeline.

    A `DataWarning` reports whatever is left out or merged.

    Parameters
    ----------
    data : path-like or DataFrame
        One table, as for `inspect`.
    like : fitted model or TableSchema, optional
        Read every row of `data` with the columns and types that this model learned.
    **read_options
        The reading options, which `inspect` documents. With `like`, only `target` and `sheet`
        apply.

    Returns
    -------
    X : DataFrame
        The attributes, without the excluded columns and rows.
    y : Series or None
        The target. Classes that spell integers or booleans have that type. With `like`, it is None
        if `data` lacks the column that the model was trained to predict.

    Raises
    ------
    InputError
        If `data` is not exactly one readable table, or an option has an invalid value.
    TypeError
        If a keyword is not a reading option.
    """
    source = resolve_single_source(data, read_options)
    if like is not None:
        return find_fitted_schema(like).read_source(source)
    loaded = source.load_dataset()
    if remarks := loaded.inspection.list_remarks():
        warnings.warn(f"{source}: {'; '.join(remarks)}", DataWarning, stacklevel=2)
    problem = loaded.dataset.get_problem(loaded.dataset.target_index)
    *attributes, target = (column.take(problem.row_indices) for column in loaded.dataset.columns)
    has_string_labels = isinstance(data, pd.DataFrame) and is_string_dtype(
        data.get(target.name, float)
    )
    return build_frame(attributes), build_target(target, keep_strings=has_string_labels)


def resolve_single_source(data: DataInput, read_options: ReadKeywords) -> Source:
    """Return the one table that `data` refers to. Raises InputError if there are more or none."""
    return find_single_source(data, parse_read_options(read_options))
