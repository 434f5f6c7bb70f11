"""Ensemble weights by greedy selection with replacement (Caruana et al., 2004). No I/O."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ...common.types import FloatArray, IntArray

SELECTION_ROUNDS = 25


def fit_fold_weights(
    outputs: Any, targets: Any, splits: Iterable[tuple[IntArray, IntArray]]
) -> Iterator[FloatArray]:
    """Yield each fold's weights, which minimize the squared error on its fitting entries.

    Parameters
    ----------
    outputs : numpy.ndarray of shape (member count, entry count, output count)
        The members' predictions. With probabilities, the error is the Brier score.
    targets : numpy.ndarray of shape (entry count, output count)
        The true values, or the one-hot encoded classes.
    splits : iterable of (numpy.ndarray, numpy.ndarray)
        The result of `split_entries`. A fold with no fitting entry gets equal weights.
    """
    fitting_sets, blocks = zip(*splits, strict=True)
    member_count, entry_count, _ = outputs.shape
    block_products: dict[int, FloatArray] = {}
    for fitting in fitting_sets:
        is_fitting = np.zeros(entry_count, bool)
        is_fitting[fitting] = True
        products = np.zeros((member_count, member_count))
        for index, block in enumerate(blocks):
            entries = block[is_fitting[block]]
            if len(entries) == len(block):
                if index not in block_products:
                    block_products[index] = _compute_products(outputs, targets, block)
                products += block_products[index]
            elif len(entries):
                products += _compute_products(outputs, targets, entries)
        yield select_weights(products) if len(fitting) else np.full(member_count, 1 / member_count)


def select_weights(products: FloatArray) -> FloatArray:
    """Return the best weights that greedy selection reaches in `SELECTION_ROUNDS` rounds.

    `products` holds the inner products of the members' residuals. They determine the squared error
    of any average, so a round takes no time per row.
    """
    counts = np.zeros(len(products))
    best_error, best_weights = np.inf, np.full(len(products), 1 / len(products))
    for size in range(1, SELECTION_ROUNDS + 1):
        counts[(2 * products @ counts + products.diagonal()).argmin()] += 1
        if (error := counts @ products @ counts / size**2) < best_error:
            best_error, best_weights = error, counts / size
    return best_weights


def _compute_products(outputs: Any, targets: Any, entries: IntArray) -> FloatArray:
    residuals = (outputs.take(entries, axis=1) - targets[entries]).reshape(len(outputs), -1)
    return np.asarray(residuals @ residuals.T, np.float64)
