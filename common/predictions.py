"""Out-of-fold predictions, their rounding, and the bytes in which a worker sends a run's."""

from collections.abc import Sequence
from compression import zstd
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from .metrics import compute_log_loss, compute_macro_auc
from .types import FloatArray, IntArray

Response = Literal["probability", "decision"]
# The score of a class that a fold's training rows lack.
ABSENT_CLASS_SCORES: dict[Response, float] = {"probability": 0.0, "decision": -np.inf}

# The mantissa lengths that are tried in turn. The first has the precision of float16. If none is
# accurate enough, the values stay exact.
_MANTISSA_BIT_COUNTS = (10, 12, 14, 17, 24, 32, 42)
_MAX_METRIC_ERROR = 2e-4  # in a run's AUC and log loss
_MAX_RESIDUAL_FRACTION = 3e-3  # the mean rounding error in regression, relative to the mean error


class Predictions(NamedTuple):
    """One algorithm's predictions on one or more folds, with an entry per tested row and fold."""

    rows: IntArray  # indices into the problem's rows; several folds may test one row
    folds: IntArray
    y_true: Any  # class indices, or floats in regression
    y_pred: Any  # from the estimator's `predict`
    scores: FloatArray | None = None  # a column per class; two decision values are -d and d
    response: Response | None = None  # what `scores` holds
    is_rounded: bool = False  # if so, `normalize_predictions` makes probabilities sum to 1


def concatenate_predictions(parts: Sequence[Predictions]) -> Predictions:
    """Join the normalized predictions of several folds. Scores stay if all have the same kind."""
    rows, folds, y_true, y_pred = map(
        np.concatenate, zip(*(part[:4] for part in parts), strict=True)
    )
    response = parts[0].response
    if response is None or any(part.response != response for part in parts):
        return Predictions(rows, folds, y_true, y_pred)
    scores = np.concatenate([np.asarray(part.scores) for part in parts])
    return Predictions(rows, folds, y_true, y_pred, scores, response)


def normalize_predictions(predictions: Predictions) -> Predictions:
    """Set each row's largest probability to 1 minus the others, if they were rounded.

    That restores the digits of a probability near 1. Dividing by the sum would too, but would
    break ties between rows, which changes the AUC of trees and nearest neighbors.
    """
    if not predictions.is_rounded or predictions.response != "probability":
        return predictions
    scores = np.array(predictions.scores)
    largest = np.arange(len(scores)), scores.argmax(axis=1)
    scores[largest] = 0
    scores[largest] = 1 - scores.sum(axis=1)
    return predictions._replace(scores=scores, is_rounded=False)


def round_predictions(exact: Predictions) -> Predictions:
    """Shorten the mantissas of one run's numbers, as far as its metrics stay nearly the same."""
    if exact.y_pred.dtype.kind == "f":
        return _round_regression(exact)
    if exact.scores is None or np.isnan(exact.scores).any():
        return exact
    # Constant scores differ only between folds, and by little.
    if (exact.scores == exact.scores[0]).all():
        return exact
    if exact.response == "probability" and abs(exact.scores.sum(axis=1) - 1).max() > 1e-5:
        return exact
    exact_metrics = _compute_metrics(exact)
    for bit_count in _MANTISSA_BIT_COUNTS:
        rounded = exact._replace(scores=_round_mantissa(exact.scores, bit_count), is_rounded=True)
        if (
            abs(_compute_metrics(normalize_predictions(rounded)) - exact_metrics).max()
            <= _MAX_METRIC_ERROR
        ):
            return rounded
    return exact


def _round_regression(exact: Predictions) -> Predictions:
    with np.errstate(all="ignore"):
        tolerance = _MAX_RESIDUAL_FRACTION * abs(exact.y_pred - exact.y_true).mean()
        for bit_count in _MANTISSA_BIT_COUNTS:
            rounded = _round_mantissa(exact.y_pred, bit_count)
            if abs(rounded - exact.y_pred).mean() <= tolerance < np.inf:
                return exact._replace(y_pred=rounded, is_rounded=True)
    return exact


def _round_mantissa(values: FloatArray, bit_count: int) -> FloatArray:
    """Round to the nearest number with `bit_count` mantissa bits. The zero bits compress well."""
    shift = 52 - bit_count
    bits = np.ascontiguousarray(values, np.float64).view(np.uint64)
    return ((bits + (1 << shift - 1)) >> shift << shift).view(np.float64)


def _compute_metrics(predictions: Predictions) -> FloatArray:
    actual, scores = predictions.y_true, np.asarray(predictions.scores)
    log_loss = compute_log_loss(actual, scores) if predictions.response == "probability" else None
    return np.array([compute_macro_auc(actual, scores) or 0, log_loss or 0])


class _EncodedRun(msgspec.Struct, array_like=True):
    """`content` is a matrix of little-endian float64, transposed to byte planes and compressed."""

    row_count: int
    is_regression: bool
    response: Response | None
    is_rounded: bool
    content: bytes


_decode_run = msgspec.msgpack.Decoder(_EncodedRun).decode


def encode_predictions(run: Predictions) -> bytes:
    """Compress the predictions of one run, without loss."""
    score_columns = () if run.scores is None else run.scores.T
    matrix = np.array([run.rows, run.y_true, run.y_pred, *score_columns], "<f8")
    content = zstd.compress(matrix.reshape(-1, 1).view(np.uint8).T.tobytes(), level=1)
    is_regression = run.y_pred.dtype.kind == "f"
    return msgspec.msgpack.encode(
        _EncodedRun(len(run.rows), is_regression, run.response, run.is_rounded, content)
    )


def decode_predictions(payload: bytes, fold: int) -> Predictions:
    """Return the predictions that `encode_predictions` encoded."""
    run = _decode_run(payload)
    planes = np.frombuffer(zstd.decompress(run.content), np.uint8).reshape(8, -1)
    matrix = np.ascontiguousarray(planes.T).view("<f8").reshape(-1, run.row_count)
    y_true, y_pred = matrix[1:3].astype(np.float64 if run.is_regression else np.intp)
    return Predictions(
        matrix[0].astype(np.intp),
        np.full(run.row_count, fold),
        y_true,
        y_pred,
        matrix[3:].T if run.response else None,
        run.response,
        run.is_rounded,
    )
