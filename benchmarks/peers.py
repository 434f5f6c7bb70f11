"""Compare wall times with other tools, on the same cores: python benchmarks/peers.py [PART...]

The command's time includes its start-up; the peers run in this process, already imported.
"""

import argparse
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path

import metaloom.api as ml
import numpy as np
import scipy.io.arff
from joblib import Parallel, delayed
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.common.data.read_options import ReadOptions
from metaloom.common.data.sources import find_sources
from metaloom.scheduler.storage.connection import open_reader
from metaloom.worker.metafeatures.extraction import describe_problems
from metaloom.worker.plugins.estimator_factory import build_estimator
from metaloom.worker.process.resources import resolve_slot_count
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits
lazy import arff
lazy from pymfe.mfe import MFE

from formatting import print_row
from measurement import METALOOM_EXECUTABLE, measure_seconds, run_command
from preprocessing import create_column_transformer
from synthetic_tables import generate_table

PROBLEM_KEY = ["dataset", "target"]
# A shape is the numbers of rows, numeric columns and nominal columns.
EXTREME_SHAPES = [
    ("default", (100, 3, 2)),
    ("default", (10_000, 0, 10)),
    ("default", (200, 1900, 100)),
    ("pruning", (1_000_000, 3, 2)),
]
DESCRIBE_SHAPES = {
    "100 × 5": (100, 3, 2),
    "5,000 × 30": (5000, 20, 10),
    "1,000 × 200": (1000, 196, 4),
}
ARFF_SHAPE = (190_000, 28, 10)
# The meta-features that both Metaloom and pymfe have.
SHARED_META_FEATURES = [
    *("attr_ent", "attr_to_inst", "best_node", "class_conc", "class_ent", "cor", "eq_num_attr"),
    *("freq_class", "gravity", "joint_ent", "kurtosis", "linear_discr", "mut_inf", "naive_bayes"),
    *("nr_attr", "nr_bin", "nr_cat", "nr_class", "nr_cor_attr", "nr_inst", "nr_num"),
    *("nr_outliers", "ns_ratio", "one_nn", "skewness", "sparsity"),
]


def print_comparison(title, peer_seconds, *metaloom_seconds):
    """Print the peer's time, and each of Metaloom's times with its speedup."""
    cells = (f"{seconds:.2f} ({peer_seconds / seconds:.1f} times)" for seconds in metaloom_seconds)
    print_row(title, f"{peer_seconds:.2f}", *cells)


def cross_validate_pipeline(pipeline, X, y, fold_count):
    """Compute the metrics that Metaloom stores, and return the accuracy of each fold."""
    with warnings.catch_warnings(action="ignore"):
        scoring = ["accuracy", "balanced_accuracy", "f1_macro"]
        if y.max() == 1:
            scoring.append("roc_auc")
        elif hasattr(pipeline, "predict_proba"):
            scoring.append("roc_auc_ovr")
        splitter = StratifiedKFold(fold_count, shuffle=True, random_state=0)
        return cross_validate(pipeline, X, y, cv=splitter, scoring=scoring)["test_accuracy"]


def time_collect(directory, max_labels, *, drop_losers=False):
    """Return the seconds of `collect` through the API and through the command.

    Each labels its own copy, "api" or "cli", of the campaign "described" in `directory`.
    """
    for name in ("api", "cli"):
        shutil.rmtree(directory / name, ignore_errors=True)
        shutil.copytree(directory / "described", directory / name)
    api_seconds = measure_seconds(
        ml.collect,
        campaign=directory / "api",
        strategy="random",
        max_labels=max_labels,
        drop_losers=drop_losers,
        progress=False,
    )
    flags = ["--campaign", directory / "cli", "--strategy=random", f"--max-labels={max_labels}"]
    if drop_losers:
        flags.append("--drop-losers")
    return api_seconds, measure_seconds(run_command, METALOOM_EXECUTABLE, "collect", *flags)


def load_peer_inputs(campaign, dataset, target):
    """Return a problem's attributes, the same with codes, its classes, and their transformer."""
    frame, y, _ = ml.problem(dataset, target, campaign=campaign)
    frame.columns = [f"x{index}" for index in range(frame.shape[1])]  # LightGBM refuses some names
    numeric, nominal = (list(frame.select_dtypes(dtype)) for dtype in ("number", "category"))
    # Codes are faster for the peer, and have Metaloom's order of levels, which ignores case.
    X = frame.assign(**{name: frame[name].cat.codes.where(frame[name].notna()) for name in nominal})
    return frame, X, y.cat.codes.to_numpy(), create_column_transformer(numeric, nominal)


def time_joblib(campaign):
    """Cross-validate the labeled problems of `campaign` with scikit-learn and joblib.

    Return the seconds, and the fraction of results whose accuracy equals Metaloom's on every fold.
    """
    with open_reader(campaign) as reader:
        settings = reader.settings
    tasks = {}
    for choice in ml.table("choices", campaign).itertuples():
        frame, X, y, transformer = load_peer_inputs(campaign, choice.dataset, choice.target)
        for name, algorithm in settings.portfolio.algorithms.items():
            estimator = build_estimator(algorithm, settings.protocol.seed, ["lightgbm"])
            is_raw = algorithm.preprocessing == "none"
            tasks[choice.dataset, choice.target, name] = delayed(cross_validate_pipeline)(
                estimator if is_raw else make_pipeline(transformer, estimator),
                frame if is_raw else X,
                y,
                choice.folds,
            )
    start_time = time.perf_counter()
    peer_accuracies = Parallel(resolve_slot_count(None), max_nbytes=None)(tasks.values())
    peer_seconds = time.perf_counter() - start_time
    stored_accuracies = ml.table("runs", campaign).groupby([*PROBLEM_KEY, "algorithm"])["accuracy"]
    is_equal = [
        np.allclose(stored_accuracies.get_group(key), accuracies)
        for key, accuracies in zip(tasks, peer_accuracies, strict=True)
    ]
    return peer_seconds, np.mean(is_equal)


def compare_labeling(directory, title, data, max_labels, **collect_options):
    """Label `data` with Metaloom and with joblib, print the times, and return joblib's."""
    describe_seconds = measure_seconds(
        ml.collect,
        data,
        campaign=directory / "described",
        max_labels=0,
        progress=False,
        **collect_options,
    )
    metaloom_seconds = time_collect(directory, max_labels)
    peer_seconds, equal_fraction = time_joblib(directory / "api")
    print_comparison(
        f"{title}; {equal_fraction:.1%} of scores equal; "
        f"read and described in {describe_seconds:.1f} s",
        peer_seconds,
        *metaloom_seconds,
    )
    return peer_seconds


def find_data_files(arguments):
    """Return the data files in the `--data` directories that are no larger than `--largest`."""
    return [
        path
        for directory in arguments.data
        for path in Path(directory).glob("*.*")
        if path.name != "datasets.csv" and path.stat().st_size <= arguments.largest
    ]


def benchmark_default_portfolio(directory, arguments):
    """Time the default portfolio without racing and with it, and compute the regret of racing."""
    paths = find_data_files(arguments)
    peer_seconds = compare_labeling(directory, "default portfolio", paths, arguments.problems)
    score_table = ml.table("scores", directory / "api").set_index([*PROBLEM_KEY, "algorithm"])
    scores = score_table["balanced_accuracy"].unstack()
    racing_seconds = time_collect(directory, arguments.problems, drop_losers=True)
    winners = ml.table("problems", directory / "api").set_index(PROBLEM_KEY)["winner"].dropna()
    regrets = [scores.loc[key].max() - scores.at[key, winner] for key, winner in winners.items()]
    title = f"racing; the winner's regret is {100 * np.mean(regrets):.2f} points"
    print_comparison(title, peer_seconds, *racing_seconds)


def benchmark_pruning_portfolio(directory, arguments):
    paths = find_data_files(arguments)
    compare_labeling(directory, "pruning", paths, arguments.problems, portfolio="pruning")


def benchmark_extreme_shapes(directory, arguments):
    """Time one problem of each of `EXTREME_SHAPES`, on three folds."""
    for portfolio, shape in EXTREME_SHAPES:
        row_count, numeric_count, nominal_count = shape
        title = (
            f"{portfolio}, {row_count:,} rows, "
            f"{numeric_count:,} numeric and {nominal_count} nominal"
        )
        compare_labeling(
            directory / title,
            title,
            generate_table(*shape),
            arguments.problems,
            portfolio=portfolio,
            folds=3,
            datasetoids=False,
        )


def extract_with_metaloom(dataset, target_indices):
    list(describe_problems(dataset, target_indices, EvaluationProtocol()))


def extract_with_pymfe(problem):
    X, y = problem.to_pandas()
    nominal_indices = [i for i, dtype in enumerate(X.dtypes) if dtype == "category"]
    extractor = MFE(
        features=SHARED_META_FEATURES, num_cv_folds=5, random_state=0, suppress_warnings=True
    )
    extractor.fit(X.to_numpy(), y.to_numpy(), cat_cols=nominal_indices, suppress_warnings=True)
    extractor.extract(suppress_warnings=True)


def benchmark_meta_features(_directory, _arguments):
    """Time all of Metaloom's meta-features and pymfe's `SHARED_META_FEATURES`, on one thread."""
    for shape_name, shape in DESCRIBE_SHAPES.items():
        [source] = find_sources(generate_table(*shape), ReadOptions())
        dataset = source.load_dataset().dataset
        for scope, target_indices in (
            ("a dataset", [dataset.target_index]),
            ("with datasetoids", [dataset.target_index, *dataset.check_datasetoid_targets()]),
        ):
            with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
                api_seconds = measure_seconds(
                    extract_with_metaloom, dataset, target_indices, best_of=2
                )
                peer_seconds = sum(
                    measure_seconds(extract_with_pymfe, dataset.get_problem(target_index))
                    for target_index in target_indices
                )
            print_comparison(f"describing {scope}, {shape_name}", peer_seconds, api_seconds)


def write_arff(frame, path):
    header = "@relation r\n"
    for name, column in frame.items():
        is_nominal = column.dtype == "category"
        attribute_type = f"{{{','.join(column.cat.categories)}}}" if is_nominal else "real"
        header += f"@attribute {name} {attribute_type}\n"
    path.write_text(f"{header}@data\n{frame.to_csv(index=False, header=False)}")


def benchmark_arff_reading(directory, _arguments):
    path = directory / "large.arff"
    write_arff(generate_table(*ARFF_SHAPE), path)
    api_seconds = measure_seconds(ml.load, path, best_of=2)
    cli_seconds = measure_seconds(run_command, METALOOM_EXECUTABLE, "inspect", path, best_of=2)
    title = f"reading {path.stat().st_size / 1e6:.0f} MB of ARFF"
    liac_seconds = measure_seconds(lambda: arff.loads(path.read_text()))
    print_comparison(f"{title}, liac-arff", liac_seconds, api_seconds, cli_seconds)
    scipy_seconds = measure_seconds(scipy.io.arff.loadarff, path)
    print_comparison(f"{title}, SciPy", scipy_seconds, api_seconds, cli_seconds)


def benchmark_help(_directory, _arguments):
    import_command = sys.executable, "-c", "import sklearn.ensemble"
    import_seconds = measure_seconds(run_command, *import_command, best_of=3)
    help_seconds = measure_seconds(run_command, METALOOM_EXECUTABLE, "--help", best_of=3)
    print_comparison("--help", import_seconds, help_seconds)


PARTS = {
    "default": benchmark_default_portfolio,
    "pruning": benchmark_pruning_portfolio,
    "extremes": benchmark_extreme_shapes,
    "describe": benchmark_meta_features,
    "read": benchmark_arff_reading,
    "usage": benchmark_help,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS)
    parser.add_argument("--data", nargs="+", default=["../shared/data/uci"])
    parser.add_argument("--largest", type=float, default=np.inf, help="file size in bytes")
    parser.add_argument("--problems", type=int, default=50)
    arguments = parser.parse_args()
    print_row("Work", "Peer, s", "API, s", "Command, s")
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as directory:
            PARTS[part](Path(directory), arguments)


if __name__ == "__main__":
    main()
