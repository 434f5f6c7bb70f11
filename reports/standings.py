"""Rank a campaign's algorithms on its original datasets and, apart from them, its datasetoids."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from ..common.config.portfolio import Portfolio
from ..common.metrics import orient_score
from ..common.regret import compute_regrets, find_best_algorithm
from ..common.types import FloatArray
from ..scheduler.storage.comparison import load_rule_effects
from ..scheduler.storage.guessing import find_unlearned_problems, load_guessing_scores
from ..scheduler.storage.loading import load_baseline_scores, load_whole_label_scores
from ..scheduler.storage.reader import CampaignReader
from .missing_scores import complete_scores, replace_failures


class AlgorithmStanding(Struct):
    """An algorithm's record on the problems of one kind that are labeled on all folds.

    Where it has no score, as when the strategy did not run it, wins and means use an estimate.

    Attributes
    ----------
    name : str
        The algorithm, or "tie" if the portfolio has a tie margin.
    wins : float
        The problems on which it is best. Equal scores share a win, and a problem has no winner
        unless an algorithm is clearly better than guessing.
    mean_regret, mean_score : float or None
        The means over all those problems. A failure counts as always predicting the majority class.
    problems : int
        The number of problems on which it has a score or failed.
    accuracy_change : float or None
        The mean change in its plain accuracy from its own `predict` to the tuned decision rule.
    family : str or None
        Its model family, or None for "tie".
    """

    name: str
    wins: float
    mean_regret: float | None
    mean_score: float | None = None
    problems: int = 0
    accuracy_change: float | None = None
    family: str | None = None


class RankedProblems(Struct):
    """The problems behind a list of standings. `Status` documents the fields."""

    count: int = 0
    guessing_score: float | None = None
    unlearned_count: int = 0
    missing_score_count: int = 0


class Ranking(NamedTuple):
    problems: RankedProblems
    standings: list[AlgorithmStanding]


def rank_algorithms(reader: CampaignReader) -> list[Ranking]:
    """Return the ranking on original datasets, and that on datasetoids."""
    portfolio, score_name = reader.settings.portfolio, reader.settings.score_name
    labeled_problems, labeled_scores = load_whole_label_scores(reader, score_name)
    is_datasetoid = np.array([problem.is_datasetoid for problem in reader.get_problems()], bool)
    baseline_scores = load_baseline_scores(reader, score_name)
    guessing_scores = load_guessing_scores(reader, score_name)
    unlearned_problems = list(find_unlearned_problems(reader))
    families, rankings = portfolio.families, []
    for kind in (False, True):
        mask = (is_datasetoid[labeled_problems] == kind) & ~np.isnan(labeled_scores).all(axis=1)
        problems, is_observed = labeled_problems[mask], ~np.isnan(labeled_scores[mask])
        scores = complete_scores(labeled_scores[mask], baseline_scores[problems], score_name)
        is_unlearned = np.isin(problems, unlearned_problems)
        wins = _count_wins(portfolio, scores[~is_unlearned])
        mean_regrets = _average_columns(compute_regrets(scores, baseline_scores[problems]))
        mean_scores = _average_columns(replace_failures(scores, baseline_scores[problems]))
        problem_counts = dict(enumerate(is_observed.sum(axis=0).tolist()))
        effects = load_rule_effects(reader, is_datasetoid=kind) if len(problems) else {}
        standings = [
            AlgorithmStanding(
                name,
                float(wins[index]),
                mean_regrets.get(index),
                orient_score(score_name, mean_scores.get(index)),
                problem_counts.get(index, 0),
                effects[index].accuracy_change if index in effects else None,
                families.get(name),
            )
            for index, name in enumerate(portfolio.outcomes if len(problems) else ())
        ]
        standings.sort(
            key=lambda entry: math.inf if entry.mean_regret is None else entry.mean_regret
        )
        guessing_score = _average_columns(guessing_scores[problems, None]).get(0)
        summary = RankedProblems(
            len(problems),
            orient_score(score_name, guessing_score),
            int(is_unlearned.sum()),
            int((~is_observed & ~np.isnan(scores)).sum()),
        )
        rankings.append(Ranking(summary, standings))
    return rankings


def _count_wins(portfolio: Portfolio, scores: FloatArray) -> FloatArray:
    """Return the wins of each of `portfolio.outcomes` over the rows of `scores`."""
    if portfolio.tie_margin is None:
        is_best = np.isfinite(scores) & (scores == np.fmax.reduce(scores, axis=1, keepdims=True))
        return np.asarray((is_best / is_best.sum(axis=1, keepdims=True).clip(1)).sum(axis=0))
    winners = np.array(
        [find_best_algorithm(row, portfolio.tie_margin) for row in scores.tolist()], np.intp
    )
    return np.bincount(winners[winners >= 0], minlength=len(portfolio.outcomes)).astype(float)


def _average_columns(values: FloatArray) -> dict[int, float]:
    """Return the mean of each column that has a value other than NaN, by column index."""
    means = pd.DataFrame(values).mean().tolist()
    return {index: mean for index, mean in enumerate(means) if not math.isnan(mean)}
