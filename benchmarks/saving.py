"""Measure the CPU saving of the default strategy and its variants.

    python benchmarks/saving.py CAMPAIGN

Every figure is the mean over accuracy and balanced accuracy, geometric for ratios, with a 90%
interval from one bootstrap over families. No algorithm is run, and nothing here is timed.
"""

import argparse
from dataclasses import replace

import numpy as np
from metaloom.scheduler.learners import LEARNERS
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.replay.experiment import CPU_SECONDS, REGRET, Experiment, run_experiment
from metaloom.scheduler.replay.simulation import CPU_SHARES, SimulationConfig
from metaloom.scheduler.replay.splits import load_replay_data
from metaloom.scheduler.replay.summary import compute_savings
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.strategies import STRATEGIES
from metaloom.worker.process.resources import resolve_slot_count

from formatting import format_estimate, print_row

METRICS = ("accuracy", "balanced_accuracy")
BASELINE_STRATEGIES = [name for name in STRATEGIES if name != "default"]
CONCURRENT_VARIANT = "default, 16 in flight"


def eliminate_trailing_algorithms(results, margin=0.05):
    """Return `results` as if an algorithm stopped once it trails the leader by over `margin`.

    That needs at least 100 test rows. The algorithm keeps its gap, and uses no more CPU time.
    """
    scores, seconds = results.scores.copy(), results.seconds.copy()
    rows_per_fold = results.catalogue.rows / results.catalogue.fold_counts
    for fold in range(1, scores.shape[1]):
        gaps = scores[:, fold - 1].max(axis=1, keepdims=True) - scores[:, fold - 1]
        is_eliminated = (gaps > margin) & (rows_per_fold * fold >= 100)[:, None]
        leader_scores = np.where(is_eliminated, -np.inf, scores[:, fold]).max(axis=1, keepdims=True)
        scores[:, fold] = np.where(is_eliminated, leader_scores - gaps, scores[:, fold])
        fold_seconds = results.seconds[:, fold] - results.seconds[:, fold - 1]
        seconds[:, fold] = seconds[:, fold - 1] + np.where(is_eliminated, 0, fold_seconds)
    return replace(results, scores=scores, seconds=seconds)


def skip_expensive_algorithms(results):
    """Return `results` without the two most expensive algorithms on problems of 2,000+ rows."""
    algorithms = np.argsort(np.nansum(results.seconds[:, -1], axis=0))[-2:]
    skipped = np.ix_(results.catalogue.rows >= 2000, range(results.scores.shape[1]), algorithms)
    scores, seconds = results.scores.copy(), results.seconds.copy()
    scores[skipped], seconds[skipped] = np.nan, 0
    return replace(results, scores=scores, seconds=seconds)


def summarize_regrets(results, bootstrap):
    """Return the bootstrap statistics of the baselines and the stopping rule, by name."""
    regrets = {
        name: bootstrap.compute_means(measurements[REGRET])
        for name, measurements in results.baselines.items()
    }
    stop_measurements = results.stops["default"].mean(axis=1)
    stop_regret = bootstrap.compute_means(stop_measurements[REGRET])
    stop_cpu_shares = stop_measurements[CPU_SECONDS] / results.baselines["all"][CPU_SECONDS]
    return {
        **{f"regret, {name}": regrets[name] for name in ("single_best", "datasets_only", "all")},
        "gap closed": 1 - regrets["all"] / regrets["single_best"],
        "regret removed by datasetoids": regrets["datasets_only"] - regrets["all"],
        "stop rule: regret": stop_regret,
        "stop rule: regret above all labels": stop_regret - regrets["all"],
        "stop rule: share of CPU": bootstrap.compute_means(stop_cpu_shares),
    }


def evaluate_metric(campaign, metric, repeat_count, include_variants):
    """Replay every variant and baseline strategy for `metric`, and return three dictionaries.

    They hold the savings by variant, with one row per baseline strategy; the result of
    `summarize_regrets`; and each strategy's mean regret at `CPU_SHARES`.
    """
    with open_reader(campaign) as reader:
        config = create_learning_config(reader.settings, metric, whole_labels=False)
        data = load_replay_data(reader, None, config, family_fold_count=None)

    def replay_strategies(
        names, pool_results=data.pool_results, config=config, in_flight=1, stop_rule=False
    ):
        experiment = Experiment(
            SimulationConfig(config, in_flight, label_checkpoints=(), max_labels=None),
            {name: STRATEGIES[name] for name in names},
            LEARNERS["default"],
            range(repeat_count),
            stop_rule,
        )
        variant_data = replace(data, pool_results=pool_results)
        return run_experiment(variant_data, experiment, resolve_slot_count(None))

    default_results = replay_strategies(["default"], stop_rule=True)
    baseline_curves = replay_strategies(BASELINE_STRATEGIES).curves
    variant_options = {
        CONCURRENT_VARIANT: {"in_flight": 16},
        "default, whole labels": {"config": replace(config, whole_labels=True)},
        "default, eliminating trailing algorithms": {
            "pool_results": eliminate_trailing_algorithms(data.pool_results)
        },
        "default, skipping expensive algorithms": {
            "pool_results": skip_expensive_algorithms(data.pool_results)
        },
    }
    variant_curves = default_results.curves | {
        variant: replay_strategies(["default"], **options).curves["default"]
        for variant, options in variant_options.items()
        if include_variants
    }
    bootstrap = Bootstrap(default_results.families)
    savings = {
        variant: np.array(
            [compute_savings(curve, baseline, bootstrap) for baseline in baseline_curves.values()]
        )
        for variant, curve in variant_curves.items()
    }
    regret_curves = {
        name: curve[REGRET].mean(axis=(0, 2))
        for name, curve in (default_results.curves | baseline_curves).items()
    }
    return savings, summarize_regrets(default_results, bootstrap), regret_curves


def print_savings(accuracy_savings, balanced_savings):
    savings = {
        variant: np.sqrt(factors * balanced_savings[variant])
        for variant, factors in accuracy_savings.items()
    }
    print_row("Saving against", *BASELINE_STRATEGIES)
    for variant, factors in savings.items():
        print_row(variant, *(format_estimate(factor, 1) for factor in factors))
    if CONCURRENT_VARIANT in savings:
        ratios = savings[CONCURRENT_VARIANT] / savings["default"]
        print_row("share kept with 16 in flight", *(format_estimate(ratio, 2) for ratio in ratios))


def print_regrets(accuracy_regrets, balanced_regrets):
    print_row("Points or percent", "mean", "accuracy", "balanced accuracy")
    for name, accuracy_values in accuracy_regrets.items():
        balanced_values = balanced_regrets[name]
        columns = (accuracy_values + balanced_values) / 2, accuracy_values, balanced_values
        print_row(name, *(format_estimate(100 * values, 2) for values in columns))


def print_curves(accuracy_curves, balanced_curves):
    print_row("Regret by share of CPU", *(f"{share:.2%}" for share in CPU_SHARES))
    for name, accuracy_curve in accuracy_curves.items():
        mean_curve = (accuracy_curve + balanced_curves[name]) / 2
        print_row(name, *(f"{100 * regret:.2f}" for regret in mean_curve))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", help="the reference campaign")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--variants", action=argparse.BooleanOptionalAction, default=True)
    arguments = parser.parse_args()
    results = [
        evaluate_metric(arguments.campaign, metric, arguments.repeats, arguments.variants)
        for metric in METRICS
    ]
    savings, regrets, curves = zip(*results, strict=True)
    print_savings(*savings)
    print_regrets(*regrets)
    print_curves(*curves)


if __name__ == "__main__":
    main()
