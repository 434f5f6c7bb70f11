"""Replicate Chen and Jin (2007): python benchmarks/chen_jin.py DATA/wcci/ada_agnostic.arff

Starts from 20 random labels, queries 300 rows one at a time, and prints the counterparts of the
paper's tables 2 to 4. All methods get the same splits, so their differences are paired.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from metaloom.advisor.selection.hedge import compute_hedge_weights
from metaloom.advisor.selection.query_strategies import get_query_strategy
from sklearn.model_selection import StratifiedKFold

from formatting import print_row
from row_queries import (
    FINAL_LABEL_COUNT,
    Problem,
    format_mean,
    iterate_queries,
    load_or_measure,
    measure_accuracies,
)

PORTFOLIO = Path(__file__).with_suffix(".toml")
METHODS = ("random", "vote", "hedge", "hedge-corr", "med-corr")
# Each method beside the one that lacks its distinguishing part.
COMPARISONS = (
    *((method, "random") for method in METHODS[1:]),
    ("hedge", "vote"),
    ("hedge-corr", "hedge"),
    ("med-corr", "hedge-corr"),
)
CRITICAL_WEIGHT = 0.9
# The paper's mean critical number for `random` exceeds its label budget. So a run that has not
# reached the critical weight continues, and counts as this many labels if it never does.
MAX_CRITICAL_NUMBER = 640
POOL_FRACTION = 2 / 3


def print_algorithm_errors(problem):
    """Print each algorithm's five-fold error on the whole table."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(problem.x, problem.y)
    fold_errors = [
        (problem.fit_and_predict(train, test).argmax(axis=2) != problem.y[test, None]).mean(axis=0)
        for train, test in folds
    ]
    print_row("Algorithm", "Error, %")
    for name, errors in zip(problem.estimators, 100 * np.transpose(fold_errors), strict=True):
        print_row(name, f"{errors.mean():.1f} ±{errors.std():.1f}")


def measure_run(problem, method, seed):
    """Return the accuracies at `FINAL_LABEL_COUNT` labels, and the critical number."""
    rows = np.random.default_rng(seed).permutation(len(problem.y))
    pool_rows, test_rows = np.split(rows, [int(POOL_FRACTION * len(rows))])
    strategy = get_query_strategy(method, pretrained=False)
    critical_number = MAX_CRITICAL_NUMBER
    for step in iterate_queries(problem, pool_rows, strategy, batch_size=1):
        label_count = len(step.labeled_rows)
        if compute_hedge_weights(step.state.correctness)[0] >= CRITICAL_WEIGHT:
            critical_number = min(critical_number, label_count)
        if label_count == FINAL_LABEL_COUNT:
            accuracies = measure_accuracies(problem, step, test_rows)
        if label_count >= max(FINAL_LABEL_COUNT, critical_number):
            break
    return accuracies | {"critical_number": critical_number}


def print_results(runs_by_method):
    """Print each method's means over the repeats, and the paired differences of `COMPARISONS`."""
    print_row(
        "Method",
        "Critical number",
        f"Reached by {FINAL_LABEL_COUNT}, before {MAX_CRITICAL_NUMBER}",
        "Accuracy",
        "Best algorithm selected",
        "Its accuracy",
        "Weighted ensemble",
        "Equal ensemble",
    )
    for method, runs in runs_by_method.items():
        critical_numbers = runs.critical_number
        print_row(
            method,
            format_mean(critical_numbers, 0),
            f"{sum(critical_numbers <= FINAL_LABEL_COUNT)}, "
            f"{sum(critical_numbers < MAX_CRITICAL_NUMBER)}",
            format_mean(runs.selected),
            f"{runs.is_first_selected.sum():g} of {len(runs)}",
            *map(format_mean, (runs.first_algorithm, runs.weighted_ensemble, runs.equal_ensemble)),
        )
    print_row("Difference", "Critical number", "Accuracy")
    for method, baseline in COMPARISONS:
        differences = runs_by_method[method] - runs_by_method[baseline]
        print_row(
            f"{method} - {baseline}",
            format_mean(differences.critical_number, 0),
            format_mean(differences.selected),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--cache", type=Path, help="a directory of finished runs, to resume from")
    arguments = parser.parse_args()

    problem = Problem.from_files(arguments.data, PORTFOLIO)
    print_algorithm_errors(problem)
    runs_by_method = {method: [] for method in METHODS}
    for seed in range(arguments.repeats):
        for method, runs in runs_by_method.items():
            key = f"{arguments.data.stem}-{method}-{seed}"
            runs.append(load_or_measure(arguments.cache, key, measure_run, problem, method, seed))
    print_results({method: pd.DataFrame(runs) for method, runs in runs_by_method.items()})


if __name__ == "__main__":
    main()
