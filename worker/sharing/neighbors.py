"""Answer the neighbor queries of every k from one search with the largest."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

# Distances within this fraction of the farthest neighbor's may be ordered by rounding error.
_TIE_TOLERANCE = 1e-6
# With more columns, scikit-learn computes distances by matrix products, whose rounding may depend
# on the other rows of a query.
_MAX_TREE_COLUMNS = 15


class NeighborSearch(BaseEstimator):
    """Holds the training rows, and the neighbors of the latest query."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, x: Any, y: Any) -> Self:
        """Store the training data. The first query searches for one neighbor more than k."""
        self.training_data_ = x, y
        self.neighbor_count_ = min(self.estimator.n_neighbors + 1, len(y))
        self.latest_search_: tuple[Any, Any, Any] | None = None
        return self

    def create_model(self, estimator: Any) -> Any:
        """Return a fitted copy of `estimator` whose `kneighbors` uses the shared search."""
        x, y = self.training_data_
        model = clone(estimator).fit(x, y)
        # From half of the rows, scikit-learn changes to a search that rounds differently.
        if isinstance(x, np.ndarray) and self.neighbor_count_ < len(y) // 2:
            model.kneighbors = partial(self._find_neighbors, model.kneighbors, model.n_neighbors)
        return model

    def _find_neighbors(self, search: Any, k: int, x: Any, return_distance: bool = True) -> Any:
        """Return the first `k` neighbors. `search` decides wherever the k-th ties with the next."""
        if self.latest_search_ is None or self.latest_search_[0] is not x:
            self.latest_search_ = x, *search(x, self.neighbor_count_)
        _, all_distances, all_indices = self.latest_search_
        distances, indices = all_distances[:, :k].copy(), all_indices[:, :k].copy()
        gaps = all_distances[:, k] - all_distances[:, k - 1]
        is_tied = gaps <= _TIE_TOLERANCE * (1 + all_distances[:, k])
        if is_tied.any():
            rows = is_tied if x.shape[1] <= _MAX_TREE_COLUMNS else slice(None)
            distances[rows], indices[rows] = search(x[rows])
        return (distances, indices) if return_distance else indices
