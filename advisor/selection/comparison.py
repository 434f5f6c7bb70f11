"""Aggregate simulated runs into the curves and statistics that compare query strategies."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from ...common.errors import MetaloomError
from ...scheduler.metadata.bootstrap import Bootstrap, compute_interval
from .simulation import SelectionHistory

ONE_POINT = 0.01


class SelectionPoint(Struct):
    """A point of `MethodComparison.curves`, which documents the fields."""

    labels: int
    regret: float
    low: float
    high: float
    accuracy: float
    accuracy_sd: float
    weighted_ensemble: float
    equal_ensemble: float
    score: float
    score_sd: float


class MethodSummary(Struct):
    """A value of `MethodComparison.summaries`, which documents the fields."""

    labels_to_quarter_point: int | None
    labels_to_one_point: int | None
    critical_reached: int
    critical_number: float | None
    critical_sd: float | None
    stopped: int
    stopped_rightly: int
    labels_at_stop: float | None


class MethodComparison(Struct):
    """The result of `simulate_select`. Regrets and scores are fractions from 0 to 1.

    Attributes
    ----------
    repeats : int
        Number of random pools on which each method was simulated.
    pool_size : int
        Number of rows in each pool.
    margin : float
        Score difference that counts as a tie.
    curves : dict of str to list of SelectionPoint
        For each method, the means over repeats at each label count, `labels`:

        - `regret`: the best model's score minus the selected model's. `low` and `high` bound
          a 90% interval of its mean.
        - `score`, `score_sd`: the selected model's score on rows outside the pool, and its
          standard deviation. `accuracy` and `accuracy_sd` are the same for its accuracy.
        - `weighted_ensemble`, `equal_ensemble`: the scores of the two ensembles.
    summaries : dict of str to MethodSummary
        For each method:

        - `labels_to_quarter_point`: the label count from which the mean regret stays at or
          below 0.0025, or None. `labels_to_one_point` is the same for 0.01.
        - `critical_reached`: the number of repeats in which the best model's Hedge weight
          reached 0.9. `critical_number` and `critical_sd` are the mean and standard deviation of
          the label count at which it did, over those repeats, or None.
        - `stopped`: the number of repeats in which the stopping rule held; it is evaluated only
          for the method "default". `stopped_rightly` counts those whose leader was then within
          `margin`, and `labels_at_stop` is the mean label count of the stopped repeats, or None.
    notes : list of str
        Decisions made while reading the data, and the algorithms that failed.
    metric : str
        The metric of the regrets and scores.
    """

    repeats: int
    pool_size: int
    margin: float
    curves: dict[str, list[SelectionPoint]]
    summaries: dict[str, MethodSummary]
    notes: list[str]
    metric: str


def compare_methods(
    histories_by_method: Mapping[str, list[SelectionHistory]],
    pool_size: int,
    notes: list[str],
    metric_name: str,
) -> MethodComparison:
    """Aggregate each method's repeats; raise `MetaloomError` if every algorithm failed."""
    curves, summaries = {}, {}
    for method, histories in histories_by_method.items():
        curves[method] = _compute_curve(histories)
        summaries[method] = _summarize_method(histories, curves[method])
    histories = next(iter(histories_by_method.values()))
    margin = histories[0].config.margin
    return MethodComparison(
        len(histories), pool_size, margin, curves, summaries, notes, metric_name
    )


def _compute_curve(histories: list[SelectionHistory]) -> list[SelectionPoint]:
    """Average the metrics over `histories`, at each label count that all of them have."""
    bootstrap, curve = Bootstrap(np.arange(len(histories))), []
    for label_count in histories[0].metrics:
        if not all(label_count in history.metrics for history in histories):
            continue
        regrets, scores, accuracies, weighted_scores, equal_scores = np.transpose(
            [history.metrics[label_count] for history in histories]
        )
        mean_regret = compute_interval(bootstrap.compute_means(regrets))
        curve.append(
            SelectionPoint(
                labels=label_count,
                regret=mean_regret.value,
                low=mean_regret.low,
                high=mean_regret.high,
                accuracy=float(accuracies.mean()),
                accuracy_sd=float(accuracies.std()),
                weighted_ensemble=float(weighted_scores.mean()),
                equal_ensemble=float(equal_scores.mean()),
                score=float(scores.mean()),
                score_sd=float(scores.std()),
            )
        )
    if not curve:
        raise MetaloomError(
            "every algorithm failed; run `metaloom select` without --simulate to see the errors"
        )
    return curve


def _summarize_method(
    histories: list[SelectionHistory], curve: list[SelectionPoint]
) -> MethodSummary:
    critical_numbers = [
        history.critical_number for history in histories if history.critical_number is not None
    ]
    stops = [history.stopping_point for history in histories if history.stopping_point]
    return MethodSummary(
        labels_to_quarter_point=_count_labels_to_regret(curve, ONE_POINT / 4),
        labels_to_one_point=_count_labels_to_regret(curve, ONE_POINT),
        critical_reached=len(critical_numbers),
        critical_number=float(np.mean(critical_numbers)) if critical_numbers else None,
        critical_sd=float(np.std(critical_numbers)) if critical_numbers else None,
        stopped=len(stops),
        stopped_rightly=sum(stop.is_correct for stop in stops),
        labels_at_stop=float(np.mean([stop.label_count for stop in stops])) if stops else None,
    )


def _count_labels_to_regret(curve: list[SelectionPoint], threshold: float) -> int | None:
    """Return the label count from which the mean regret never exceeds `threshold`, or None."""
    index = max((i + 1 for i, point in enumerate(curve) if point.regret > threshold), default=0)
    return curve[index].labels if index < len(curve) else None
