"""The score matrix on original datasets, from which the sections on configurations are built."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from ...common.types import BoolArray, FloatArray, IntArray
from ...scheduler.learners.shortlist import iter_greedy_gains
from ...scheduler.metadata.baselines import compute_test_regrets, get_training_datasets
from ...scheduler.metadata.pool import Pool
from ...scheduler.storage.reader import CampaignReader
from ...scheduler.storage.records import ProblemRecord
from ..missing_scores import complete_scores

SPLIT_COUNT = 10


@dataclass
class DatasetScores:
    """The labeled original datasets, or the datasetoids if there is none.

    Each matrix has a row per entry of `problems`, and a column per entry of `algorithms`, which
    holds the portfolio index of each algorithm that has a score. `pool` has the same rows.
    """

    pool: Pool
    problems: list[ProblemRecord]
    algorithms: IntArray
    names: list[str]
    model_families: dict[str, IntArray]  # each family's columns, in portfolio order
    scores: FloatArray  # NaN where the algorithm did not run
    best_scores: FloatArray  # by problem, with estimates for those
    regrets: FloatArray  # with the same estimates

    @property
    def noun(self) -> str:
        return "datasetoid" if self.problems[0].is_datasetoid else "dataset"

    @cached_property
    def splits(self) -> list[tuple[BoolArray, FloatArray]]:
        """Each fold's test rows, and the regrets of the others. Empty if all rows are related.

        Missing scores are estimated within the training rows, so no test score affects a choice.
        """
        catalogue = self.pool.catalogue
        folds = np.unique(catalogue.family, return_inverse=True)[1] % SPLIT_COUNT
        masks = [folds == fold for fold in np.unique(folds)] if folds.any() else []
        return [
            (mask, compute_test_regrets(self.scores[~mask], catalogue.baseline_scores[~mask]))
            for mask in masks
        ]

    def select_held_out(self, columns: IntArray, size: int) -> IntArray:
        """Return for each row a greedy shortlist of `columns`, from its split's training rows.

        Its first member has the least mean regret there.
        """
        shortlists = np.empty((len(self.problems), min(size, len(columns))), np.intp)
        for is_test, training_regrets in self.splits:
            regrets = training_regrets[:, columns]
            first = int(regrets.sum(axis=0).argmin())
            steps = islice(iter_greedy_gains(regrets, np.ones(len(regrets)), first), size - 1)
            shortlists[is_test] = columns[[first, *(member for member, _ in steps)]]
        return shortlists

    def get_regrets(self, shortlists: IntArray) -> FloatArray:
        """Return each row's regrets of the columns in the same row of `shortlists`."""
        return np.take_along_axis(self.regrets, shortlists, axis=1)


def load_dataset_scores(reader: CampaignReader, pool: Pool) -> DatasetScores | None:
    """Select the rows and columns from the campaign's `pool`. Return None if none has a score."""
    rows = get_training_datasets(pool)
    rows = rows[np.isfinite(pool.scores[rows]).any(axis=1)]
    if not len(rows):
        return None
    pool, problems = pool.take(rows), reader.get_problems()
    algorithms = np.flatnonzero(~np.isnan(pool.scores).all(axis=0))
    scores, baseline_scores = pool.scores[:, algorithms], pool.catalogue.baseline_scores
    completed = complete_scores(scores, baseline_scores, pool.config.score_name)
    families = list(reader.settings.portfolio.families.items())
    columns_by_family = defaultdict(list)
    for column, algorithm in enumerate(algorithms):
        columns_by_family[families[algorithm][1]].append(column)
    regrets = compute_test_regrets(completed, baseline_scores)
    mean_regrets = regrets.mean(axis=0)
    ranked_families = sorted(columns_by_family.items(), key=lambda f: mean_regrets[f[1]].min())
    return DatasetScores(
        pool=pool,
        problems=[problems[row] for row in rows],
        algorithms=algorithms,
        names=[families[algorithm][0] for algorithm in algorithms],
        model_families={name: np.array(columns) for name, columns in ranked_families},
        scores=scores,
        best_scores=np.fmax.reduce(completed, axis=1),
        regrets=regrets,
    )
