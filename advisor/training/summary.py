"""What a fit reports. Saved models store it, so its field names are stored JSON keys."""

import math
from typing import Literal

from msgspec import Struct

from ...common.config.settings import DecisionRule, Task
from ...common.metrics import orient_score
from ...scheduler.metadata.bootstrap import Estimate
from .ensemble import FittedEnsemble
from .validation import Candidate

StopReason = Literal["no_budget", "time_budget", "converged", "interrupted"]


class LeaderboardEntry(Struct):
    """An entry of `FitSummary.leaderboard`, which documents the fields."""

    algorithm: str
    score: float | None
    weight: float
    seconds: float
    rows: int
    message: str | None = None


class FitSummary(Struct, kw_only=True):
    """The result of `fit`, and the attribute `summary_` of a fitted estimator.

    Attributes
    ----------
    task : {"classification", "regression"}
        The kind of the target.
    target : str or None
        The name of the target column, if it has one.
    rows : int
        The number of training rows.
    metric : str
        The metric of the scores. Log loss is the only one for which lower is better.
    decision_rule : {"tuned", "predict"}
        Whether classes are chosen for the metric, or are the most probable ones.
    estimate : Estimate or None
        The expected score on new rows, with a 90% interval. No row that it is measured on took part
        in calibrating or selecting the members. A classifier's allows for the further rows of the
        final fit. None if the rows are too few to validate.
    guessing_score : float or None
        The score of ignoring the attributes. None for a custom metric.
    validation : str or None
        How the rows were split for validation.
    leaderboard : list of LeaderboardEntry
        Each `algorithm` that was tried, best first: its validation `score`, which selection
        inflates for the best ones; its `weight` in the model; the `seconds` of its validation; the
        `rows` of its last fit; and a `message` if it failed.
    time_budget : float or None
        The budget in seconds.
    seconds : float
        The wall time that the fit took.
    stop_reason : {"no_budget", "time_budget", "converged", "interrupted"}
        Why no further algorithm was tried.
    notes : list of str
        Decisions made while reading the data.
    model : str or None
        The path of the saved model.
    """

    task: Task
    target: str | None = None
    rows: int
    metric: str
    decision_rule: DecisionRule
    estimate: Estimate | None
    guessing_score: float | None
    validation: str | None = None
    leaderboard: list[LeaderboardEntry]
    time_budget: float | None
    seconds: float
    stop_reason: StopReason
    notes: list[str] = []
    model: str | None = None


def list_leaderboard_entries(
    candidates: list[Candidate], ensemble: FittedEnsemble, metric: str
) -> list[LeaderboardEntry]:
    """Describe the candidates, best first, without those that were still running at the end."""
    names = [member.name for member in ensemble.members]
    weights = dict(zip(names, ensemble.combination.weights.tolist(), strict=True))
    return [
        LeaderboardEntry(
            *(item.name, orient_score(metric, item.score), weights.get(item.name, 0.0)),
            *(item.seconds, item.final_row_count or item.train_row_count, item.error),
        )
        for item in sorted(candidates, key=lambda c: math.inf if c.score is None else -c.score)
        if item.outputs or item.error or item.name in weights
    ]
