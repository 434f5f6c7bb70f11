"""Compare the wall times of many configurations with scikit-learn's, on the same cores.

    python benchmarks/shared_work.py grids FILE...
    python benchmarks/shared_work.py wide FILE...
    python benchmarks/shared_work.py tiny

Metaloom's time is a whole `collect` through the API: it reads, describes and stores predictions.
Both sides have started their processes in an earlier call.
"""

import argparse
import tempfile
import time
from pathlib import Path

import metaloom.api as ml
import numpy as np
from lightgbm import LGBMClassifier
from metaloom.worker.process.resources import resolve_slot_count
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from measurement import measure_seconds
from peers import load_peer_inputs, print_comparison, time_joblib
from synthetic_tables import generate_table

GRID_FOLD_COUNT = 5
GRIDS = {
    "forest": (
        RandomForestClassifier(random_state=0),
        {"max_features": ["sqrt", 0.3, 0.6], "n_estimators": [50, 100, 200]},
    ),
    "boosting": (
        HistGradientBoostingClassifier(random_state=0),
        {"learning_rate": [0.05, 0.1], "max_iter": [50, 100, 200]},
    ),
    "lightgbm": (
        LGBMClassifier(random_state=0, n_jobs=1, verbose=-1),
        {"n_estimators": [50, 100, 200], "num_leaves": [7, 15, 31]},
    ),
    "knn": (
        KNeighborsClassifier(),
        {"n_neighbors": [1, 3, 5, 9, 15], "weights": ["uniform", "distance"]},
    ),
    "svm": (SVC(), {"C": [1, 10, 100], "gamma": ["scale", 0.01]}),
}


def time_collect(data, campaign, **options):
    options |= {"datasetoids": False, "random_split": True, "progress": False}
    return measure_seconds(ml.collect, data, campaign=campaign, **options)


def compare_grids(directory, path):
    campaign = directory / path.stem
    portfolio = {name: ml.Algorithm.of(model, grid=grid) for name, (model, grid) in GRIDS.items()}
    seconds = time_collect(path, campaign, portfolio=portfolio, folds=GRID_FOLD_COUNT)
    [problem] = ml.table("problems", campaign).itertuples()
    _, X, y, transformer = load_peer_inputs(campaign, problem.dataset, problem.target)
    search = GridSearchCV(
        Pipeline([("columns", transformer), ("model", SVC())]),
        [
            {"model": [model]} | {f"model__{key}": values for key, values in grid.items()}
            for model, grid in GRIDS.values()
        ],
        cv=StratifiedKFold(GRID_FOLD_COUNT, shuffle=True, random_state=0),
        n_jobs=resolve_slot_count(None),
        refit=False,
    )
    start_time = time.perf_counter()
    peer_scores = search.fit(X, y).cv_results_["mean_test_score"]
    peer_seconds = time.perf_counter() - start_time
    names = [
        f"{name}[{','.join(f'{key}={values[key]}' for key in grid)}]"
        for name, (_, grid) in GRIDS.items()
        for values in ParameterGrid(grid)
    ]
    scores = ml.table("runs", campaign).groupby("algorithm")["accuracy"].mean()[names]
    equal_count = np.isclose(scores, peer_scores).sum()
    print_comparison(f"{path.stem}; {equal_count} of {len(names)} equal", peer_seconds, seconds)


def compare_with_joblib(campaign, title, data, **options):
    seconds = time_collect(data, campaign, **options)
    peer_seconds, equal_fraction = time_joblib(campaign)
    print_comparison(f"{title}; {equal_fraction:.1%} of scores equal", peer_seconds, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["grids", "wide", "tiny"])
    parser.add_argument("files", nargs="*", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        compare_with_joblib(directory / "first", "first call", generate_table(100, 3, 2), folds=3)
        for seed in range(1, 4) if arguments.part == "tiny" else ():
            table = generate_table(100, 3, 2, seed)
            compare_with_joblib(directory / str(seed), "100 × 5", table, folds=3)
        for path in arguments.files:
            if arguments.part == "grids":
                compare_grids(directory, path)
            else:
                campaign = directory / path.stem
                compare_with_joblib(campaign, path.stem, path, portfolio="wide", folds=3)


if __name__ == "__main__":
    main()
