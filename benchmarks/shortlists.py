"""Measure the CPU that the default strategy saves in learning a shortlist from many configurations.

    python benchmarks/shortlists.py ../shared/data/matrices/*.csv.gz [--seeds 20] [--first-seed 0]

Each seed holds out a random quarter of a matrix's datasets. Intervals are from a bootstrap over
datasets, so they include the luck of the matrix, but not that of the method's design.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import metaloom.api as ml
import numpy as np
from metaloom.scheduler.learners import LEARNERS
from metaloom.scheduler.metadata.bootstrap import Bootstrap, compute_interval
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.replay.experiment import REGRET, Experiment, ReplayEvaluator
from metaloom.scheduler.replay.simulation import CPU_SHARES, SimulationConfig
from metaloom.scheduler.replay.stored_results import load_stored_results
from metaloom.scheduler.replay.summary import SAVING_BUDGETS, compute_savings
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.strategies import STRATEGIES
from threadpoolctl import threadpool_limits

SHORTLIST_SIZE = 5
# The curve of `cheapest` is nearly flat beyond these budgets.
BUDGETS_BY_BASELINE = {"random": SAVING_BUDGETS, "cheapest": SAVING_BUDGETS / 10}


def load_matrix(path):
    """Import a matrix, and return its stored results and learning config."""
    with TemporaryDirectory() as directory:
        ml.import_csv(path, campaign=directory)
        with open_reader(directory) as reader:
            config = create_learning_config(reader.settings, whole_labels=False)
            return load_stored_results(reader, replace(config, whole_labels=True))[0], config


def measure_curves(results, config, names, seeds):
    """Return, by strategy, each tested dataset's mean curve in the shape of `ExperimentResults`."""
    dataset_count = len(results.catalogue)
    simulation_config = SimulationConfig(config, 1, label_checkpoints=(), max_labels=None)
    experiment = Experiment(
        simulation_config, {}, LEARNERS["default"], seeds, False, SHORTLIST_SIZE
    )
    sums = {name: np.zeros((4, 1, len(CPU_SHARES), dataset_count)) for name in names}
    test_counts = np.zeros(dataset_count)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        is_test = rng.permutation(dataset_count) < dataset_count // 4
        test_counts += is_test
        evaluator = ReplayEvaluator(results.take(~is_test), results.take(is_test), experiment)
        for name in names:
            sums[name][:, 0][..., is_test] += evaluator.evaluate_curve(STRATEGIES[name], rng)
    is_tested = test_counts > 0
    return {name: total[..., is_tested] / test_counts[is_tested] for name, total in sums.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("matrices", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    print("regret in points at CPU shares", *(f"{share:.2%}" for share in CPU_SHARES))
    for path in arguments.matrices:
        with threadpool_limits(1):
            curves = measure_curves(*load_matrix(path), ["default", *BUDGETS_BY_BASELINE], seeds)
        bootstrap = Bootstrap(np.arange(curves["default"].shape[-1]))
        print(path.name)
        for name, curve in curves.items():
            print(
                f"  {name:<9}", *(f"{100 * value:5.2f}" for value in curve[REGRET, 0].mean(axis=1))
            )
        for name, budgets in BUDGETS_BY_BASELINE.items():
            saving = compute_interval(
                compute_savings(curves["default"], curves[name], bootstrap, budgets)
            )
            print(
                f"  saving against {name}: {saving.value:.1f} [{saving.low:.1f}, {saving.high:.1f}]"
            )


if __name__ == "__main__":
    main()
