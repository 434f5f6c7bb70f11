"""Landmarking meta-features: cross-validated scores of the landmarkers on a few hundred rows."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn

from ...common.metrics import (
    compute_accuracy,
    compute_balanced_accuracy,
    compute_confusion_matrix,
    compute_error_sums,
    compute_mae_skill,
    compute_r2,
)
from ...common.types import FloatArray, IntArray
from ..evaluation.preprocessing import EncodedColumns, encode_columns
from .landmark_classifiers import CLASSIFICATION_LANDMARKERS
from .landmark_regressors import REGRESSION_LANDMARKERS
from .landmark_split import LandmarkSplit
from .sample import DatasetSample, MetaFeatureValues, ProblemSample

FOLD_COUNT = 5
MAX_TRAIN_ROWS = 500
MAX_TEST_ROWS = 400
MAX_ENCODED_COLUMNS = 1000
# Fewer folds estimate the same scores with more noise. That is acceptable for datasetoids, which
# are numerous and only serve as training data. A dataset's scores decide its recommendation.
DATASETOID_FOLD_COUNT = 1

# A meta-feature's name is the landmarker's name followed by one of these suffixes.
_CLASSIFICATION_METRICS = {"": compute_accuracy, ".balanced": compute_balanced_accuracy}
_REGRESSION_METRICS = {"": compute_r2, ".absolute": compute_mae_skill}


def compute_landmarking_features(sample: ProblemSample) -> MetaFeatureValues:
    """Score every landmarker by two metrics, pooled over the folds and clipped below at -1."""
    is_classification = sample.numeric_target is None
    landmarkers = CLASSIFICATION_LANDMARKERS if is_classification else REGRESSION_LANDMARKERS
    metrics = _CLASSIFICATION_METRICS if is_classification else _REGRESSION_METRICS
    evaluate_fold = _evaluate_classifiers if is_classification else _evaluate_regressors
    names = [f"{landmarker}{suffix}" for landmarker in landmarkers for suffix in metrics]
    [matrix], source_indices = sample.dataset_sample.get_cached(_encode_sample)
    matrix_columns = np.flatnonzero(np.isin(source_indices, sample.attribute_indices))
    if sample.undefined_reason or not len(matrix_columns):
        return dict.fromkeys(names, sample.undefined_reason or "no attribute was sampled")
    fold_statistics = []
    with sklearn.config_context(skip_parameter_validation=True):
        for train_rows, test_rows in _generate_splits(sample):
            x_train = matrix[sample.row_indices[train_rows]][:, matrix_columns]
            x_test = matrix[sample.row_indices[test_rows]][:, matrix_columns]
            fold_statistics.append(evaluate_fold(sample, train_rows, test_rows, x_train, x_test))
    if not fold_statistics:
        return dict.fromkeys(names, "the sampled rows fill no fold of the split")
    pooled_statistics = np.sum(fold_statistics, axis=0)
    scores = np.column_stack([metric(pooled_statistics) for metric in metrics.values()])
    return dict(zip(names, scores.clip(-1).ravel(), strict=True))


def _evaluate_classifiers(
    sample: ProblemSample,
    train_rows: IntArray,
    test_rows: IntArray,
    x_train: FloatArray,
    x_test: FloatArray,
) -> list[Any]:
    """Return the confusion matrix of each classification landmarker on one fold."""
    train_classes, y_train = np.unique(sample.y[train_rows], return_inverse=True)
    split = LandmarkSplit(x_train, y_train, x_test, sample.dataset_sample.protocol.seed)
    y_test, class_count = sample.y[test_rows], sample.class_count
    return [
        compute_confusion_matrix(y_test, train_classes[predict(split)], class_count)
        for predict in CLASSIFICATION_LANDMARKERS.values()
    ]


def _evaluate_regressors(
    sample: ProblemSample,
    train_rows: IntArray,
    test_rows: IntArray,
    x_train: FloatArray,
    x_test: FloatArray,
) -> list[Any]:
    """Return the error sums of each regression landmarker on one fold."""
    target = sample.numeric_target
    assert target is not None
    y = (target - target.mean()) / target.std()
    y_train, y_test = y[train_rows], y[test_rows]
    train_mean, train_median = y_train.mean(), float(np.median(y_train))
    seed = sample.dataset_sample.protocol.seed
    split = LandmarkSplit(x_train, y_train - train_mean, x_test, seed)
    return [
        compute_error_sums(y_test, train_mean + predict(split), train_median, center=0)
        for predict in REGRESSION_LANDMARKERS.values()
    ]


def _encode_sample(dataset_sample: DatasetSample) -> EncodedColumns:
    """Encode a random subset of the columns, up to `MAX_ENCODED_COLUMNS` after encoding.

    The encoding is fitted on all sampled rows. It does not use the target, so every problem and
    fold can share it.
    """
    max_levels = dataset_sample.protocol.max_levels
    column_order = dataset_sample.create_rng().permutation(len(dataset_sample.columns))
    widths = dataset_sample.encoded_widths
    selected_indices = np.sort(column_order[np.cumsum(widths[column_order]) <= MAX_ENCODED_COLUMNS])
    columns = [dataset_sample.columns[i] for i in selected_indices]
    all_rows = np.arange(len(dataset_sample.row_indices))
    [matrix], source_indices = encode_columns(columns, [all_rows], max_levels)
    return EncodedColumns([np.nan_to_num(matrix, copy=False)], selected_indices[source_indices])


def _generate_splits(sample: ProblemSample) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield the training and test rows of each fold, under the dataset's split.

    The rows are shuffled and sorted by class. A random split assigns them round-robin.
    """
    dataset_sample, dataset = sample.dataset_sample, sample.problem.dataset
    shuffled_rows = dataset_sample.create_rng().permutation(len(sample.y))
    sorted_rows = shuffled_rows[np.argsort(sample.y[shuffled_rows], kind="stable")]
    is_datasetoid = sample.problem.target_index != dataset.target_index
    fold_count = DATASETOID_FOLD_COUNT if is_datasetoid else FOLD_COUNT
    if dataset.split.kind == "random":
        assignments = np.arange(len(sorted_rows)) % FOLD_COUNT
        test_masks = [assignments == i for i in range(min(fold_count, len(sorted_rows)))]
        masks = [(~is_test, is_test) for is_test in test_masks]
    else:
        split = dataset.split.take(dataset_sample.row_indices[sample.row_indices])
        folds = split.iter_folds(sample.y, FOLD_COUNT, seed=dataset_sample.protocol.seed)
        # The last folds of a time split have the most training rows.
        masks = [
            (np.isin(sorted_rows, train_rows), np.isin(sorted_rows, test_rows))
            for train_rows, test_rows in deque(folds, fold_count)
            if len(train_rows) > 1
        ]
    for fold_index, (is_train, is_test) in enumerate(masks):
        yield (
            _subsample_rows(sorted_rows[is_train], MAX_TRAIN_ROWS, fold_index),
            _subsample_rows(sorted_rows[is_test], MAX_TEST_ROWS, fold_index),
        )


def _subsample_rows(rows: IntArray, max_rows: int, fold_index: int) -> IntArray:
    """Return at most `max_rows` evenly spaced rows, which preserves the class proportions.

    The offset depends on `fold_index`, so that each fold uses different rows.
    """
    if len(rows) <= max_rows:
        return rows
    fractional_indices = (np.arange(max_rows) + fold_index / FOLD_COUNT) * len(rows) / max_rows
    return np.asarray(rows[fractional_indices.astype(np.intp)])
