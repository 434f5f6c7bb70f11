"""Rank the models by their posterior score, and report whether labeling can stop."""

import numpy as np
from msgspec import Struct

from .answer_log import Conflict, LabelState
from .metrics import ACCURACY
from .sheets import OpenSheet
from .snapshot import CommitteeSnapshot
from .stopping import count_missing_labels, is_stop_allowed

MIN_TIE_PROBABILITY = 0.1


class ScoreEstimate(Struct):
    """An entry of `Standings.ranking`, which documents the fields."""

    algorithm: str
    score: float
    accuracy: float
    probability: float


class Standings(Struct, kw_only=True):
    """The current ranking of a `Session`'s algorithms or pretrained models.

    Attributes
    ----------
    labels : int
        Number of labeled rows, including those labeled in the data.
    metric : str
        The metric of the scores, as `select` accepts it.
    metric_note : str or None
        Why the default metric is not accuracy; None if it is, or if a metric was given.
    margin : float
        Score difference that counts as a tie; 0.01 is one percentage point.
    leader : str or None
        The algorithm with the highest estimated score; None if none is trained.
    confidence : float
        Probability that `leader` is within `margin` of the best; 0 without a leader.
    can_stop : bool
        Whether `confidence` is at least 0.9 and there are enough labels: none in
        `missing_labels`, and 20 in all for pretrained models or 100 for retrained algorithms.
        Any number is enough if no row is left to query.
    missing_labels : dict of str to int
        The number of further labels that each class needs before labeling can stop.
    tied : list of str
        The other algorithms whose probability of being within `margin` is at least 0.1.
    ranking : list of ScoreEstimate
        Each trained `algorithm`, by descending estimated `score` (from 0 to 1), with its
        `probability` of being within `margin` of the best, and its estimated `accuracy`. For the
        F1 of one class, that is the accuracy in telling this class from the others.
    failed : dict of str to str
        The error message of each algorithm that failed in the last training.
    conflicts : list of Conflict
        The rows whose answers disagree. Each has its `row_number` (from one, as in files), the
        `label` that counts, and all `answers` in order, with their `label`, `source` (a file's or
        a user's name) and `saved_at` (ISO 8601). The last two are None for old answers.
    sheets : list of OpenSheet
        The files of questions that are out, with their `path`, `reserved_row_count` and
        `written_at`.
    """

    labels: int
    metric: str
    metric_note: str | None
    margin: float
    leader: str | None = None
    confidence: float = 0.0
    can_stop: bool = False
    missing_labels: dict[str, int] = {}
    tied: list[str] = []
    ranking: list[ScoreEstimate] = []
    failed: dict[str, str]
    conflicts: list[Conflict]
    sheets: list[OpenSheet]


def add_ranking(
    standings: Standings, snapshot: CommitteeSnapshot, state: LabelState, model_names: list[str]
) -> None:
    """Fill in the fields of `standings` that require trained models."""
    posterior = snapshot.state.posterior
    probabilities = posterior.compute_probability_within(standings.margin)
    accuracies = ACCURACY.compute_scores(posterior.counts)
    standings.ranking = [
        ScoreEstimate(
            algorithm=model_names[snapshot.model_indices[i]],
            score=float(posterior.scores[i]),
            accuracy=float(accuracies[i]),
            probability=float(probabilities[i]),
        )
        for i in np.argsort(-posterior.scores, kind="stable")
    ]
    leader, *others = standings.ranking
    standings.leader, standings.confidence = leader.algorithm, leader.probability
    standings.tied = [item.algorithm for item in others if item.probability >= MIN_TIE_PROBABILITY]
    standings.can_stop = is_stop_allowed(snapshot, standings.labels, leader.probability)
    class_names = state.classes
    if (positive_class := snapshot.state.metric.positive_class) is not None:
        class_names = [f"not {class_names[positive_class]}", class_names[positive_class]]
    missing_counts = zip(class_names, count_missing_labels(snapshot.state).tolist(), strict=False)
    if not standings.can_stop:
        standings.missing_labels = {name: count for name, count in missing_counts if count}
