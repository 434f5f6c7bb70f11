"""Measure the time and memory of a strategy's choice: python benchmarks/choosing.py CAMPAIGN

The pool is that campaign, resampled with noise. The time includes creating the strategy.
"""

import argparse
import resource
import time

import numpy as np
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.replay.stored_results import load_stored_results
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.strategies import STRATEGIES
from metaloom.scheduler.strategies.base import request_next_problem

from measurement import MAX_RSS_UNIT_BYTES


def benchmark_strategy(name, stored_results, config, max_labels, rng):
    """Label `max_labels` problems from `stored_results`, and print the mean time per choice."""
    pool = stored_results.create_empty_pool(config)
    start_time = time.perf_counter()
    strategy = STRATEGIES[name](pool)
    label_count = 0
    while label_count < max_labels:
        problem, fold_count = request_next_problem(strategy, pool, rng)
        if not pool.completed_fold_counts[problem]:
            label_count += 1
        index = problem, fold_count - 1
        pool.tell(problem, stored_results.scores[index], stored_results.seconds[index])
    choice_count = len(pool.requests)
    choice_milliseconds = 1000 * (time.perf_counter() - start_time) / choice_count
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * MAX_RSS_UNIT_BYTES
    print(
        f"{name}: {choice_milliseconds:.2f} ms for each of {choice_count} choices; "
        f"peak {peak_bytes / 1e9:.2f} GB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("campaign", help="the reference campaign")
    parser.add_argument("--pool", dest="pool_size", type=int, default=100_000)
    parser.add_argument("--labels", dest="max_labels", type=int, default=5000)
    parser.add_argument("--strategy", nargs="+", choices=STRATEGIES, default=list(STRATEGIES))
    arguments = parser.parse_args()

    with open_reader(arguments.campaign) as reader:
        config = create_learning_config(reader.settings, whole_labels=False)
        stored_results, _ = load_stored_results(reader, config)
    rng = np.random.default_rng(0)
    problems = rng.integers(len(stored_results.catalogue), size=arguments.pool_size)
    stored_results = stored_results.take(problems)
    catalogue = stored_results.catalogue
    catalogue.features *= rng.normal(1, 0.02, catalogue.features.shape)
    for name in arguments.strategy:
        benchmark_strategy(name, stored_results, config, arguments.max_labels, rng)


if __name__ == "__main__":
    main()
