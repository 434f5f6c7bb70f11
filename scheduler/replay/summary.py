"""Summarize an experiment as learning curves, baselines and savings, with confidence intervals."""

from collections import Counter

import numpy as np
from msgspec import Struct

from ...common.config.settings import DecisionRule
from ...common.regret import find_best_algorithm
from ...common.types import FloatArray
from ..metadata.bootstrap import Bootstrap, Estimate, compute_interval
from ..storage.comparison import RuleEffect
from .experiment import ACCURACY, CPU_SECONDS, LABEL_COUNT, REGRET, Experiment, ExperimentResults
from .simulation import CPU_SHARES
from .splits import ReplayData
from .stored_results import StoredResults

# The CPU shares over which regret is averaged to compute a saving.
SAVING_BUDGETS = np.array([0.05, 0.1, 0.2, 0.4])
# The candidate savings. The largest, 50, maps the smallest budget to the curve's first checkpoint.
SAVING_FACTORS = np.geomspace(0.05, 50, 241)
# The checkpoint at 40% of the CPU time, from which `late_gain` is measured.
_LATE_GAIN_CHECKPOINT = len(CPU_SHARES) - 2


class CurvePoint(Struct):
    """The measurements at one checkpoint, averaged over test datasets and repeats.

    Attributes
    ----------
    labels : float
        The number of labeled problems.
    cpu_seconds : float
        The CPU time of describing and labeling.
    regret : float
        The best algorithm's score minus the recommended algorithm's.
    low, high : float
        The 90% confidence interval of `regret`, from a bootstrap over families.
    sd : float
        The standard deviation of `regret` between repeats.
    accuracy : float
        The fraction of test datasets whose best algorithm is predicted.
    accuracy_low, accuracy_high : float
        The 90% confidence interval of `accuracy`.
    accuracy_sd : float
        The standard deviation of `accuracy` between repeats.
    """

    labels: float
    cpu_seconds: float
    regret: float
    low: float
    high: float
    sd: float
    accuracy: float
    accuracy_low: float
    accuracy_high: float
    accuracy_sd: float


class Replay(Struct):
    """The result of `replay`. docs/replay.md defines each figure.

    Regrets are fractions, not percentage points. Intervals are 90% confidence intervals from one
    bootstrap over test families, so comparisons are paired.

    Attributes
    ----------
    metric : str
        The metric in which regret is measured.
    decision_rule : {"tuned", "predict"}
        Whether the metric scores classes that were chosen for it, or those of `predict`.
    rule_effect : RuleEffect or None
        Under the tuned rule, its mean `score_change` and `accuracy_change` on original datasets.
    problems : int
        The number of labeled problems in the pool.
    test_datasets : int
        The number of test datasets.
    test_families : int
        The number of families among the test datasets.
    repeats : int
        The number of seeds per strategy and split.
    shortlist : int
        Every regret is that of the best of this many recommended algorithms.
    cpu_shares : list of float
        The checkpoints of `curves`, as fractions of the CPU time of all labels.
    curves : dict of str to list of CurvePoint
        For each strategy, one point per entry of `cpu_shares`.
    label_curves : dict of str to list of CurvePoint
        For each strategy, points at increasing numbers of labels.
    baselines : dict of str to CurvePoint
        "single_best" and "majority" recommend one algorithm for all datasets. "datasets_only" and
        "all" are the learner, trained on the original datasets and on every label.
    guessing_regret : Estimate or None
        The regret of guessing without the attributes. None if its score is unknown.
    advantage : Estimate
        The regret of "single_best" minus that of "all".
    late_gain : dict of str to Estimate
        For each strategy, its regret at 40% of the CPU time minus that of "all".
    gap_closed : Estimate or None
        1 minus the ratio of the regret of "all" to that of "single_best". None if "single_best"
        has no regret.
    datasetoid_gain : Estimate or None
        The regret of "datasets_only" minus that of "all". None if the pool has no datasetoid.
    savings : dict of str to dict of str to Estimate
        `savings[a][b]` is the factor by which strategy `a` needs less CPU time than strategy `b`
        for the same regret. Empty if `max_labels` is below the number of problems.
    stops : dict of str to CurvePoint
        For each strategy, the point where `until_stable` would stop. Empty without `stop_rule`.
    winners : dict of str to dict of str to float
        For "datasets" and "datasetoids", the fraction on which each algorithm, or a tie, is best.
    caveats : list of str
        The limits of this replay, as sentences.
    """

    metric: str
    decision_rule: DecisionRule
    rule_effect: RuleEffect | None
    problems: int
    test_datasets: int
    test_families: int
    repeats: int
    shortlist: int
    cpu_shares: list[float]
    curves: dict[str, list[CurvePoint]]
    label_curves: dict[str, list[CurvePoint]]
    baselines: dict[str, CurvePoint]
    guessing_regret: Estimate | None
    advantage: Estimate
    late_gain: dict[str, Estimate]
    gap_closed: Estimate | None
    datasetoid_gain: Estimate | None
    savings: dict[str, dict[str, Estimate]]
    stops: dict[str, CurvePoint]
    winners: dict[str, dict[str, float]]
    caveats: list[str]


def summarize_experiment(
    data: ReplayData, experiment: Experiment, results: ExperimentResults, outcome_names: list[str]
) -> Replay:
    """Aggregate `results` over test datasets and repeats.

    `outcome_names` holds the algorithms' names, followed by that of a tie if ties are enabled.
    """
    config = experiment.simulation_config.learning_config
    catalogue = data.pool_results.catalogue
    bootstrap = Bootstrap(results.families)
    curves = {
        name: [_summarize_checkpoint(curve[:, :, i], bootstrap) for i in range(curve.shape[2])]
        for name, curve in results.curves.items()
    }
    baseline_regrets = {
        name: bootstrap.compute_means(measurements[REGRET])
        for name, measurements in results.baselines.items()
    }
    full_pool_regrets = baseline_regrets["all"]
    late_regrets = {
        name: bootstrap.compute_means(curve[REGRET, :, _LATE_GAIN_CHECKPOINT].mean(axis=0))
        for name, curve in results.curves.items()
    }
    datasetoid_gain = None
    if catalogue.is_datasetoid.any():
        datasetoid_gain = compute_interval(baseline_regrets["datasets_only"] - full_pool_regrets)
    # A curve is constant after `max_labels`, so a saving computed from it would be meaningless.
    is_truncated = (experiment.simulation_config.max_labels or np.inf) < len(catalogue)
    return Replay(
        metric=config.metric,
        decision_rule="predict" if config.score_name == config.metric else "tuned",
        rule_effect=data.rule_effect,
        problems=len(catalogue),
        test_datasets=len(results.families),
        test_families=len(np.unique(results.families)),
        repeats=len(experiment.seeds),
        shortlist=experiment.shortlist_size,
        cpu_shares=list(CPU_SHARES),
        curves={name: points[: len(CPU_SHARES)] for name, points in curves.items()},
        label_curves={name: points[len(CPU_SHARES) :] for name, points in curves.items()},
        baselines={
            name: _summarize_checkpoint(measurements, bootstrap)
            for name, measurements in results.baselines.items()
        },
        guessing_regret=_estimate_guessing_regret(data, bootstrap),
        advantage=compute_interval(baseline_regrets["single_best"] - full_pool_regrets),
        late_gain={
            name: compute_interval(regrets - full_pool_regrets)
            for name, regrets in late_regrets.items()
        },
        gap_closed=_estimate_gap_closed(full_pool_regrets, baseline_regrets["single_best"]),
        datasetoid_gain=datasetoid_gain,
        savings={} if is_truncated else _estimate_pairwise_savings(results.curves, bootstrap),
        stops={
            name: _summarize_checkpoint(measurements, bootstrap)
            for name, measurements in results.stops.items()
        },
        winners=_compute_win_shares(data.pool_results, config.tie_margin, outcome_names),
        caveats=data.caveats,
    )


def _summarize_checkpoint(measurements: FloatArray, bootstrap: Bootstrap) -> CurvePoint:
    """Average `measurements`, indexed by quantity, optionally by repeat, and by test dataset."""
    measurements = measurements.reshape(len(measurements), -1, measurements.shape[-1])
    statistics = []
    for quantity in (REGRET, ACCURACY):
        estimate = compute_interval(bootstrap.compute_means(measurements[quantity].mean(axis=0)))
        standard_deviation = float(measurements[quantity].mean(axis=1).std())
        statistics += [estimate.value, estimate.low, estimate.high, round(standard_deviation, 12)]
    label_count = float(measurements[LABEL_COUNT].mean())
    cpu_seconds = float(measurements[CPU_SECONDS].mean())
    return CurvePoint(label_count, cpu_seconds, *statistics)


def _estimate_guessing_regret(data: ReplayData, bootstrap: Bootstrap) -> Estimate | None:
    if np.isnan(data.guessing_scores).any():
        return None
    regrets = np.fmax.reduce(data.test_results.final_scores, axis=1) - data.guessing_scores
    return compute_interval(bootstrap.compute_means(np.minimum(regrets, 1)))


def _estimate_gap_closed(
    learner_regrets: FloatArray, single_best_regrets: FloatArray
) -> Estimate | None:
    """Estimate the fraction of the single best algorithm's regret that the learner removes.

    Both arguments are results of `Bootstrap.compute_means`. Resamples in which the single best
    algorithm has no regret are omitted; if it has none in the sample itself, return None.
    """
    is_defined = single_best_regrets > 0
    if not is_defined[0]:
        return None
    return compute_interval(1 - learner_regrets[is_defined] / single_best_regrets[is_defined])


def _estimate_pairwise_savings(
    curves: dict[str, FloatArray], bootstrap: Bootstrap
) -> dict[str, dict[str, Estimate]]:
    return {
        name: {
            reference_name: compute_interval(compute_savings(curve, reference_curve, bootstrap))
            for reference_name, reference_curve in curves.items()
            if reference_name != name
        }
        for name, curve in curves.items()
    }


def compute_savings(
    curve: FloatArray,
    reference_curve: FloatArray,
    bootstrap: Bootstrap,
    budgets: FloatArray = SAVING_BUDGETS,
) -> FloatArray:
    """Compute the factor by which `curve` needs less CPU time than `reference_curve`.

    It is the largest k in `SAVING_FACTORS` for which the mean regret of `curve` at
    `budgets` / k is at most that of `reference_curve` at `budgets`. Both curves are
    values of `ExperimentResults.curves`. Returns the sample's factor, then each resample's.
    """
    regrets, reference_regrets = (
        bootstrap.compute_means(measurements[REGRET, :, : len(CPU_SHARES)].mean(axis=0))
        for measurements in (curve, reference_curve)
    )
    threshold = _compute_budget_weights(budgets, np.ones(1)) @ reference_regrets
    meets_threshold = (
        _compute_budget_weights(budgets, SAVING_FACTORS) @ regrets <= threshold + 1e-12
    )
    factors = (meets_threshold * SAVING_FACTORS[:, None]).max(axis=0)
    return np.asarray(factors.clip(SAVING_FACTORS[0]))


def _compute_budget_weights(budgets: FloatArray, divisors: FloatArray) -> FloatArray:
    """Compute for each divisor the checkpoint weights that average a curve over the budgets.

    The budgets are `budgets` / divisor. The curve is interpolated linearly in log CPU share.
    """
    log_budgets = np.log(budgets / divisors[:, None])
    weights = [
        np.interp(log_budgets, np.log(CPU_SHARES), unit_vector).mean(axis=1)
        for unit_vector in np.eye(len(CPU_SHARES))
    ]
    return np.array(weights).T


def _compute_win_shares(
    stored_results: StoredResults, tie_margin: float | None, outcome_names: list[str]
) -> dict[str, dict[str, float]]:
    """Compute the relative frequency of each outcome, among datasets and among datasetoids."""
    is_datasetoid = stored_results.catalogue.is_datasetoid
    shares = {}
    for kind, mask in (("datasets", ~is_datasetoid), ("datasetoids", is_datasetoid)):
        if score_rows := stored_results.final_scores[mask].tolist():
            win_counts = Counter(find_best_algorithm(row, tie_margin) for row in score_rows)
            shares[kind] = {
                name: win_counts[i] / len(score_rows) for i, name in enumerate(outcome_names)
            }
    return shares
