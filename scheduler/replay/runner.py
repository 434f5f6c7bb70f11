"""Run a replay of a campaign: load its stored results, run the experiment and summarize it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from itertools import zip_longest

from msgspec.structs import replace

from ...common.config.settings import DecisionRule, FeatureSet, Scaling
from ...common.errors import InputError
from ..learners import LearnerFactory
from ..metadata.learning_config import create_learning_config
from ..storage.comparison import get_metric_path
from ..storage.paths import CampaignPath
from ..storage.ranking import open_ranked_reader, require_score
from ..storage.reader import CampaignReader
from ..strategies import STRATEGIES
from ..strategies.base import StrategyFactory
from .experiment import Experiment, run_experiment
from .simulation import SimulationConfig
from .splits import FamilySplit, load_replay_data
from .summary import Replay, summarize_experiment

# At 245 labels, uncertainty sampling matched labeling every problem in Prudêncio, Soares and
# Ludermir (2011).
_LABEL_CHECKPOINTS = (
    *(1, 2, 5, 10, 20, 50, 100, 150, 200, 245),
    *(300, 400, 500, 1000, 2000, 5000, 10_000),
)
_DEFAULT_LAST_LABEL_CHECKPOINT = 200
_WHOLE_LABEL_STRATEGIES = STRATEGIES.keys() - {"default"}


def replay_campaign(
    campaign: CampaignPath,
    test_campaign: CampaignPath | None,
    *,
    strategies: Mapping[str, StrategyFactory],
    learner_factory: LearnerFactory,
    metric: str | None,
    decision_rule: DecisionRule | None,
    tie_margin: float | None,
    features: FeatureSet,
    scaling: Scaling,
    whole_labels: bool,
    in_flight: int,
    max_labels: int | None,
    family_fold_count: int | None,
    stop_rule: bool,
    seeds: range,
    shortlist_size: int,
    process_count: int,
    report_progress: Callable[[int, int], None],
) -> Replay:
    """Evaluate `strategies` on the stored results of `campaign`, once for each of `seeds`.

    `metaloom.api.replay` documents the options and the errors. Both campaigns are closed before
    the simulations start.
    """
    # Loading the scores of partial labels is slow, and only the default strategy and custom
    # strategies request them.
    whole_labels = whole_labels or strategies.keys() <= _WHOLE_LABEL_STRATEGIES
    with ExitStack() as stack:
        reader = stack.enter_context(open_ranked_reader(campaign, metric, decision_rule))
        test_reader = None
        if test_campaign is not None:
            metric_path = get_metric_path(reader.settings)
            test_reader = stack.enter_context(
                open_ranked_reader(test_campaign, metric_path, "predict")
            )
            _validate_same_algorithms(reader, test_reader)
            if decision_rule is None and not test_reader.has_score(reader.settings.score_name):
                reader.settings = replace(reader.settings, decision_rule="predict")
            test_reader.settings = replace(
                test_reader.settings, decision_rule=reader.settings.decision_rule
            )
            require_score(test_reader, test_reader.settings)
        settings = reader.settings.replace_tie_margin(tie_margin)
        config = create_learning_config(
            settings, None, features, scaling, whole_labels=whole_labels
        )
        data = load_replay_data(reader, test_reader, config, family_fold_count)
    label_checkpoints = _select_label_checkpoints(data.splits, max_labels)
    simulation_config = SimulationConfig(config, in_flight, label_checkpoints, max_labels)
    experiment = Experiment(
        simulation_config, strategies, learner_factory, seeds, stop_rule, shortlist_size
    )
    results = run_experiment(data, experiment, process_count, report_progress)
    return summarize_experiment(data, experiment, results, settings.portfolio.outcomes)


def _validate_same_algorithms(reader: CampaignReader, test_reader: CampaignReader) -> None:
    """Raise `InputError` unless both campaigns have equal algorithms in the same order."""
    algorithm_pairs = zip_longest(
        reader.settings.portfolio.algorithms.items(),
        test_reader.settings.portfolio.algorithms.items(),
    )
    for position, (algorithm, test_algorithm) in enumerate(algorithm_pairs, start=1):
        if algorithm != test_algorithm:
            name, _ = algorithm or test_algorithm
            raise InputError(
                "the test campaign must have the same algorithms as the replayed campaign, in the "
                f"same order; they differ at algorithm {position}, {name!r}"
            )


def _select_label_checkpoints(splits: list[FamilySplit], max_labels: int | None) -> tuple[int, ...]:
    """Return the label counts at which to evaluate, up to one that every split can reach."""
    min_train_size = min(int(split.train_mask.sum()) for split in splits)
    last_checkpoint = min(max_labels or _DEFAULT_LAST_LABEL_CHECKPOINT, min_train_size)
    return *(count for count in _LABEL_CHECKPOINTS if count < last_checkpoint), last_checkpoint
