"""List the datasets whose folds are not random, and measure the cost of finding that out.

python benchmarks/splits.py list ../shared/data/uci ../shared/data/csv
python benchmarks/splits.py speed
"""

import argparse
import time

import numpy as np
import pandas as pd
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources
from metaloom.common.data.split import Split
from metaloom.common.data.split_selection import find_grouping
from metaloom.common.errors import InputError
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import cross_val_predict


def score_folds(problem, folds):
    """Return the pooled accuracy or R² of a forest, which memorizes rows."""
    columns = problem.dataset.columns
    x = np.column_stack([columns[i].values[problem.row_indices] for i in problem.attribute_indices])
    forest = ExtraTreesClassifier if problem.classes else ExtraTreesRegressor
    predicted = cross_val_predict(forest(20, random_state=0), x, problem.y, cv=list(folds))
    return (accuracy_score if problem.classes else r2_score)(problem.y, predicted)


def list_changed_datasets(paths, with_scores):
    sources, changed_count = find_sources(paths, ReadOptions()), 0
    print("| Dataset | Rows | Kept in one fold | Random folds | These folds |\n|" + "---|" * 5)
    for source in sources:
        try:
            loaded = source.load_dataset()
        except InputError as error:
            print(f"skipped {error}")
            continue
        if loaded.dataset.split.kind == "random":
            continue
        changed_count += 1
        problem = loaded.dataset.get_problem(loaded.dataset.target_index)
        finding = next(note for note in loaded.inspection.notes if "fold" in note).split(" stay")[0]
        scores = ["", ""]
        if with_scores:
            folds = (
                Split().iter_folds(problem.y, 5),
                problem.iter_folds(EvaluationProtocol(folds=5)),
            )
            scores = [f"{score_folds(problem, each):.3f}" for each in folds]
        print(f"| {source.name} | {len(problem.y):,} | {finding} | {' | '.join(scores)} |")
    print(f"\n{changed_count} of {len(sources)} datasets")


def make_tables():
    rng = np.random.default_rng(0)
    yield "1,000,000 x 50, real numbers", rng.normal(size=(1_000_000, 50))
    yield "1,000,000 x 50, 5,000 integers each", rng.integers(5000, size=(1_000_000, 50))
    yield "1,000,000 x 50, each row twice", rng.integers(4, size=(500_000, 50)).repeat(2, axis=0)
    yield "2,000 x 2,000, 100 integers each", rng.integers(100, size=(2000, 2000))
    yield "2,000 x 2,000, each row twice", rng.integers(100, size=(1000, 2000)).repeat(2, axis=0)


def measure_detection():
    """Compare the CPU time of detection with that of reading the table without it."""
    print("| Table | Reading, s | Detection, s |\n|---|---|---|")
    for name, values in make_tables():
        frame = pd.DataFrame(values).add_prefix("x")
        frame["class"] = np.arange(len(frame)) // 2 % 3
        start_time = time.process_time()
        columns = (
            find_sources(frame, ReadOptions(random_split=True))[0].load_dataset().dataset.columns
        )
        read_time = time.process_time()
        find_grouping(columns, len(columns) - 1, {}, ReadOptions())
        print(f"| {name} | {read_time - start_time:.2f} | {time.process_time() - read_time:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["list", "speed"])
    parser.add_argument("paths", nargs="*")
    parser.add_argument("--scores", action="store_true", help="cross-validate under both splits")
    arguments = parser.parse_args()
    if arguments.part == "list":
        list_changed_datasets(arguments.paths, arguments.scores)
    else:
        measure_detection()
