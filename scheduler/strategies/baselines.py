"""Baseline strategies, which do not use scores. Each requests whole labels."""

import numpy as np

from ...common.types import BoolArray
from ..learners.cost_model import CostModel
from ..metadata.pool import Pool


class RandomSampling:
    """Chooses uniformly among the available problems.

    It needs no meta-features, so a seed gives the same order on any executor.
    """

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def choose(self, rng: np.random.Generator) -> int | None:
        return _sample_problem(self._pool.available, rng)


class DatasetsFirst:
    """Chooses all original datasets in random order, then the datasetoids."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._is_original = ~pool.catalogue.is_datasetoid

    def choose(self, rng: np.random.Generator) -> int | None:
        is_candidate = self._pool.available & self._is_original
        return _sample_problem(is_candidate if is_candidate.any() else self._pool.available, rng)


class CheapestFirst:
    """Chooses the problem with the least predicted CPU time, to maximize the number of labels."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._cost_model = CostModel(pool)

    def choose(self, rng: np.random.Generator) -> int | None:
        pool = self._pool
        remaining_fold_counts = pool.max_fold_counts - pool.completed_fold_counts
        seconds = self._cost_model.predict_fold_seconds() * remaining_fold_counts
        is_candidate = pool.available & pool.catalogue.is_described
        if not is_candidate.any():
            return None
        return int(np.where(is_candidate, seconds, np.inf).argmin())


def _sample_problem(is_candidate: BoolArray, rng: np.random.Generator) -> int | None:
    """Draw uniformly an index at which `is_candidate` is True. Return None if there is none."""
    (candidates,) = is_candidate.nonzero()
    return candidates.item(int(rng.random() * len(candidates))) if len(candidates) else None
