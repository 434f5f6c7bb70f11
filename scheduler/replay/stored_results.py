"""A campaign's stored labels as arrays, from which a simulation answers a strategy's requests."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ...common.messaging.status import RunStatus
from ...common.types import BoolArray, FloatArray, IntArray
from ..metadata.aggregation import ProblemResults, score_first_folds, sort_by_fold
from ..metadata.catalogue import Catalogue
from ..metadata.learning_config import LearningConfig
from ..metadata.pool import Pool
from ..storage.loading import load_pool
from ..storage.reader import CampaignReader


@dataclass
class StoredResults:
    """`scores` and `seconds` are indexed by problem, fold count minus one, and algorithm."""

    problem_ids: IntArray
    catalogue: Catalogue
    max_fold_counts: IntArray
    scores: FloatArray
    seconds: FloatArray
    describe_seconds: FloatArray
    total_seconds: FloatArray  # of describing each problem and running all of its stored folds

    def take(self, problems: IntArray | BoolArray) -> StoredResults:
        arrays = self.scores, self.seconds, self.describe_seconds, self.total_seconds
        return StoredResults(
            self.problem_ids[problems],
            self.catalogue.take(problems),
            self.max_fold_counts[problems],
            *(array[problems] for array in arrays),
        )

    @property
    def final_scores(self) -> FloatArray:
        """The scores from all stored folds, by problem and algorithm."""
        return self.scores[np.arange(len(self.max_fold_counts)), self.max_fold_counts - 1]

    @property
    def cpu_seconds(self) -> float:
        return float(self.total_seconds.sum())

    def create_empty_pool(self, config: LearningConfig) -> Pool:
        """Return a pool without labels, in which only the stored folds can be requested."""
        pool = Pool(self.catalogue, config)
        pool.max_fold_counts = self.max_fold_counts
        return pool

    def create_full_pool(self, config: LearningConfig, is_labeled: BoolArray | bool = True) -> Pool:
        """Return a pool with the final scores of the problems that `is_labeled` selects."""
        pool = self.create_empty_pool(config)
        pool.requested_fold_counts = pool.completed_fold_counts = self.max_fold_counts * is_labeled
        pool.scores = np.where(pool.completed_fold_counts[:, None] > 0, self.final_scores, np.nan)
        return pool


def load_stored_results(
    reader: CampaignReader, config: LearningConfig, max_problem_count: int | None = None
) -> tuple[StoredResults, Pool]:
    """Return the results of the described problems that have a score, and the campaign's pool.

    Above `max_problem_count` the problems are sampled. With `config.whole_labels` only the final
    scores are loaded.
    """
    pool = load_pool(reader, config)
    problems = np.flatnonzero(pool.catalogue.is_described & np.isfinite(pool.scores).any(axis=1))
    if max_problem_count and len(problems) > max_problem_count:
        is_datasetoid = pool.catalogue.is_datasetoid[problems]
        problems = _sample_problems(problems, is_datasetoid, max_problem_count)
    fold_counts = pool.completed_fold_counts[problems]
    shape = len(problems), fold_counts.max(initial=1), config.algorithm_count
    scores, seconds = np.full((2, *shape), np.nan)
    if not config.whole_labels:
        for index, problem in enumerate(problems.tolist()):
            results = reader.get_fold_results(problem)
            _fill_partial_labels(results, config.score_name, scores[index], seconds[index])
    final = np.arange(len(problems)), fold_counts - 1
    scores[final], seconds[final] = pool.scores[problems], pool.cpu_seconds[problems]
    if not seconds[final].any():  # imported without times: each label costs one second
        seconds[final] = 1 / config.algorithm_count
    seconds_by_problem = reader.get_describe_seconds_by_problem()
    describe_seconds = np.array([seconds_by_problem[problem] for problem in problems.tolist()])
    total_seconds = describe_seconds + seconds[final].sum(axis=1)
    catalogue = pool.catalogue.take(problems)
    stored = StoredResults(
        problems, catalogue, fold_counts, scores, seconds, describe_seconds, total_seconds
    )
    return stored, pool


def _sample_problems(problems: IntArray, is_datasetoid: BoolArray, size: int) -> IntArray:
    """Sample at random, with up to half reserved for datasets: only they can be tested on."""
    order = np.random.default_rng(0).permutation(len(problems))
    is_dataset = ~is_datasetoid[order]
    is_reserved = is_dataset & (np.cumsum(is_dataset) <= size // 2)
    return np.sort(problems[order[np.argsort(~is_reserved, kind="stable")[:size]]])


def _fill_partial_labels(
    results: ProblemResults, metric: str, scores: FloatArray, seconds: FloatArray
) -> None:
    """Fill one problem's `scores` and `seconds` for every number of first folds."""
    for algorithm, results_by_fold in results.items():
        folds = sort_by_fold(results_by_fold)[: len(scores)]
        seconds[: len(folds), algorithm] = np.cumsum([fold.cpu_seconds for fold in folds])
        scored_folds = list(takewhile(lambda fold: fold.score_statistics is not None, folds))
        scored_count = len(scored_folds)
        is_dropped = any(fold.status == RunStatus.DROPPED for fold in folds)
        scores[scored_count:, algorithm] = np.nan if is_dropped else -np.inf
        if scored_folds:
            partial_scores = score_first_folds(scored_folds, [metric], range(1, scored_count + 1))
            scores[:scored_count, algorithm] = partial_scores[metric]
