"""Simulate one campaign, by answering a strategy's requests with stored results."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...common.types import FloatArray
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from ..strategies.base import StrategyFactory, request_next_problem
from .stored_results import StoredResults

# The CPU checkpoints, as fractions of the cost of all labels. The inner ones double each time, so
# that they include the budgets over which savings are averaged: 5, 10, 20 and 40%.
CPU_SHARES = (0.001, *(0.05 * 2.0**power for power in range(-5, 4)), 1.0)


@dataclass(frozen=True)
class SimulationConfig:
    """The settings of a simulated campaign.

    Attributes
    ----------
    learning_config : LearningConfig
        The config of the pool that the strategy receives.
    in_flight : int
        The maximum number of pending requests.
    label_checkpoints : tuple of int
        The label counts at which the learner is evaluated, in ascending order.
    max_labels : int or None
        The number of labeled problems at which the campaign ends; None for no limit.
    """

    learning_config: LearningConfig
    in_flight: int
    label_checkpoints: tuple[int, ...]
    max_labels: int | None

    @property
    def checkpoint_count(self) -> int:
        """The number of CPU checkpoints and label checkpoints."""
        return len(CPU_SHARES) + len(self.label_checkpoints)


class CampaignSimulation:
    """A discrete-event simulation of one strategy on `stored_results`.

    Attributes
    ----------
    pool : Pool
        The strategy's pool. It holds only the results of completed requests.
    cpu_seconds : float
        The CPU time used so far, including that of describing every problem.
    label_count : int
        The number of problems that have a completed request.
    """

    def __init__(
        self,
        stored_results: StoredResults,
        config: SimulationConfig,
        strategy_factory: StrategyFactory,
        rng: np.random.Generator,
    ) -> None:
        self._stored_results = stored_results
        self._config = config
        self._rng = rng
        self.pool = stored_results.create_empty_pool(config.learning_config)
        self._strategy = strategy_factory(self.pool)
        self.cpu_seconds = float(stored_results.describe_seconds.sum())
        self.label_count = 0

    def iterate_checkpoints(self) -> Iterator[tuple[int, Pool]]:
        """Run the simulation, and yield the index of each checkpoint and the pool at that time.

        Indices number `CPU_SHARES` first and `label_checkpoints` after them. Without a binding
        `max_labels`, the last CPU checkpoint yields a fully labeled pool instead of `self.pool`.
        """
        config = self._config
        problem_count = len(self.pool.catalogue)
        total_seconds = self._stored_results.cpu_seconds
        cpu_checkpoints = [(share * total_seconds, i) for i, share in enumerate(CPU_SHARES)]
        label_checkpoints = [
            (label_count, i)
            for i, label_count in enumerate(config.label_checkpoints, start=len(CPU_SHARES))
        ]
        # The fully labeled pool does not depend on the order of requests, so it is not simulated.
        labels_all_problems = config.max_labels is None or config.max_labels >= problem_count
        if labels_all_problems:
            cpu_checkpoints.pop()
        for next_cpu_seconds in self.iterate_completions():
            while label_checkpoints and self.label_count >= label_checkpoints[0][0]:
                yield label_checkpoints.pop(0)[1], self.pool
            while cpu_checkpoints and next_cpu_seconds > cpu_checkpoints[0][0]:
                self.cpu_seconds, index = cpu_checkpoints.pop(0)
                yield index, self.pool
            if not cpu_checkpoints and not label_checkpoints:
                break
        for _, index in cpu_checkpoints + label_checkpoints:
            yield index, self.pool
        if labels_all_problems:
            self.label_count, self.cpu_seconds = problem_count, total_seconds
            yield len(CPU_SHARES) - 1, self._stored_results.create_full_pool(config.learning_config)

    def iterate_completions(self) -> Iterator[float]:
        """Run the simulation, and yield the total CPU seconds at which each request completes.

        Each value is yielded before the result is added to the pool. Pending requests run
        concurrently.
        """
        pool, stored_results = self.pool, self._stored_results
        max_labels = math.inf if self._config.max_labels is None else self._config.max_labels
        # A heap of (completion time, problem, fold count, previously completed fold count).
        pending: list[tuple[float, int, int, int]] = []
        current_time, cpu_seconds, started_count = 0.0, self.cpu_seconds, 0
        while True:
            while len(pending) < self._config.in_flight and started_count < max_labels:
                request = request_next_problem(self._strategy, pool, self._rng)
                if request is None:
                    break
                problem, fold_count = request
                previous_fold_count = pool.completed_fold_counts.item(problem)
                duration = float(self._get_seconds(problem, fold_count).sum())
                if previous_fold_count:
                    duration -= float(pool.cpu_seconds[problem].sum())
                else:
                    started_count += 1
                heapq.heappush(
                    pending, (current_time + duration, problem, fold_count, previous_fold_count)
                )
            if not pending:
                return
            cpu_seconds += (pending[0][0] - current_time) * len(pending)
            yield cpu_seconds
            current_time, problem, fold_count, previous_fold_count = heapq.heappop(pending)
            scores = stored_results.scores[problem, fold_count - 1]
            scores = np.where(pool.requested_algorithms[problem], scores, np.nan)
            pool.tell(problem, scores, self._get_seconds(problem, fold_count))
            self.cpu_seconds = cpu_seconds
            if not previous_fold_count:
                self.label_count += 1

    def _get_seconds(self, problem: int, fold_count: int) -> FloatArray:
        """Return the seconds of the first folds, with 0 for an algorithm that was not requested."""
        seconds = self._stored_results.seconds[problem, fold_count - 1]
        return np.asarray(np.nan_to_num(seconds) * self.pool.requested_algorithms[problem])
