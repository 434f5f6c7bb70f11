"""Meta-learners, which predict each algorithm's regret on a problem from its meta-features."""

from collections.abc import Callable
from typing import Protocol

from ...common.types import FloatArray
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from .gaussian_process import GaussianProcess
from .nearest_neighbor import NearestNeighbor


class Learner(Protocol):
    """A meta-learner for a fixed set of query problems."""

    def predict(self, pool: Pool) -> FloatArray:
        """Predict the regret per query and algorithm. All are equal if `pool` has no labels."""


# The arguments are the pool's catalogue, the config and the queries' catalogue. A learner receives
# no scores until `predict` is called.
LearnerFactory = Callable[[Catalogue, LearningConfig, Catalogue], Learner]

LEARNERS: dict[str, LearnerFactory] = {"default": GaussianProcess, "1nn": NearestNeighbor}
