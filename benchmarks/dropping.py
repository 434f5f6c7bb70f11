"""Measure the regret and CPU time of racing (`--drop-losers`): python benchmarks/dropping.py

It applies the elimination rule to the runs of the campaign in its argument, and fits nothing.
"""

import json
import sys
from typing import NamedTuple

import metaloom.api as ml
import numpy as np
from metaloom.common.metrics import METRICS_BY_TASK
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.metadata.racing import (
    MIN_FOLDS_BEFORE_ELIMINATION,
    find_dominated_algorithms,
)

from formatting import format_estimate, print_row


class ProblemRuns(NamedTuple):
    """One problem's runs. The first two axes of each array are the algorithm and the fold."""

    dataset_name: str
    confusion_matrices: np.ndarray
    cpu_seconds: np.ndarray


def load_problem_runs(campaign):
    """Return the runs of each problem that has enough folds for racing."""
    problems = []
    for (dataset_name, _), runs in ml.table("runs", campaign).groupby(["dataset", "target"]):
        runs = runs.sort_values(["algorithm", "fold"])
        cpu_seconds = runs["cpu_seconds"].to_numpy().reshape(runs["algorithm"].nunique(), -1)
        if cpu_seconds.shape[1] > MIN_FOLDS_BEFORE_ELIMINATION:
            matrices = np.array([*map(json.loads, runs["confusion"])], float)
            matrices = matrices.reshape(*cpu_seconds.shape, *matrices.shape[1:])
            problems.append(ProblemRuns(dataset_name, matrices, cpu_seconds))
    return problems


def simulate_racing(problem, metric):
    """Return the winner's regret, the early leader's regret, and the CPU seconds saved.

    Regrets are in points.
    """
    matrices, fold_count = problem.confusion_matrices, problem.cpu_seconds.shape[1]
    eliminated = list(find_dominated_algorithms(dict(enumerate(matrices)), metric, fold_count))
    final_scores = 100 * metric(matrices.sum(axis=1))
    regrets = final_scores.max() - final_scores
    early_leader = metric(matrices[:, :MIN_FOLDS_BEFORE_ELIMINATION].sum(axis=1)).argmax()
    saved_seconds = problem.cpu_seconds[eliminated, MIN_FOLDS_BEFORE_ELIMINATION:].sum()
    return np.delete(regrets, eliminated).min(), regrets[early_leader], saved_seconds


def main():
    problems = load_problem_runs(sys.argv[1])
    print(len(problems), "problems")
    bootstrap = Bootstrap(np.array([problem.dataset_name for problem in problems]))
    total_seconds = sum(problem.cpu_seconds.sum() for problem in problems)
    print_row("Metric", "Winner's regret, points", "Early leader's regret", "Share of the CPU")
    for name, metric in METRICS_BY_TASK["classification"].items():
        winner_regrets, leader_regrets, saved_seconds = np.transpose(
            [simulate_racing(problem, metric) for problem in problems]
        )
        print_row(
            name,
            format_estimate(bootstrap.compute_means(winner_regrets), 2),
            format_estimate(bootstrap.compute_means(leader_regrets), 2),
            f"{1 - saved_seconds.sum() / total_seconds:.0%}",
        )


if __name__ == "__main__":
    main()
