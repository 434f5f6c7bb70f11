"""The stopping rule: converged once doubling the CPU time barely improves the recommendations."""

import logging

import numpy as np
from msgspec import Struct

from ...common.types import BoolArray
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from .gaussian_process import GaussianProcess

logger = logging.getLogger(__name__)

REGRET_TOLERANCE = 0.001
MIN_LABELS = 30
MAX_QUERY_DATASETS = 500


class ConvergenceState(Struct):
    """The result of the latest convergence test. A campaign stores it as JSON."""

    cpu_seconds: float = 0.0  # spent on labeling by the time of the test
    best_algorithms: list[int] = []  # the algorithm recommended for each query dataset
    is_converged: bool = False  # whether the recommendations had converged


class ConvergenceTest:
    """Evaluates the previous test's recommendations under the current posterior.

    The queries are the original datasets for which `is_usable` is True. The test needs no held-out
    labels. A dataset's own label can change its recommendation, which biases the test against
    stopping.
    """

    def __init__(self, catalogue: Catalogue, config: LearningConfig, is_usable: BoolArray) -> None:
        datasets = np.flatnonzero(is_usable & ~catalogue.is_datasetoid)[:MAX_QUERY_DATASETS]
        self._learner = GaussianProcess(catalogue, config, catalogue.take(datasets))

    def check_convergence(
        self, pool: Pool, cpu_seconds: float, previous_state: ConvergenceState
    ) -> ConvergenceState:
        """Run the test and return the new state. Call it only if `is_convergence_test_due`.

        The state is converged if the recommendations in `previous_state` have a mean predicted
        regret less than `REGRET_TOLERANCE` above that of the current ones.
        """
        regrets = self._learner.predict(pool)
        has_converged = False
        if len(previous_state.best_algorithms) == len(regrets):
            previous_regrets = regrets[np.arange(len(regrets)), previous_state.best_algorithms]
            improvement = np.mean(previous_regrets - regrets.min(axis=1))
            has_converged = bool(improvement < REGRET_TOLERANCE)
            logger.debug(
                "convergence test at %.1f CPU seconds: regret improved by %.5f (tolerance %g)",
                cpu_seconds,
                improvement,
                REGRET_TOLERANCE,
            )
        return ConvergenceState(cpu_seconds, regrets.argmin(axis=1).tolist(), has_converged)


def is_convergence_test_due(
    pool: Pool, cpu_seconds: float, previous_state: ConvergenceState
) -> bool:
    """Return whether `cpu_seconds` has doubled since the last test and `MIN_LABELS` is reached."""
    return (
        cpu_seconds >= 2 * previous_state.cpu_seconds
        and len(pool.get_labeled_problems()) >= MIN_LABELS
    )
