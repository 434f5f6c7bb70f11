"""The scikit-learn transformers that read a user's table and encode it, as campaigns do."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
import pandas as pd
from msgspec.structs import replace
from pandas.api.types import is_object_dtype, is_string_dtype
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from ..common.config.settings import EvaluationProtocol, Task
from ..common.data.frame_metadata import build_frame, build_target, get_number_formats
from ..common.data.raw_table import RawColumn, RawTable
from ..common.data.read_options import ReadKeywords, ReadOptions, Strings, parse_read_options
from ..common.data.schema import (
    Attributes,
    Schema,
    create_schema,
    get_column_names,
    infer_attributes,
    read_declared_attributes,
)
from ..common.data.sources import Source, find_single_source
from ..common.data.table import Column, ColumnKind
from ..common.errors import DataWarning, InputError
from ..common.formats.dataframe import ArrowStream, read_raw_frame
from ..common.formats.streaming import iter_raw_tables
from ..common.formats.type_inference import read_nominal_column
from ..common.types import FloatArray
from ..common.validation import validate_choice, validate_minimum
from ..worker.evaluation.preprocessing import Encoding

DEFAULT_MAX_LEVELS = EvaluationProtocol().max_levels
_ROW_NUMBER = re.compile(r"(?<=, but data row )\d+")


class TableSchema(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Learn how a table is read, as `inspect` does, and read new rows in the same way.

    The input is a pandas or Polars DataFrame, an Arrow table, an array or a list of rows;
    `transform` also takes a file's path. The output is a pandas DataFrame of floats, categoricals
    and, for free text, strings. New columns are matched by name, and other spellings and types of
    a value (`TRUE`, `True`, `1`) give the same result. `fit` reports what it leaves out or merges
    in a `DataWarning`.

    Parameters
    ----------
    columns : mapping of name to {"numeric", "nominal", "text"}, optional
        The columns to use, and their kinds. By default, the kinds are inferred, and identifiers
        and constant columns are left out. So is the identifier of a subject, if `fit` gets `y`.
    nominal, numeric, ignore, keep, missing, na_is_level, decimal, date_order, group_column
        The reading options, which `inspect` documents.

    Attributes
    ----------
    columns_ : dict of str to str
        The kind of each column that is used, by name.
    notes_ : list of str
        What was left out or merged.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Column names seen in `fit`. Defined only if the input had names.
    """

    def __init__(
        self,
        columns: Mapping[Any, ColumnKind] | None = None,
        *,
        nominal: Strings = (),
        numeric: Strings = (),
        ignore: Strings = (),
        keep: Strings = (),
        missing: Strings = (),
        na_is_level: bool = False,
        decimal: Literal["point", "comma"] | None = None,
        date_order: Literal["dmy", "mdy"] | None = None,
        group_column: str | None = None,
    ) -> None:
        self.columns = columns
        self.nominal = nominal
        self.numeric = numeric
        self.ignore = ignore
        self.keep = keep
        self.missing = missing
        self.na_is_level = na_is_level
        self.decimal = decimal
        self.date_order = date_order
        self.group_column = group_column

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the roles, types and levels of the columns of `X`, and return this transformer."""
        self.fit_columns(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame:
        """Fit on `X`, and return it as `transform` would."""
        return build_frame(self.fit_columns(X, y).columns, _get_index(X))

    def fit_columns(self, X: Any, y: Any = None, task: Task | None = None) -> Attributes:
        """Fit on `X`, and return its attributes. Raise `InputError` if `X` is invalid."""
        parameters = self.get_params()
        kinds = parameters.pop("columns")
        options = parse_read_options(cast(ReadKeywords, parameters))
        table, formats = _read_memory_table(X), get_number_formats(X)
        if not table.columns or not (row_count := len(table.columns[0].cells)):
            raise InputError("X must have at least one row and one column")
        target = _read_labels(y, row_count, task)
        if kinds:
            attributes = read_declared_attributes(table, kinds, options, formats)
        else:
            attributes = infer_attributes(table, target, options, formats)
        if attributes.notes:
            warnings.warn("; ".join(attributes.notes), DataWarning, stacklevel=3)
        self.adopt_schema(
            create_schema(attributes.columns, target, get_column_names(table), options),
            attributes.notes,
            has_feature_names=isinstance(X, ArrowStream),
            has_string_labels=isinstance(y, pd.Series) and is_string_dtype(y),
        )
        return attributes

    def adopt_schema(
        self, schema: Schema, notes: list[str], *, has_feature_names: bool, has_string_labels: bool
    ) -> Self:
        """Set the fitted attributes from a `schema` that was learned or stored elsewhere."""
        self.schema_, self.notes_, self.has_string_labels_ = schema, notes, has_string_labels
        self.columns_ = {column.name: column.kind for column in schema.columns}
        self.n_features_in_ = len(schema.input_names)
        self.__dict__.pop("feature_names_in_", None)
        if has_feature_names:
            self.feature_names_in_ = np.array(schema.input_names, object)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Read the learned columns from `X`, which may have others too, in any order.

        Raise `InputError` that names a column that is absent, has a value of another type, or has
        almost only unknown levels.
        """
        check_is_fitted(self)
        if isinstance(X, str | os.PathLike):
            source = find_single_source(X, ReadOptions())
            with self._open_source(source) as table:
                return build_frame(self.schema_.apply(table))
        table = _read_memory_table(X)
        table.decimal_mark = None  # unlike a file, a DataFrame does not show it
        if _is_array(X) and len(table.columns) not in (self.n_features_in_, len(self.columns_)):
            raise InputError(
                f"X has {len(table.columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if not _has_column_names(X) and len(table.columns) == self.n_features_in_:
            table.columns = [
                RawColumn(name, column.cells, column.is_nominal)
                for name, column in zip(self.schema_.input_names, table.columns, strict=True)
            ]
        return build_frame(self.schema_.apply(table, get_number_formats(X)), _get_index(X))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return this transformer, whose output is always a pandas DataFrame."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the columns that are used."""
        check_is_fitted(self)
        return np.array(list(self.columns_), object)

    def read_source(self, source: Source) -> tuple[pd.DataFrame, pd.Series | None]:
        """Return the attributes of `source`, and its target if it has that column."""
        check_is_fitted(self)
        target_name = source.options.target
        with self._open_source(source) as table:
            attributes = build_frame(self.schema_.apply(table))
            target = self.schema_.read_target(table, target_name)
        if target is None:
            return attributes, None
        return attributes, build_target(target, keep_strings=self.has_string_labels_)

    def iter_source_columns(self, source: Source, notes: list[str]) -> Iterator[list[Column]]:
        """Yield the attributes of consecutive parts of `source`, and add the reader's `notes`."""
        if not isinstance(source.origin, Path):
            with self._open_source(source) as table:
                columns = self.schema_.apply(table)
            yield columns
            return
        row_count, text_columns = 0, self._prepare_source(source)

        def iter_tables(path: Path) -> Iterator[RawTable]:
            for table in iter_raw_tables(path, source.options, text_columns):
                notes.extend(table.notes)
                yield table

        try:
            for columns in self.schema_.apply_parts(iter_tables(source.origin)):
                row_count += len(columns[0].values)
                yield columns
        except InputError as error:
            # A cell's row is counted within its part.
            message = _ROW_NUMBER.sub(lambda match: str(int(match[0]) + row_count), str(error), 1)
            raise InputError(f"{source}: {message}") from None

    def _open_source(self, source: Source) -> AbstractContextManager[RawTable]:
        return source.open_raw_table(text_columns=self._prepare_source(source))

    def _prepare_source(self, source: Source) -> list[str]:
        """Give `source` the learned options, and return the columns that must be read as text."""
        source.options = replace(self.schema_.options, sheet=source.options.sheet)
        specs = [*self.schema_.columns, *filter(None, [self.schema_.target])]
        return [spec.name for spec in specs if spec.kind != "numeric"]


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode the output of `TableSchema` as a matrix, exactly as a campaign does for each fold.

    Numbers are imputed with the median and scaled. Levels, and the most frequent words of free
    text, become indicators.

    Parameters
    ----------
    scaling : {"standard", "minmax"}, default "standard"
        Whether numbers are standardized, or scaled from 0 to 1.
    max_levels : int, default 32
        The maximum number of indicators per nominal column. Rarer levels share the last.
    """

    def __init__(
        self,
        scaling: Literal["standard", "minmax"] = "standard",
        max_levels: int = DEFAULT_MAX_LEVELS,
    ) -> None:
        self.scaling = scaling
        self.max_levels = max_levels

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the medians, scales, levels and words of `X`, and return this transformer."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> FloatArray:
        """Fit on `X`, and return its matrix."""
        validate_choice("scaling", self.scaling, ("standard", "minmax"))
        validate_minimum(2, max_levels=self.max_levels)
        if not isinstance(X, pd.DataFrame) or any(map(is_object_dtype, X.dtypes)):
            raise InputError("X must be the output of a TableSchema; add one before TableEncoder")
        columns = [Column.from_pandas(series) for _, series in X.items()]
        self.feature_names_in_ = np.array([column.name for column in columns], object)
        self.encoding_, matrix = Encoding.fit(columns, slice(None), self.max_levels, self.scaling)
        return matrix

    def transform(self, X: pd.DataFrame) -> FloatArray:
        """Return the matrix of `X`."""
        check_is_fitted(self)
        columns = [Column.from_pandas(X[name]) for name in self.feature_names_in_]
        return self.encoding_.encode(columns, slice(None))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return a name for each column of the matrix, such as `colour=red`."""
        check_is_fitted(self)
        names = self.feature_names_in_
        indicator_names = [
            f"{names[index]}={value}"
            for index, encoding in self.encoding_.indicators.items()
            for value in encoding.names
        ]
        return np.array([*names[self.encoding_.numeric_indices], *indicator_names], object)


def find_fitted_schema(model: Any) -> TableSchema:
    """Return the fitted `TableSchema` of `model`. Raise `InputError` if it has none."""
    step = getattr(model, "pipeline_", model)
    while isinstance(step, Pipeline):
        step = step[0]
    if not isinstance(step, TableSchema) or not hasattr(step, "schema_"):
        raise InputError(
            f"like must be a fitted model with a TableSchema; got {type(model).__name__}"
        )
    return step


def _read_labels(y: Any, row_count: int, task: Task | None) -> Column | None:
    """Return `y` as a column, numeric if it has fractions, or None if it is not one label a row."""
    if y is None or (labels := np.asarray(y)).shape not in ((row_count,), (row_count, 1)):
        return None
    name, labels = str(getattr(y, "name", None) or ""), labels.ravel()
    if (task == "regression" and labels.dtype.kind in "iuf") or (
        labels.dtype.kind == "f" and np.any(labels != labels.round(), where=~np.isnan(labels))
    ):
        return Column.from_numbers(name, labels.astype(np.float64))
    cells = read_raw_frame(labels[:, None]).columns[0].cells
    return read_nominal_column(RawColumn(name, cells, is_nominal=True), ReadOptions())


def _is_array(X: Any) -> bool:
    """Return whether `X` is a dense or sparse array without column names."""
    if hasattr(X, "dtype"):
        return not getattr(X.dtype, "names", None)
    return not isinstance(X, ArrowStream | Sequence | Mapping)


def _has_column_names(X: Any) -> bool:
    if isinstance(X, Sequence):
        return all(isinstance(row, Mapping) for row in X[:1])
    return not _is_array(X)


def _read_memory_table(X: Any) -> RawTable:
    if _is_array(X):  # scikit-learn's own errors for complex, empty or one-dimensional data
        checked = check_array(X, dtype=None, accept_sparse="csr", ensure_all_finite=False)
        return read_raw_frame(X if isinstance(X, np.ndarray) else checked)  # keeps a mask
    return read_raw_frame(X)


def _get_index(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
