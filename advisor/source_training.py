"""Fit an estimator on a table that has its target among the columns, as `inspect` reads it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..common.config.settings import Task
from ..common.data.read_options import ReadOptions
from ..common.data.schema import create_schema
from ..common.data.sources import Source
from ..common.data.table import to_typed_labels
from .estimator import MetaloomEstimator
from .persistence import ESTIMATOR_CLASSES
from .training.data import TrainingData
from .transformers import TableSchema


def fit_source(
    source: Source, task: Task | None, parameters: Mapping[str, Any], start_time: float
) -> MetaloomEstimator:
    """Return an estimator with `parameters`, fitted for `task` or else for the target's task."""
    loaded, options = source.read_for_task(task), source.options
    *columns, target = loaded.dataset.columns
    split = loaded.dataset.split
    if loaded.inspection.classes_set_aside:
        rows = loaded.dataset.get_problem(loaded.dataset.target_index).row_indices
        *columns, target = (column.take(rows) for column in loaded.dataset.columns)
        split = split.take(rows)
    estimator: MetaloomEstimator = ESTIMATOR_CLASSES[loaded.inspection.task](**parameters)
    # Only the options that say how cells are spelled apply to new rows.
    cell_options = ReadOptions(
        missing=options.missing,
        na_is_level=options.na_is_level,
        decimal=options.decimal,
        date_order=options.date_order,
    )
    input_names = [column.name for column in loaded.columns if column.name != target.name]
    estimator.schema_ = TableSchema().adopt_schema(
        create_schema(columns, target, input_names, cell_options),
        loaded.inspection.list_remarks(),
        has_feature_names=True,
        has_string_labels=False,
    )
    y: Any = target.values
    if target.levels is not None:
        estimator.classes_, indices = np.unique(to_typed_labels(target.levels), return_inverse=True)
        y = indices[target.codes]
    data = TrainingData(columns, y, len(target.levels or ()), split)
    estimator.fit_data(data, start_time, source.name, will_save=True)
    return estimator
