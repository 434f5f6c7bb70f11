"""Select several rows at once, so that they are not near copies of each other."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from ...common.data.table import Column
from ...common.types import FloatArray, IntArray
from ...worker.evaluation.preprocessing import encode_columns
from .snapshot import CommitteeSnapshot

# Rows are near copies if their distance is under either fraction of the distances between random
# rows. The first applies among many attributes, and the second if most close pairs are copies.
NEAR_COPY_FRACTION_OF_LOW_QUANTILE, LOW_QUANTILE = 0.5, 0.05
NEAR_COPY_FRACTION_OF_MEAN = 0.1
DISTANCE_SAMPLE_SIZE = 200
# When too few rows are that far apart, the distance is halved, at most this many times.
MAX_RADIUS_HALVINGS = 3
MAX_EMBEDDING_DIMENSIONS = 128
MAX_ENCODED_LEVELS = 30

RowEmbedder = Callable[[IntArray], FloatArray]


def embed_attributes(columns: list[Column], rows: IntArray) -> FloatArray:
    """Return `rows` of the attribute `columns` as points, scaled as the algorithms see them."""
    [points] = encode_columns(columns, [rows], MAX_ENCODED_LEVELS).matrices
    if points.shape[1] > MAX_EMBEDDING_DIMENSIONS:  # a random projection preserves distances
        shape = points.shape[1], MAX_EMBEDDING_DIMENSIONS
        points = points @ np.random.default_rng(0).standard_normal(shape)
    return np.asarray(points, np.float32)


def select_batch(
    snapshot: CommitteeSnapshot,
    priorities: FloatArray,
    count: int,
    embed_rows: RowEmbedder | None,
    pending_rows: Sequence[int] = (),
) -> list[int]:
    """Return up to `count` diverse candidate rows, by descending `priorities` of their entries.

    `pending_rows` were queried but are not answered yet, and are not candidates. Without
    `embed_rows`, rows are similar if they have the same predictions.
    """
    if count <= 1:
        return snapshot.select_rows(priorities, count)
    if embed_rows is None:
        return _spread_over_entries(snapshot, priorities, count)
    ranked_rows = snapshot.select_rows(priorities, len(snapshot.candidate_rows))
    return select_distant_rows(ranked_rows, count, embed_rows, pending_rows)


def select_distant_rows(
    ranked_rows: list[int], count: int, embed_rows: RowEmbedder, pending_rows: Sequence[int] = ()
) -> list[int]:
    """Return `count` of `ranked_rows`, passing over near copies of selected or pending rows."""
    if count <= 1 or len(ranked_rows) <= count:
        return ranked_rows[:count]
    all_points = embed_rows(np.array([*ranked_rows, *pending_rows]))
    points, pending_points = np.split(all_points, [len(ranked_rows)])
    nearest_distances = np.full(len(points), np.inf)

    def record_point(point: FloatArray) -> None:
        distances = np.linalg.norm(points - point, axis=1)
        np.minimum(nearest_distances, distances, out=nearest_distances)

    for point in pending_points:
        record_point(point)
    radius, selected_indices = _estimate_near_copy_radius(all_points), list[int]()
    for min_distance in (*(radius / 2 ** np.arange(MAX_RADIUS_HALVINGS + 1)), 0):
        while len(selected_indices) < count and (nearest_distances > min_distance).any():
            selected_indices.append(int((nearest_distances > min_distance).argmax()))
            record_point(points[selected_indices[-1]])
    # Exact copies come last.
    indices = list(dict.fromkeys([*selected_indices, *range(count)]))[:count]
    return [ranked_rows[index] for index in indices]


def _estimate_near_copy_radius(points: FloatArray) -> float:
    distances = pdist(np.random.default_rng(0).permutation(points)[:DISTANCE_SAMPLE_SIZE])
    return max(
        NEAR_COPY_FRACTION_OF_LOW_QUANTILE * float(np.quantile(distances, LOW_QUANTILE)),
        NEAR_COPY_FRACTION_OF_MEAN * float(distances.mean()),
    )


def _spread_over_entries(
    snapshot: CommitteeSnapshot, priorities: FloatArray, count: int
) -> list[int]:
    """Return `count` rows, dividing the priority of the k-th row with the same votes by k."""
    if not len(snapshot.candidate_rows):
        return []
    values = (priorities - min(priorities.min(), 0))[snapshot.entry_indices]
    order = np.argsort(-values, kind="stable")
    patterns = snapshot.state.pool.hash_votes()[snapshot.entry_indices[order]]
    repeat_counts = pd.Series(patterns).groupby(patterns, sort=False).cumcount().to_numpy()
    spread_order = np.argsort(-values[order] / (1 + repeat_counts), kind="stable")
    return list(snapshot.candidate_rows[order[spread_order[:count]]].tolist())
