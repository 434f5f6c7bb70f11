"""Measure what stored predictions cost: python benchmarks/predictions.py [PART...]

The parts are `local` and `cluster` (added time), `size` and `metric`. All but `metric` read the
datasets in ../shared/data.
"""

import argparse
import hashlib
import shutil
import tempfile
import time
from pathlib import Path

import metaloom.api as ml
import numpy as np
import psutil
from metaloom.common.config.portfolio import Algorithm, Portfolio
from metaloom.common.messaging.results import RunResult
from metaloom.common.messaging.status import RunStatus
from metaloom.common.metrics import compute_confusion_matrix, compute_log_loss, compute_macro_auc
from metaloom.common.predictions import (
    Predictions,
    decode_predictions,
    encode_predictions,
    normalize_predictions,
    round_predictions,
)
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.metadata.aggregation import pool_problem_results
from metaloom.scheduler.storage.connection import open_reader, open_writer
from metaloom.scheduler.storage.labels import tune_results
from metaloom.scheduler.storage.prediction_file import write_prediction_file
from metaloom.scheduler.storage.predictions import (
    RunPredictions,
    locate_prediction_file,
    write_problem_file,
)
from metaloom.scheduler.storage.records import NewProblem
from metaloom.worker.process.tree import measure_descendant_cpu_seconds
from scipy.special import softmax

from cluster import start_redis, start_worker
from formatting import print_row

DATA_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "data"
TIME_DATASETS = ("uci/iris", "uci/glass", "uci/breast-cancer")
SIZE_DATASETS = (*TIME_DATASETS, "regression/housing", "uci/diabetes", "uci/vehicle")
# The first sends no predictions. The second sends them for the tuned rule, and discards them.
TIME_VARIANTS = {
    "neither": {"predictions": False, "decision_rule": "predict"},
    "tuned rule": {"predictions": False},
    "predictions and tuned rule": {},
}
PROBLEM_COUNT, ALGORITHM_COUNT, FOLD_COUNT, ROW_COUNT, CLASS_COUNT = 1000, 10, 10, 1000, 3


def find_files(names):
    return [next(DATA_DIRECTORY.glob(f"{name}.*")) for name in names]


def collect_quietly(names, campaign, **options):
    return ml.collect(
        find_files(names), campaign=campaign, datasetoids=False, progress=False, **options
    )


def read_tree_cpu_seconds():
    return time.process_time() + measure_descendant_cpu_seconds(psutil.Process().pid)


def measure_added_time(directory, repeats, **executor):
    """Collect each variant in turn, and compare the shortest times."""
    collect_quietly(TIME_DATASETS[:1], directory / "warm-up", folds=2, **executor)
    times = {name: [] for name in TIME_VARIANTS}
    for repeat in range(repeats):
        for index, (name, options) in enumerate(TIME_VARIANTS.items()):
            start = np.array([time.perf_counter(), read_tree_cpu_seconds(), time.process_time()])
            collect_quietly(TIME_DATASETS, directory / f"{repeat}-{index}", **options, **executor)
            times[name].append(
                [time.perf_counter(), read_tree_cpu_seconds(), time.process_time()] - start
            )
    print_row("Variant", "Wall time", "CPU time", "Scheduler's CPU time")
    baseline = np.min(times["neither"], axis=0)
    for name, values in times.items():
        pairs = zip(np.min(values, axis=0), baseline, strict=True)
        print_row(name, *(f"{value:.2f} s ({value / base - 1:+.1%})" for value, base in pairs))


def measure_local(directory, repeats):
    measure_added_time(directory, repeats, workers=2, broker="")


def measure_cluster(directory, repeats):
    with start_redis() as url, start_worker(url, 2, directory / "cache"):
        measure_added_time(directory, repeats, broker=url)


def measure_size(directory, _repeats):
    """Compare each run's stored values with the worker's exact metrics, and time their handling."""
    print_row(
        "Dataset",
        "Values",
        "Bytes per value",
        "Largest error: AUC",
        "Log loss",
        "Storing",
        "Tuned rule",
    )
    for index, name in enumerate(SIZE_DATASETS):
        task = "regression" if name.startswith("regression") else "classification"
        status = collect_quietly([name], directory / str(index), task=task, workers=1)
        with open_reader(directory / str(index)) as reader:
            value_count, errors = compare_with_exact_scores(reader, 0)
            size = locate_prediction_file(reader, 0, reader.directory).stat().st_size
            durations = measure_handling_seconds(reader, directory / "copy")
        print_row(
            *(name, value_count, f"{size / value_count:.2f}"),
            *(f"{error:.5f}" if task == "classification" else "" for error in errors),
            *(f"{seconds / status.cpu_seconds:.1%}" for seconds in durations),
        )


def measure_handling_seconds(reader, output_directory):
    """Repeat the rounding, encoding and filing, and then the tuned rule. Return their CPU times."""
    start = time.process_time()
    with RunPredictions(reader, 0) as stored:
        for _, run in stored.iter_named_runs():
            decode_predictions(encode_predictions(round_predictions(normalize_predictions(run))), 0)
    write_problem_file(reader, 0, output_directory)
    middle = time.process_time()
    tune_results(reader, 0, reader.get_fold_results(0))
    return middle - start, time.process_time() - middle


def compare_with_exact_scores(reader, problem):
    """Return the number of probabilities, decision values or numbers, and the largest errors."""
    value_count, auc_errors, loss_errors = 0, [0], [0]
    results = reader.get_fold_results(problem)
    with RunPredictions(reader, problem) as stored:
        for algorithm, folds in stored.folds.items():
            for fold in folds:
                run, exact = stored.read_run(algorithm, fold), results[algorithm][fold]
                value_count += run.y_pred.size if run.scores is None else run.scores.size
                if exact.auc is not None:
                    auc_errors.append(abs(compute_macro_auc(run.y_true, run.scores) - exact.auc))
                if exact.log_loss is not None:
                    loss_errors.append(
                        abs(compute_log_loss(run.y_true, run.scores) - exact.log_loss)
                    )
    return value_count, (max(auc_errors), max(loss_errors))


def create_large_campaign(directory):
    """Store 100,000 runs. All problems have copies of the same random predictions."""
    rng, names = np.random.default_rng(0), [f"a{i}" for i in range(ALGORITHM_COUNT)]
    runs, results = [], []
    for name in names:
        for fold, rows in enumerate(np.arange(ROW_COUNT).reshape(-1, FOLD_COUNT).T):
            actual = rows % CLASS_COUNT
            scores = softmax(rng.normal(np.eye(CLASS_COUNT)[actual]), axis=1)
            run = Predictions(
                rows, rows * 0 + fold, actual, scores.argmax(axis=1), scores, "probability"
            )
            runs.append((name, round_predictions(run)))
            result = RunResult(
                "", 0, name, fold, RunStatus.OK, auc=compute_macro_auc(actual, scores)
            )
            result.score_statistics = compute_confusion_matrix(
                actual, run.y_pred, CLASS_COUNT
            ).tolist()
            result.log_loss = compute_log_loss(actual, scores)
            results.append(result)
    class_counts = {f"c{i}": ROW_COUNT // CLASS_COUNT for i in range(CLASS_COUNT)}
    (directory / "predictions").mkdir(parents=True)
    write_prediction_file(directory / "template", list(class_counts), runs)
    portfolio = Portfolio(dict.fromkeys(names, Algorithm("sklearn.dummy.DummyClassifier")))
    with open_writer(directory, create_settings(portfolio, None, {})) as writer:
        for index in range(PROBLEM_COUNT):
            dataset = writer.add_dataset(
                hashlib.sha256(b"%d" % index).hexdigest(), f"d{index}", [], None
            )
            problem = writer.add_problem(
                dataset, NewProblem(0, "y", False, ROW_COUNT, 1, FOLD_COUNT, class_counts)
            )
            writer.add_choice(problem, FOLD_COUNT, "random")
            for result in results:
                writer.add_run(problem, names.index(result.algorithm), result, None)
            if not index:
                label = pool_problem_results(writer.get_fold_results(problem), "classification")
            writer.save_label(problem, label)
            shutil.copy(directory / "template", locate_prediction_file(writer, problem, directory))
        writer._connection.execute("UPDATE runs SET has_predictions = 1")
        writer.commit()


def recompute_auc(y_true, y_score):
    return compute_macro_auc(y_true, y_score)


def recompute_log_loss(y_true, y_prob):
    return compute_log_loss(y_true, y_prob)


def measure_metric(directory, _repeats):
    """Rank by each builtin metric as it is stored, and computed anew from the predictions."""
    create_large_campaign(directory / "campaign")
    print_row("`status --metric`, 100,000 runs", "Wall time", "CPU time")
    for metric in (
        "auc",
        "log_loss",
        "predictions.recompute_auc",
        "predictions.recompute_log_loss",
    ):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        ml.status(directory / "campaign", metric=metric)
        print_row(
            metric,
            f"{time.perf_counter() - wall_start:.1f} s",
            f"{time.process_time() - cpu_start:.1f} s",
        )


PARTS = {
    "local": measure_local,
    "cluster": measure_cluster,
    "size": measure_size,
    "metric": measure_metric,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, metavar="PART")
    parser.add_argument("--repeats", type=int, default=3, help="of each timed campaign")
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            print(f"\n{part}")
            PARTS[part](Path(temporary_directory), arguments.repeats)
