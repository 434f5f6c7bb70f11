"""Simulate several query strategies on the same random splits of a labeled table."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from threadpoolctl import threadpool_limits

from ...common.data.sources import Source
from ...common.errors import InputError
from ...worker.process.resources import resolve_slot_count
from .batch_selection import embed_attributes
from .comparison import MethodComparison, compare_methods
from .labeling_table import read_labeling_table
from .metric_choice import DOMINANCE_NOTE, choose_metric, format_metric, parse_metric
from .metrics import ACCURACY
from .pretrained_simulation import simulate_pretrained
from .query_strategies import QueryStrategy
from .retrained_simulation import INITIAL_LABEL_COUNT, find_best_models, simulate_retrained
from .simulation import PoolTestSplit, QueryConfig, SelectionHistory
from .training_options import TrainingOptions

logger = logging.getLogger(__name__)


def run_selection_experiment(
    source: Source,
    training: TrainingOptions,
    *,
    pretrained: bool,
    strategies: Mapping[str, QueryStrategy],
    metric_name: str | None,
    max_labels: int,
    max_pool_size: int,
    batch_size: int,
    repeat_count: int,
    margin: float,
    seed: int,
    report_progress: bool,
) -> MethodComparison:
    """Simulate `strategies`, keyed by method name, on `repeat_count` splits of `source`.

    Unlabeled rows are dropped. With `report_progress`, `training.notify` is called as each method
    starts. Raise `InputError` if there are too few classes or labels.
    """
    table = read_labeling_table(source, pretrained=pretrained).drop_unlabeled_rows()
    splits = [
        PoolTestSplit.from_seed(len(table), max_pool_size, seed + i) for i in range(repeat_count)
    ]
    pool_size, class_count = len(splits[0].pool_rows), table.target.distinct_count
    label_budget = min(max_labels, pool_size)
    min_labels = 1 if pretrained else INITIAL_LABEL_COUNT
    if class_count < 2:
        raise InputError(
            f"{source}: a simulation requires at least 2 classes in the target "
            f"{table.target.name!r}; got {class_count}"
        )
    if label_budget < min_labels:
        raise InputError(
            f"{source}: a simulation requires --max-labels and the pool size to be at least "
            f"{min_labels}; got {max_labels} and {pool_size}"
        )
    classes = table.get_classes()
    if metric_name:
        metric = parse_metric(metric_name, classes)
    elif (metric := choose_metric(table.target.level_counts)) != ACCURACY:
        table.notes.append(DOMINANCE_NOTE)
    configs = {
        method: QueryConfig(
            strategy,
            metric,
            label_budget,
            batch_size,
            margin,
            evaluate_stopping_rule=method == "default",
        )
        for method, strategy in strategies.items()
    }
    notify = training.notify if report_progress else None
    with threadpool_limits(1):
        if table.models:
            y, predictions = table.models.encode_classes(table.target), table.models.predictions
            worker_count = resolve_slot_count(training.worker_count)
            histories = _simulate_methods(
                configs,
                lambda config: simulate_pretrained(predictions, y, splits, config, worker_count),
                notify,
            )
        else:
            y, embed_rows = table.target.codes, partial(embed_attributes, table.input_columns)
            settings = training.create_settings(table, metric_name, seed, use_labels=False)
            with training.open_trainer(table, source.name, settings) as trainer:
                best_indices = find_best_models(trainer, y, splits, metric)
                histories = _simulate_methods(
                    configs,
                    lambda config: simulate_retrained(
                        trainer, y, splits, best_indices, config, embed_rows
                    ),
                    notify,
                )
                table.notes += [
                    f"{name} was left out of the retrainings where it failed: {message}"
                    for name, message in trainer.failures.items()
                ]
    return compare_methods(histories, pool_size, table.notes, format_metric(metric, classes))


def _simulate_methods(
    configs: Mapping[str, QueryConfig],
    simulate: Callable[[QueryConfig], list[SelectionHistory]],
    notify: Callable[[str], None] | None,
) -> dict[str, list[SelectionHistory]]:
    histories = {}
    for method, config in configs.items():
        if notify:
            notify(f"simulating {method}")
        start_time = time.perf_counter()
        histories[method] = simulate(config)
        logger.debug("simulated method %s in %.2f s", method, time.perf_counter() - start_time)
    return histories
