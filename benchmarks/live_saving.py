"""Compare a live campaign with replay's CPU saving: python benchmarks/live_saving.py DATA

Runs one campaign with the default strategy on the data of the reference campaign. Tests its learner
on its labels, with each family left out, and finds the CPU time that each strategy needs
for that regret in replay.
"""

import argparse
from collections import defaultdict

import metaloom.api as ml
import numpy as np
from metaloom.reports.console.formatting import format_points

METRICS = ("accuracy", "balanced_accuracy")


def print_replay_comparison(strategy, metric_curves, live_cpu_seconds, live_regret):
    """Print the strategy's regret at `live_cpu_seconds`, and its CPU time at `live_regret`.

    `metric_curves` has a list of (CPU seconds, regret) for each metric.
    """
    cpu_seconds, regrets = np.mean(metric_curves, axis=0).T
    grid_seconds = np.geomspace(cpu_seconds[0], cpu_seconds[-1], 1000)
    grid_regrets = np.interp(np.log(grid_seconds), np.log(cpu_seconds), regrets)
    sufficient_seconds = grid_seconds[grid_regrets <= live_regret]
    required_cpu = f"{sufficient_seconds[0]:.0f} s" if len(sufficient_seconds) else "more than all"
    regret_at_live_cpu = np.interp(live_cpu_seconds, grid_seconds, grid_regrets)
    print(
        f"replay of {strategy}: {100 * regret_at_live_cpu:.2f} for the same CPU; "
        f"needs {required_cpu} to match"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--campaign", default="build/live")
    parser.add_argument("--reference", required=True)
    parser.add_argument("--cpu-budget", default="5m")
    arguments = parser.parse_args()

    campaign, reference = arguments.campaign, arguments.reference
    status = ml.collect(arguments.data, campaign=campaign, cpu_budget=arguments.cpu_budget)
    print(
        f"live: {status.labeled} labels, {status.labeled_whole} on all folds, "
        f"{status.cpu_seconds:.0f} s"
    )
    live_regrets, replay_curves = [], defaultdict(list)
    for metric in METRICS:
        result = ml.replay(campaign, test=reference, metric=metric, strategy=[]).baselines["all"]
        live_regrets.append(result.regret)
        estimate = ml.Estimate(result.regret, result.low, result.high)
        print(f"{metric}: regret {format_points(estimate)}")
        for strategy, curve in ml.replay(reference, metric=metric).curves.items():
            replay_curves[strategy].append([(point.cpu_seconds, point.regret) for point in curve])

    live_regret = np.mean(live_regrets)
    print(f"mean regret {100 * live_regret:.2f}")
    for strategy, metric_curves in replay_curves.items():
        print_replay_comparison(strategy, metric_curves, status.cpu_seconds, live_regret)


if __name__ == "__main__":
    main()
