"""The input of a strategy, `Pool`, and its output, `Choice`.

A problem is identified by its index, which is its row in every array here and in `Catalogue`
(catalogue.py). Its label is the result of the requested algorithms on its first folds.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...common.types import BoolArray, FloatArray, IntArray
from .catalogue import Catalogue
from .learning_config import LearningConfig


class Choice(NamedTuple):
    """A strategy's request to run algorithms on the first folds of a problem.

    Attributes
    ----------
    problem : int
        The index of the problem. `pool.available[problem]` must be True.
    folds : int or None, default None
        The total number of folds that the label will have, including those already completed;
        None requests all. It must exceed `pool.completed_fold_counts[problem]`, is capped at
        `pool.max_fold_counts[problem]`, and is ignored if `pool.config.whole_labels` is True.
    algorithms : ndarray of bool, shape (algorithm_count,), optional
        True for each algorithm to run; None requests all. Those that the problem already has are
        always included. It is ignored if `pool.config.whole_labels` is True.
    """

    problem: int
    folds: int | None = None
    algorithms: BoolArray | None = None


@dataclass
class Pool:
    """The problems that a strategy chooses from, and their results so far.

    A strategy is constructed with the pool and reads it in each call of `choose(rng)`. It must not
    modify the pool: the scheduler updates it in place, with `ask` and `tell`. A problem is pending
    while its `requested_fold_counts` exceeds its `completed_fold_counts`.

    Parameters
    ----------
    catalogue : Catalogue
        Each problem's size, family and meta-features.
    config : LearningConfig
        The number of algorithms, the metric and the meta-feature settings.

    Attributes
    ----------
    is_excluded : ndarray of bool, shape (problem_count,)
        True for problems that must be neither chosen nor learned from, such as the families of
        the holdout.
    available : ndarray of bool, shape (problem_count,)
        True for problems that may be chosen now. False for those that are pending, are excluded
        or have no fold left to run, and for unlabeled ones once `max_labels` is reached.
    max_fold_counts : ndarray of int, shape (problem_count,)
        The largest number of folds that can be requested. It is below `catalogue.fold_counts` if
        the problem cannot be run, or if a replay has only some of its folds stored.
    requested_fold_counts : ndarray of int, shape (problem_count,)
        The number of folds requested so far, pending or completed.
    requested_algorithms : ndarray of bool, shape (problem_count, algorithm_count)
        True for the algorithms of each problem's latest request.
    completed_fold_counts : ndarray of int, shape (problem_count,)
        The number of folds that `scores` and `cpu_seconds` cover; 0 for an unlabeled problem.
    scores : ndarray of float, shape (problem_count, algorithm_count)
        Each algorithm's score in `config.metric`, in portfolio order; higher is better. NaN if the
        algorithm has not been run, and -inf if it failed.
    cpu_seconds : ndarray of float, shape (problem_count, algorithm_count)
        Each algorithm's CPU time, summed over the completed folds. NaN for an unlabeled problem,
        and 0 for an algorithm that was not run.
    requests : list of (int, int)
        The problem and fold count of every request, oldest first. It is append-only.
    completed_problems : list of int
        The problem of every completed request, in order of completion. It is append-only, so a
        strategy can process just the new entries. A problem labeled in steps occurs repeatedly.
    remaining_cpu_seconds : float
        The CPU budget that is neither spent nor planned for pending requests; 0 if there is no
        budget, as in a replay.
    """

    catalogue: Catalogue
    config: LearningConfig
    is_excluded: BoolArray = field(init=False)
    available: BoolArray = field(init=False)
    max_fold_counts: IntArray = field(init=False)
    requested_fold_counts: IntArray = field(init=False)
    requested_algorithms: BoolArray = field(init=False)
    completed_fold_counts: IntArray = field(init=False)
    scores: FloatArray = field(init=False)
    cpu_seconds: FloatArray = field(init=False)
    requests: list[tuple[int, int]] = field(default_factory=list)
    completed_problems: list[int] = field(default_factory=list)
    remaining_cpu_seconds: float = 0.0

    def __post_init__(self) -> None:
        problem_count = len(self.catalogue)
        self.is_excluded = np.zeros(problem_count, bool)
        self.available = np.ones(problem_count, bool)
        self.max_fold_counts = self.catalogue.fold_counts
        self.requested_fold_counts = np.zeros(problem_count, np.intp)
        self.completed_fold_counts = np.zeros(problem_count, np.intp)
        self.scores = np.full((problem_count, self.config.algorithm_count), np.nan)
        self.requested_algorithms = np.zeros(self.scores.shape, bool)
        self.cpu_seconds = np.full((problem_count, self.config.algorithm_count), np.nan)

    def get_labeled_problems(self) -> IntArray:
        """Return the problems that a learner may train on.

        Returns
        -------
        ndarray of int
            The indices of the problems that have a completed fold, are described and are not
            excluded, in ascending order.
        """
        is_labeled = self.completed_fold_counts > 0
        return (is_labeled & self.catalogue.is_described & ~self.is_excluded).nonzero()[0]

    def take(self, problems: IntArray) -> Pool:
        """Copy the completed labels of some problems into a new pool, to train a learner on.

        Parameters
        ----------
        problems : ndarray of int
            The indices of the problems to copy.

        Returns
        -------
        Pool
            A pool indexed by position in `problems`, with no exclusions and no request history.
        """
        subset = Pool(self.catalogue.take(problems), self.config)
        subset.completed_fold_counts = self.completed_fold_counts[problems]
        subset.requested_fold_counts = subset.completed_fold_counts
        subset.scores = self.scores[problems]
        subset.cpu_seconds = self.cpu_seconds[problems]
        return subset

    def exclude_problems(self, mask: BoolArray) -> None:
        """Prevent problems from being chosen or learned from.

        Parameters
        ----------
        mask : ndarray of bool, shape (problem_count,)
            True for each problem to exclude.
        """
        self.is_excluded |= mask
        self.available &= ~mask

    def freeze_problems(self, mask: BoolArray) -> None:
        """Prevent further requests for problems. Their labels can still be learned from.

        Parameters
        ----------
        mask : ndarray of bool, shape (problem_count,)
            True for each problem to freeze.
        """
        self.max_fold_counts = np.where(mask, self.requested_fold_counts, self.max_fold_counts)
        self.available &= ~mask

    def ask(
        self, problem: int, fold_count: int | None = None, algorithms: BoolArray | None = None
    ) -> tuple[int, int]:
        """Record a request, which makes the problem pending and unavailable.

        Parameters
        ----------
        problem : int
            The index of the problem.
        fold_count : int or None, default None
            The total number of folds that the label will have; None requests all.
        algorithms : ndarray of bool, shape (algorithm_count,), optional
            The algorithms to run, besides those that the problem has; None requests all.

        Returns
        -------
        tuple of (int, int)
            `problem`, and `fold_count` capped at `max_fold_counts[problem]`.
        """
        max_fold_count = self.max_fold_counts.item(problem)
        fold_count = max_fold_count if fold_count is None else min(fold_count, max_fold_count)
        self.requested_fold_counts[problem] = fold_count
        self.requested_algorithms[problem] = (
            True if algorithms is None else algorithms | ~np.isnan(self.scores[problem])
        )
        self.available[problem] = False
        self.requests.append((problem, fold_count))
        return problem, fold_count

    def tell(self, problem: int, scores: FloatArray, cpu_seconds: FloatArray) -> None:
        """Record the result of a pending request. A problem with folds left becomes available.

        Parameters
        ----------
        problem : int
            The index of the problem.
        scores : ndarray of float, shape (algorithm_count,)
            Each algorithm's score over all folds requested so far.
        cpu_seconds : ndarray of float, shape (algorithm_count,)
            Each algorithm's CPU time, summed over the same folds.
        """
        fold_count = self.requested_fold_counts.item(problem)
        self.completed_fold_counts[problem] = fold_count
        self.scores[problem] = scores
        self.cpu_seconds[problem] = cpu_seconds
        if fold_count < self.max_fold_counts.item(problem):
            self.available[problem] = not self.is_excluded[problem]
        self.completed_problems.append(problem)
