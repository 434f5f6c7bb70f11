"""Compare two extensions of Chen and Jin's correlation term to many classes.

python benchmarks/many_classes.py FILE...

The control merges each table's classes into two, where both extensions equal the paper's formula.
A loss that remains there is due to the term itself, and one that disappears to the extension.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from metaloom.advisor.selection.hedge import SMOOTHING
from metaloom.advisor.selection.query_strategies import METHODS

from formatting import print_row
from row_queries import (
    FINAL_LABEL_COUNT,
    Problem,
    format_mean,
    iterate_queries,
    load_or_measure,
    measure_accuracies,
)

POOL_SIZE, MAX_TEST_ROWS = 1000, 3000


def score_single_matrix(state):
    """Prioritize by Eq. 6 with one matrix P for all classes, which is the rejected extension.

    Two rows have the same class with probability P. Otherwise all other classes are equally likely.
    """
    scores, pool = METHODS["hedge"](state), state.pool
    if_same_class = pool.sum_votes(scores.ensemble_weights)
    if_other_class = (1 - if_same_class) / (pool.class_count - 1)
    differences = if_same_class - if_other_class
    one_hot_votes = np.eye(pool.class_count)[pool.votes].reshape(len(pool.votes), -1)
    sums = one_hot_votes @ (one_hot_votes.T @ differences) + SMOOTHING * differences.sum(axis=0)
    objective = sums / (pool.votes.shape[1] + SMOOTHING) + if_other_class.sum(axis=0)
    return scores._replace(priorities=-objective.max(axis=1))


# Each variant is a strategy, and whether the classes are merged into two.
VARIANTS = {
    "hedge": (METHODS["hedge"], False),
    "single": (score_single_matrix, False),
    "one-vs-rest": (METHODS["hedge-corr"], False),
    "merged-hedge": (METHODS["hedge"], True),
    "merged-corr": (METHODS["hedge-corr"], True),
}
COMPARISONS = (("single", "hedge"), ("one-vs-rest", "hedge"), ("merged-corr", "merged-hedge"))


def measure_run(problem, variant, batch_size, seed):
    """Return the final accuracies, and the percentage of queried rows with a unanimous vote."""
    strategy, is_merged = VARIANTS[variant]
    if is_merged:
        problem = problem._replace(y=problem.y % 2)
    rows = np.random.default_rng(seed).permutation(len(problem.y))
    is_unanimous = []
    for step in iterate_queries(problem, rows[:POOL_SIZE], strategy, batch_size):
        if len(step.labeled_rows) >= FINAL_LABEL_COUNT:
            break
        is_unanimous.extend(np.ptp(step.next_votes, axis=1) == 0)
    accuracies = measure_accuracies(problem, step, rows[POOL_SIZE:][:MAX_TEST_ROWS])
    return accuracies | {"unanimous": 100 * np.mean(is_unanimous)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--portfolio", type=Path, default=Path(__file__).with_name("light.toml"))
    parser.add_argument("--batch", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="a directory of finished runs, to resume from")
    arguments = parser.parse_args()

    print_row(
        "Dataset",
        "Classes",
        "hedge",
        *(f"{variant} - {baseline}" for variant, baseline in COMPARISONS),
        "Unanimous queries, %: hedge, single, one-vs-rest",
    )
    for path in arguments.files:
        problem = Problem.from_files(path, arguments.portfolio)
        prefix = f"{path.stem}-{arguments.portfolio.stem}-{arguments.batch}"
        runs = {
            variant: pd.DataFrame(
                load_or_measure(
                    arguments.cache,
                    f"{prefix}-{variant}-{seed}",
                    measure_run,
                    *(problem, variant, arguments.batch, seed),
                )
                for seed in range(arguments.repeats)
            )
            for variant in VARIANTS
        }
        print_row(
            path.stem,
            problem.y.max() + 1,
            format_mean(runs["hedge"].selected),
            *(format_mean((runs[variant] - runs[base]).selected) for variant, base in COMPARISONS),
            ", ".join(f"{runs[v].unanimous.mean():.0f}" for v in VARIANTS if not VARIANTS[v][1]),
        )


if __name__ == "__main__":
    main()
