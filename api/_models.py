"""Save, open and apply fitted models."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from ..advisor.estimator import MetaloomEstimator
from ..advisor.persistence import load_estimator, save_estimator
from ..advisor.training.batch_prediction import (
    iter_predictions,
    validate_prediction_output,
    write_predictions,
)
from ..advisor.training.model_file import validate_model_output
from ..common.data.sources import DataItem
from ..common.errors import DataWarning, InputError
from ._data import resolve_single_source


def save_model(model: Any, out: str | os.PathLike[str]) -> Path:
    """Save a fitted estimator, for `load_model` and `predict`.

    Parameters
    ----------
    model : MetaloomClassifier or MetaloomRegressor
        The fitted estimator.
    out : path-like
        The file to write. Only an earlier model is replaced.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    InputError
        If `model` is not a fitted Metaloom estimator, or `out` may not be written.
    """
    validate_model_output(Path(out))
    save_estimator(_validate_estimator(model), Path(out))
    return Path(out)


def load_model(path: str | os.PathLike[str], *, allow: str | Sequence[str] = ()) -> Any:
    """Open a saved model. No code from the file is run.

    Parameters
    ----------
    path : path-like
        A file from `fit` or `save_model`.
    allow : str or sequence of str, default ()
        Further packages whose classes and functions the model may use, such as those of your own
        algorithms. A file can run any code in them, so allow them only for files that you trust.

    Returns
    -------
    MetaloomClassifier or MetaloomRegressor
        The fitted estimator.

    Raises
    ------
    InputError
        If the file is no model, has a type that is not allowed, or needs other library versions.
    """
    return load_estimator(Path(path), [allow] if isinstance(allow, str) else allow)


def predict(
    model: Any,
    data: DataItem,
    *,
    out: str | os.PathLike[str] | None = None,
    sheet: str | None = None,
    allow: str | Sequence[str] = (),
) -> pd.DataFrame | int:
    """Predict every row of a table, in order. A `DataWarning` reports skipped lines.

    Parameters
    ----------
    model : path-like, MetaloomClassifier or MetaloomRegressor
        A saved model, or a fitted estimator.
    data : path-like or DataFrame
        The new rows. Columns are matched by name. Delimited and Parquet files are read in parts.
    out : path-like, optional
        A .csv, .tsv or .parquet file to write, part by part. Only earlier predictions are replaced.
    sheet : str, optional
        The workbook sheet to read. By default, the largest visible one.
    allow : str or sequence of str, default ()
        As for `load_model`.

    Returns
    -------
    DataFrame or int
        The column `prediction` and, for a classifier, a column `probability_<class>` per class.
        With `out`, the number of rows that were written instead.

    Raises
    ------
    InputError
        If the model cannot be opened, the rows do not match it, or `out` may not be written.
    """
    source = resolve_single_source(data, {"sheet": sheet})
    if out is not None:
        validate_prediction_output(Path(out), source)
    is_path = isinstance(model, str | os.PathLike)
    estimator = load_model(model, allow=allow) if is_path else _validate_estimator(model)
    notes: list[str] = []
    classes = getattr(estimator, "classes_", None)
    tables = iter_predictions(estimator.schema_, estimator.ensemble_, classes, source, notes)
    result: pd.DataFrame | int = (
        pa.concat_tables(tables).to_pandas()
        if out is None
        else write_predictions(tables, Path(out))
    )
    if notes:
        warnings.warn(f"{source}: {'; '.join(notes[:10])}", DataWarning, stacklevel=2)
    return result


def _validate_estimator(model: Any) -> MetaloomEstimator:
    if not isinstance(model, MetaloomEstimator) or not hasattr(model, "ensemble_"):
        raise InputError(
            f"model must be a fitted MetaloomClassifier or MetaloomRegressor; got {model!r}"
        )
    return model
