"""Decide what to describe and label next: the holdout, then the strategy's choices, in budget."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...common.config.settings import Budget
from ...common.config.shared_work import group_by_shared_work
from ...common.types import FloatArray, IntArray
from ..learners.cost_model import CostModel
from ..learners.stopping import ConvergenceState, ConvergenceTest, is_convergence_test_due
from ..metadata.aggregation import PooledScore, to_pool_score
from ..metadata.pool import Pool
from ..storage.schema import Attribute
from ..storage.writer import CampaignWriter
from ..strategies import resolve_strategy
from ..strategies.base import Strategy, StrategyFactory, request_next_problem
from ..strategies.elimination import AlgorithmSelector
from .description_queue import DescriptionQueue

logger = logging.getLogger(__name__)

# A label that is predicted to take longer is split by fold, so that idle workers can share it.
MAX_UNSPLIT_SECONDS = 10
# It is not split if no algorithm takes this long, as the many jobs of a wide portfolio suffice.
MIN_SPLIT_JOB_SECONDS = 3
# The share of a CPU budget for describing problems that have not been chosen.
DESCRIPTION_BUDGET_SHARE = 0.15
# The share of the uncommitted CPU budget that one request for a partial label may plan to use.
REQUEST_BUDGET_SHARE = 0.5


class LabelRequest(NamedTuple):
    """Run algorithms on the first `fold_count` folds of a problem."""

    problem: int
    fold_count: int
    split_by_fold: bool = False
    use_racing: bool = False
    algorithms: Sequence[int] | None = None  # None requests all
    fold_seconds: Sequence[float] | None = None  # the predicted cost of a run, by algorithm


class Planner:
    """Owns the pool, and stores each choice that it makes.

    The problems in `holdout` are labeled first, and their families are excluded from learning.
    `label_goal` is the number of labels at which the campaign ends.
    """

    def __init__(
        self,
        writer: CampaignWriter,
        pool: Pool,
        strategy: str | StrategyFactory,
        budget: Budget,
        holdout: list[int],
    ) -> None:
        self.pool, self.holdout = pool, holdout
        self._writer = writer
        self._strategy_name, self._create_strategy = resolve_strategy(strategy)
        self._jobs_per_label = len(group_by_shared_work(writer.settings.portfolio.algorithms))
        # Both are built on first use, and again after more problems have been described.
        self._strategy: Strategy | None = None
        self._cost_model: CostModel | None = None
        pool.exclude_problems(np.isin(pool.catalogue.family, pool.catalogue.family[holdout]))
        is_reachable = pool.available | (pool.requested_fold_counts > 0)
        is_reachable[holdout] = True
        self._reachable_count = int(is_reachable.sum())
        self._is_over_budget = np.zeros(len(pool.available), bool)  # unavailable only for that
        self._selector = AlgorithmSelector(pool)
        self.set_budget(budget)
        needs_description = (pool.max_fold_counts > 0) & ~pool.catalogue.is_described
        self.descriptions = DescriptionQueue(
            writer.get_problems(), np.flatnonzero(needs_description).tolist()
        )
        self._describe_seconds = 0.0  # as of the last batch
        stored_state = writer.get_attribute(Attribute.CONVERGENCE, ConvergenceState)
        self._convergence = stored_state or ConvergenceState()

    @property
    def has_converged(self) -> bool:
        """Whether the budget asks to stop at convergence, and the campaign has converged."""
        return self.budget.until_stable and self._convergence.is_converged

    @property
    def description_goal(self) -> int:
        """The number of problems that are described, or are expected to be soon."""
        queued_count = len(self.descriptions) if self._get_description_allowance() > 0 else 0
        described_count = int(self.pool.catalogue.is_described.sum())
        return described_count + len(self.descriptions.in_flight) + queued_count

    @property
    def is_describing(self) -> bool:
        """Whether choices should wait, because more batches of descriptions may follow."""
        has_batches = bool(self.descriptions and self.descriptions.in_flight)
        return has_batches and self._get_description_allowance() > 0

    def set_budget(self, budget: Budget) -> None:
        """Replace the budget. Requests that were already made stay."""
        self.budget, self.label_goal = budget, self._reachable_count
        if budget.max_labels is not None:
            self.label_goal = min(self.label_goal, budget.max_labels)
        self.pool.available |= self._is_over_budget
        self._is_over_budget[:] = False

    def list_unfinished_requests(self, capacity: int) -> list[LabelRequest]:
        """Return the stored choices that have no label yet, oldest first."""
        return [
            self._create_request(choice.problem, choice.fold_count, capacity)
            for choice in self._writer.get_choices()
            if not choice.is_done
        ]

    def restrict_request(self, request: LabelRequest) -> LabelRequest:
        """Leave out of an unfinished `request` the algorithms that the default strategy would."""
        if self._strategy_name != "default" or request.problem in self.holdout:
            return request
        if (is_selected := self._selector.select_algorithms()) is None:
            return request
        self.pool.requested_algorithms[request.problem] = is_selected
        return request._replace(algorithms=np.flatnonzero(is_selected).tolist())

    def plan_descriptions(self) -> list[int]:
        """Return the problems to describe now: all of them, or a batch within a CPU budget."""
        if not self.descriptions or self.budget.cpu_seconds is None:
            return self.descriptions.take_problems()
        if self.descriptions.in_flight or self._get_description_allowance() <= 0:
            return []
        fold_seconds = self._predict_fold_seconds()[self.pool.catalogue.is_described]
        if (
            len(fold_seconds)
            and fold_seconds.min() > REQUEST_BUDGET_SHARE * self.budget.cpu_seconds
        ):
            return []  # the budget may barely suffice for one label
        self._describe_seconds = self._writer.get_describe_cpu_seconds()
        return self._take_description_batch(self._get_description_allowance())

    def plan_extra_descriptions(self, spent_seconds: float) -> list[int]:
        """Return a batch beyond the budget's share, if no described problem is left to choose."""
        if not self.descriptions or self.descriptions.in_flight or not self._lacks_candidates():
            return []
        uncommitted_seconds = self._get_uncommitted_seconds(spent_seconds)
        return self._take_description_batch(DESCRIPTION_BUDGET_SHARE * uncommitted_seconds)

    def plan_next_request(self, capacity: int, spent_seconds: float = 0) -> LabelRequest | None:
        """Choose and store the next request, or return None if there is none for now.

        `capacity` is the number of jobs that can be in flight, and `spent_seconds` the campaign's
        CPU time so far.
        """
        uncommitted_seconds = self._get_uncommitted_seconds(spent_seconds)
        if uncommitted_seconds <= 0:
            return None  # another label would take the CPU time that the pending ones need
        choice, strategy_name = self._choose_holdout_problem(), "holdout"
        if choice is None:
            choice, strategy_name = (
                self._choose_with_strategy(uncommitted_seconds),
                self._strategy_name,
            )
        if choice is None:
            return None
        self._writer.add_choice(*choice, strategy_name)
        request = self._create_request(*choice, capacity)
        logger.debug("strategy %s chose %s", strategy_name, request)
        return request

    def add_description(self, problem: int, features: Mapping[str, float]) -> None:
        self.pool.catalogue.set_features(problem, features)
        self.descriptions.remove_problem(problem)
        self._strategy = self._cost_model = None

    def add_label(self, problem: int, scores: Mapping[int, PooledScore]) -> None:
        """Give the pool a completed label, by algorithm index, and test for convergence."""
        config = self.pool.config
        values = np.full(config.algorithm_count, np.nan)
        cpu_seconds = np.zeros(config.algorithm_count)
        for algorithm, pooled in scores.items():
            values[algorithm] = to_pool_score(pooled.status, pooled.scores.get(config.score_name))
            cpu_seconds[algorithm] = pooled.cpu_seconds
        self.pool.tell(problem, values, cpu_seconds)
        if self.budget.until_stable and not self.has_converged:
            self._update_convergence()

    def _count_remaining_labels(self) -> int:
        return self.label_goal - int(np.count_nonzero(self.pool.requested_fold_counts))

    def _get_description_allowance(self) -> float:
        cpu_budget = self.budget.cpu_seconds or math.inf
        return DESCRIPTION_BUDGET_SHARE * cpu_budget - self._describe_seconds

    def _take_description_batch(self, max_seconds: float) -> list[int]:
        if max_seconds <= 0:
            return []
        measured_seconds = self._writer.get_describe_seconds_by_problem()
        return self.descriptions.take_batch(max_seconds, measured_seconds)

    def _lacks_candidates(self) -> bool:
        """Return whether more labels are due, but no available problem is described."""
        has_candidate = (self.pool.available & self.pool.catalogue.is_described).any()
        return not has_candidate and not self.has_converged and self._count_remaining_labels() > 0

    def _get_uncommitted_seconds(self, spent_seconds: float) -> float:
        """Return the remaining CPU budget, less the predicted cost of the pending labels."""
        if self.budget.cpu_seconds is None:
            return math.inf
        pending_fold_counts = self.pool.requested_fold_counts - self.pool.completed_fold_counts
        problems = np.flatnonzero(pending_fold_counts)
        pending_seconds = float(
            self._predict_request_seconds(problems) @ pending_fold_counts[problems]
        )
        return self.budget.cpu_seconds - spent_seconds - pending_seconds

    def _predict_fold_seconds(self) -> FloatArray:
        self._cost_model = self._cost_model or CostModel(self.pool)
        return self._cost_model.predict_fold_seconds()

    def _predict_request_seconds(self, problems: IntArray | int) -> FloatArray:
        """Predict the seconds of one fold of each problem, for its requested algorithms only."""
        seconds = self._predict_fold_seconds()[problems]
        assert self._cost_model is not None
        share = self._cost_model.get_cost_share(self.pool.requested_algorithms[problems])
        return np.asarray(seconds * share)

    def _choose_holdout_problem(self) -> tuple[int, int] | None:
        pool = self.pool
        if self._count_remaining_labels() > 0:
            for problem in self.holdout:
                requested_count = pool.requested_fold_counts[problem]
                is_pending = requested_count > pool.completed_fold_counts[problem]
                if not is_pending and requested_count < pool.max_fold_counts[problem]:
                    return pool.ask(problem)
        return None

    def _choose_with_strategy(self, uncommitted_seconds: float) -> tuple[int, int] | None:
        def count_affordable_folds(problem: int) -> int:
            max_seconds = REQUEST_BUDGET_SHARE * uncommitted_seconds
            fold_count = max_seconds / self._predict_fold_seconds()[problem]
            return int(np.clip(fold_count, 1, pool.max_fold_counts[problem]))

        pool = self.pool
        if self._count_remaining_labels() <= 0:
            # Partial labels may still grow.
            self._is_over_budget |= pool.available & (pool.requested_fold_counts == 0)
            pool.available &= ~self._is_over_budget
        if self.has_converged or not pool.available.any():
            return None
        pool.remaining_cpu_seconds = uncommitted_seconds if self.budget.cpu_seconds else 0
        if self._strategy is None:
            self._strategy = self._create_strategy(pool)
        # Seeded by the request count, so that resuming a campaign does not change its choices.
        rng = np.random.default_rng([self._writer.settings.protocol.seed, len(pool.requests)])
        return request_next_problem(self._strategy, pool, rng, count_affordable_folds)

    def _create_request(self, problem: int, fold_count: int, capacity: int) -> LabelRequest:
        label_seconds = self._predict_fold_seconds()[problem]
        assert self._cost_model is not None
        return LabelRequest(
            problem,
            fold_count,
            split_by_fold=self._should_split_by_fold(problem, capacity),
            use_racing=self.budget.drop_losers and problem not in self.holdout,
            algorithms=np.flatnonzero(self.pool.requested_algorithms[problem]).tolist(),
            fold_seconds=(label_seconds * self._cost_model.get_cost_shares()).tolist(),
        )

    def _should_split_by_fold(self, problem: int, capacity: int) -> bool:
        """Return whether the label is expensive, or too few jobs follow it to fill the slots."""
        pool = self.pool
        new_fold_count = pool.requested_fold_counts[problem] - pool.completed_fold_counts[problem]
        predicted_seconds = self._predict_request_seconds(problem) * new_fold_count
        later_job_count = self._count_remaining_labels() * self._jobs_per_label
        assert self._cost_model is not None
        shares = self._cost_model.get_cost_shares()[pool.requested_algorithms[problem]]
        longest_seconds = predicted_seconds * shares.max(initial=0) / (shares.sum() or 1)
        is_long = (
            predicted_seconds > MAX_UNSPLIT_SECONDS and longest_seconds > MIN_SPLIT_JOB_SECONDS
        )
        return bool(is_long or later_job_count < capacity)

    def _update_convergence(self) -> None:
        pool = self.pool
        if self.descriptions.in_flight:
            return
        cpu_seconds = float(pool.cpu_seconds[pool.get_labeled_problems()].sum())
        if is_convergence_test_due(pool, cpu_seconds, self._convergence):
            is_usable = pool.catalogue.is_described & ~pool.is_excluded
            test = ConvergenceTest(pool.catalogue, pool.config, is_usable)
            self._convergence = test.check_convergence(pool, cpu_seconds, self._convergence)
            self._writer.set_attribute(Attribute.CONVERGENCE, self._convergence)
            logger.debug("convergence test at %.1f s of CPU: %s", cpu_seconds, self.has_converged)
