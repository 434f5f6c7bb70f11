"""Compare strategies on a campaign's stored labels."""

from collections.abc import Sequence

from ..common.config.settings import DecisionRule, FeatureSet, Scaling
from ..common.validation import validate_choice, validate_minimum
from ..reports.console.steps import StepReporter
from ..scheduler.learners import LEARNERS
from ..scheduler.replay.runner import replay_campaign
from ..scheduler.replay.summary import Replay
from ..scheduler.storage.paths import CampaignPath
from ..scheduler.strategies import STRATEGIES, resolve_strategy
from ..scheduler.strategies.base import StrategyFactory
from ..worker.process.resources import resolve_slot_count

Strategies = str | StrategyFactory | Sequence[str | StrategyFactory]


def replay(
    campaign: CampaignPath = "campaign",
    *,
    strategy: Strategies = tuple(STRATEGIES),
    learner: str = "default",
    test: CampaignPath | None = None,
    metric: str | None = None,
    decision_rule: DecisionRule | None = None,
    tie_margin: float | None = None,
    features: FeatureSet = "all",
    scaling: Scaling = "rank",
    whole_labels: bool = False,
    in_flight: int = 1,
    max_labels: int | None = None,
    family_folds: int | None = None,
    stop_rule: bool = False,
    repeats: int = 20,
    seed: int = 0,
    shortlist: int = 1,
    workers: int | None = None,
    progress: bool = True,
) -> Replay:
    """Compare strategies by simulating campaigns on stored labels, without running an algorithm.

    The learner is tested on original datasets with whole labels. A test dataset's family is
    removed from the pool. docs/replay.md defines the rules and the figures.

    Parameters
    ----------
    campaign : str or path, default "campaign"
        The campaign directory whose labels form the pool, or "builtin".
    strategy : str, callable or sequence of them, default all built-in strategies
        The strategies to compare: "default", "random", "uncertainty", "datasets-first",
        "cheapest", or a class that is constructed with a `Pool` and has a method `choose(rng)`.
        An empty sequence computes only the baselines.
    learner : {"default", "1nn"}, default "default"
        The meta-learner: a Gaussian process, or the nearest neighbor.
    test : str or path, optional
        A campaign with the same algorithms that provides the test datasets. By default they come
        from `campaign`.
    metric : str, optional
        The metric in which regret is measured: a built-in name, or a function's import path.
        Defaults to the campaign's.
    decision_rule : {"tuned", "predict"}, optional
        Whether balanced accuracy and macro F1 score classes that are chosen for them, or those of
        the estimator's `predict`. Defaults to the campaign's, or to "predict" if `test` has no
        tuned scores.
    tie_margin : float, optional
        If the two best scores differ by at most this, the outcome is a tie. Defaults to the
        portfolio's.
    features : {"all", "paper"}, default "all"
        The meta-features to use: all, or only class entropy and mean attribute entropy.
    scaling : {"rank", "range", "standard"}, default "rank"
        How the "1nn" learner and the "uncertainty" strategy scale meta-features.
    whole_labels : bool, default False
        Whether every request covers all folds of its problem.
    in_flight : int, default 1
        The maximum number of problems that are pending at the same time.
    max_labels : int, optional
        End each simulated campaign at this many labeled problems. If the pool is larger,
        `Replay.savings` is empty.
    family_folds : int, optional
        Divide the test families into this many folds, at least 2, and leave out one fold at a
        time. By default one family is left out at a time.
    stop_rule : bool, default False
        Whether to also report where `collect(until_stable=True)` would stop.
    repeats : int, default 20
        The number of simulations per strategy and split.
    seed : int, default 0
        The seed of the first repeat. Later repeats use the following integers.
    shortlist : int, default 1
        Measure the regret of the best of this many recommended algorithms.
    workers : int, optional
        The number of processes, which does not affect the result. Defaults to one per core, or
        fewer if memory is short.
    progress : bool, default True
        Whether to write a line of progress to standard error every few seconds.

    Returns
    -------
    Replay
        Learning curves, baselines and savings, with 90% confidence intervals.

    Raises
    ------
    InputError
        If an argument is invalid, a campaign cannot be opened, `test` has other algorithms than
        `campaign`, the labels do not provide both a test dataset and a problem of another family,
        `metric` or `decision_rule` needs predictions that a campaign lacks, or a strategy makes an
        invalid choice.
    """
    strategy_specs = [strategy] if isinstance(strategy, str) or callable(strategy) else strategy
    strategies = dict(map(resolve_strategy, strategy_specs))
    validate_choice("learner", learner, LEARNERS)
    validate_minimum(
        1, in_flight=in_flight, max_labels=max_labels, repeats=repeats, shortlist=shortlist
    )
    validate_minimum(2, family_folds=family_folds)
    validate_minimum(0, seed=seed, tie_margin=tie_margin)
    return replay_campaign(
        campaign,
        test,
        strategies=strategies,
        learner_factory=LEARNERS[learner],
        metric=metric,
        decision_rule=decision_rule,
        tie_margin=tie_margin,
        features=features,
        scaling=scaling,
        whole_labels=whole_labels,
        in_flight=in_flight,
        max_labels=max_labels,
        family_fold_count=family_folds,
        stop_rule=stop_rule,
        seeds=range(seed, seed + repeats),
        shortlist_size=shortlist,
        process_count=resolve_slot_count(workers),
        report_progress=StepReporter("replayed splits", enabled=progress),
    )
