"""The `Strategy` protocol, and the validation of a strategy's choices."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ...common.errors import InputError
from ..metadata.pool import Choice, Pool


class Strategy(Protocol):
    """Chooses the next problem to label from the pool that it was constructed with."""

    def choose(self, rng: np.random.Generator) -> Choice | int | None:
        """Return an available problem, as a `Choice` or an index, or None to wait for results.

        An index requests all folds. `rng` must be the only source of randomness.
        """


# Called with the pool, and called again whenever more problems have been described.
StrategyFactory = Callable[[Pool], Strategy]


def request_next_problem(
    strategy: Strategy,
    pool: Pool,
    rng: np.random.Generator,
    get_max_new_folds: Callable[[int], int] | None = None,
) -> tuple[int, int] | None:
    """Get the next choice of `strategy`, validate it, and record it in `pool` as pending.

    Returns the problem and its requested fold count, or None if the strategy chose nothing. Raises
    `InputError` if the problem is not available or the choice adds no fold. For a problem,
    `get_max_new_folds` gives the most folds that a partial label may add.
    """
    choice = strategy.choose(rng)
    if choice is None:
        return None
    problem, fold_count, algorithms = (
        Choice(*choice) if isinstance(choice, tuple) else Choice(choice)
    )
    if not 0 <= problem < len(pool.available) or not pool.available.item(problem):
        raise InputError(
            f"strategy {type(strategy).__name__} chose problem {problem}, which is not available; "
            "choose an index at which pool.available is True"
        )
    if pool.config.whole_labels:
        return pool.ask(int(problem))
    if algorithms is not None:
        algorithms = np.asarray(algorithms)
        if (
            algorithms.dtype != bool
            or algorithms.shape != pool.scores.shape[1:]
            or not algorithms.any()
        ):
            raise InputError(
                f"strategy {type(strategy).__name__} chose invalid algorithms; expected a mask of "
                f"{pool.config.algorithm_count} booleans, of which at least one is True"
            )
    if fold_count is None:
        return pool.ask(int(problem), None, algorithms)
    if fold_count <= pool.completed_fold_counts[problem]:
        raise InputError(
            f"strategy {type(strategy).__name__} chose folds={fold_count} for problem {problem}; "
            f"folds must exceed its completed fold count, {pool.completed_fold_counts[problem]}"
        )
    if get_max_new_folds:
        max_fold_count = pool.completed_fold_counts[problem] + get_max_new_folds(problem)
        fold_count = min(fold_count, max_fold_count)
    return pool.ask(int(problem), int(fold_count), algorithms)
