"""Adapt the DataFrame of an estimator without preprocessing to what that estimator expects."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer, make_column_selector

from ...common.data.column_roles import make_names_unique
from ...common.data.table import Column, to_typed_labels
from .indicators import WordEncoding

NominalDtype = Literal["category", "object", "str"]

# These libraries refuse some characters in a column's name, or take them for others.
_STRICT_PACKAGES = ("lightgbm", "xgboost")
_UNSAFE_CHARACTERS = re.compile(r'[\[\]{}<>":,\s]')
_CATEGORICAL_USE = re.compile(r"""["']category["']|\.cat\b|Categorical|categorical_|cat_features""")


class FrameAdapter(TransformerMixin, BaseEstimator):
    """Convert the output of `TableSchema` for an estimator that does its own preprocessing.

    Parameters
    ----------
    nominal_dtype : {"category", "object", "str"}, default "category"
        The dtype of nominal columns. With "object" or "str", the columns have the dtypes that
        `pandas.read_csv` gives, so integers and booleans have their own.
    safe_names : bool, default False
        Whether to replace the characters that LightGBM and XGBoost refuse in a column's name.
    keep : sequence of str, default ()
        Columns that keep their name, and their text. Other text becomes word indicators.
    """

    def __init__(
        self,
        nominal_dtype: NominalDtype = "category",
        safe_names: bool = False,
        keep: Sequence[str] = (),
    ) -> None:
        self.nominal_dtype = nominal_dtype
        self.safe_names = safe_names
        self.keep = keep

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        """Learn the words of the text columns, and the dtypes of the others."""
        self.word_encodings_: dict[Any, WordEncoding] = {}
        self.dtypes_: dict[Any, Any] = {}
        for name, series in X.items():
            if isinstance(series.dtype, pd.StringDtype) and name not in self.keep:
                self.word_encodings_[name] = WordEncoding.fit(
                    Column.from_pandas(series), slice(None)
                )
            elif self.nominal_dtype != "category":
                self.dtypes_[name] = _get_plain_dtype(series, self.nominal_dtype)
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Return this transformer, whose output is always a pandas DataFrame."""
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the adapted copy of `X`. Word indicators follow the other columns."""
        frame = X.drop(columns=list(self.word_encodings_))
        for name, dtype in self.dtypes_.items():
            frame[name] = _convert_to_dtype(frame[name], dtype)
        frames = [frame]
        for name, encoding in self.word_encodings_.items():
            matrix = np.zeros((len(X), len(encoding.names)))
            matrix[encoding.find_indicators(Column.from_pandas(X[name]), slice(None))] = 1
            frames.append(pd.DataFrame(matrix, X.index, [f"{name}_{w}" for w in encoding.names]))
        names = [str(name) for part in frames for name in part.columns]
        if self.safe_names:
            names = [n if n in self.keep else _UNSAFE_CHARACTERS.sub("_", n) for n in names]
        return pd.concat(frames, axis=1).set_axis(make_names_unique(names), axis=1)


def create_frame_adapter(estimator: Any, kinds: Mapping[str, str]) -> FrameAdapter | None:
    """Return the adapter that `estimator` needs for columns of these `kinds`, by name, if any."""
    parts = list(_iterate_parts(estimator))
    transformers = [part for part in parts if isinstance(part, ColumnTransformer)]
    selectors = [
        columns for part in transformers for _, _, columns in part.transformers if callable(columns)
    ]
    mentioned_names = {part for part in parts if isinstance(part, str)}
    patterns = [pattern for part in selectors if (pattern := getattr(part, "pattern", None))]
    unsafe_names = set(filter(_UNSAFE_CHARACTERS.search, kinds)) if _is_strict(parts) else set()
    text_names = {name for name, kind in kinds.items() if kind == "text"}
    affected_names = unsafe_names | text_names
    kept_names = {
        name
        for name in affected_names
        if name in mentioned_names or any(re.search(pattern, name) for pattern in patterns)
    }
    if transformers and all(part.remainder == "drop" for part in transformers):
        kept_names |= text_names  # the estimator selects all of its input
    dtypes: list[NominalDtype] = ["object", "str", "category"]
    if not any(hasattr(part, "transform") for part in parts) or _uses_categoricals(parts):
        dtypes = ["category", "object", "str"]
    nominal_dtype = _choose_nominal_dtype(selectors, dtypes)
    if selectors and nominal_dtype != "category":
        kept_names |= text_names
    if nominal_dtype == "category" and affected_names == kept_names:
        return None
    return FrameAdapter(nominal_dtype, bool(unsafe_names), sorted(kept_names) or ())


def adapt_inputs(estimator: Any, x_train: Any, x_test: Any) -> tuple[Any, Any]:
    """Return the training and test inputs as `estimator` expects them. Matrices are unchanged."""
    if not isinstance(x_train, pd.DataFrame):
        return x_train, x_test
    kinds = {
        str(name): "text" if isinstance(dtype, pd.StringDtype) else "other"
        for name, dtype in x_train.dtypes.items()
    }
    if adapter := create_frame_adapter(estimator, kinds):
        return adapter.fit_transform(x_train), adapter.transform(x_test)
    return x_train, x_test


def _iterate_parts(value: Any) -> Iterator[Any]:
    """Yield `value`, and every estimator and parameter value that it contains."""
    yield value
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iterate_parts(item)


def _is_strict(parts: list[Any]) -> bool:
    classes = {base for part in parts for base in type(part).__mro__}
    return any(base.__module__.partition(".")[0] in _STRICT_PACKAGES for base in classes)


def _uses_categoricals(parts: list[Any]) -> bool:
    """Return whether an estimator or a function in `parts` may need the categorical dtype."""
    functions = filter(inspect.isfunction, parts)
    classes = (base for part in parts if hasattr(part, "fit") for base in type(part).__mro__)
    return any(map(_mentions_categoricals, {*functions, *classes}))


@cache
def _mentions_categoricals(definition: Any) -> bool:
    if definition.__module__.partition(".")[0] in ("sklearn", "builtins", "abc"):
        return "HistGradientBoosting" in definition.__name__
    try:
        source = inspect.getsource(definition)
    except OSError, TypeError:  # no source, as in a compiled extension
        return True
    return bool(_CATEGORICAL_USE.search(source))


def _choose_nominal_dtype(
    selectors: list[Callable[[pd.DataFrame], Any]], dtypes: list[NominalDtype]
) -> NominalDtype:
    """Return the first of `dtypes` with which most `selectors` choose some columns, but not all."""
    if not selectors:
        return dtypes[0]
    sample = pd.DataFrame(
        {
            "float": [0.5],
            "integer": [1.0],
            "boolean": pd.Categorical(["True"]),
            "nominal": pd.Categorical(["level"]),
        }
    )

    def count_effective_selectors(dtype: NominalDtype) -> int:
        frame, count = FrameAdapter(dtype).fit_transform(sample), 0
        for selector in selectors:
            if isinstance(selector, make_column_selector):
                selector = make_column_selector(
                    dtype_include=selector.dtype_include, dtype_exclude=selector.dtype_exclude
                )
            with suppress(Exception):  # a user's function may need the real columns
                count += 0 < frame.loc[:, selector(frame)].shape[1] < frame.shape[1]
        return count

    return max(dtypes, key=count_effective_selectors)


def _get_plain_dtype(series: pd.Series, text_dtype: NominalDtype) -> Any:
    """Return the dtype that `pandas.read_csv` would give to the values of `series`."""
    is_complete = not series.hasnans
    if isinstance(series.dtype, pd.CategoricalDtype):
        is_boolean = to_typed_labels(series.cat.categories.tolist()).dtype == bool
        return bool if is_boolean and is_complete else text_dtype
    if series.dtype == np.float64:
        return np.int64 if _has_only_integers(series) else np.float64
    return text_dtype


def _convert_to_dtype(series: pd.Series, dtype: Any) -> pd.Series:
    """Convert `series` to `dtype`, or to a wider type if it has a value that `dtype` lacks."""
    if dtype is bool:
        flags = series.astype("str").str.lower().map({"true": True, "false": False})
        return flags if flags.hasnans else flags.astype(bool)
    if dtype is np.int64 and not _has_only_integers(series):
        return series
    return series.astype(dtype)


def _has_only_integers(series: pd.Series) -> bool:
    return bool(((series % 1 == 0) & (series.abs() < 2**53)).all())
