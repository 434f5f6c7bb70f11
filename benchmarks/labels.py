"""Measure the labels that `select` needs, and its latency: python benchmarks/labels.py PART FILE...

`trained` takes files of predictions; `retrained` takes datasets. `speed` takes none.
"""

import argparse
import tempfile
import time
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pandas as pd
from scipy.stats import binomtest, gmean

from formatting import print_row
from synthetic_tables import generate_table

LIGHT_PORTFOLIO = Path(__file__).with_name("light.toml")
TARGET_REGRET = 0.0025
TRAINED_LABEL_BUDGETS = {"default": 160, "selector": 300, "random": 1000}
# The defaults of a simulation with retrained algorithms.
INITIAL_LABEL_COUNT, FINAL_LABEL_COUNT = 20, 320
BATCH_SIZE = 20
TRAINED_POOL_SIZE, RETRAINED_POOL_SIZE = 1_000_000, 40_000


def print_stopping_accuracy(summaries):
    """Print how often the stopping rule fired, and how often it was then correct."""
    stop_count = sum(summary.stopped for summary in summaries)
    correct_count = sum(summary.stopped_rightly for summary in summaries)
    if not stop_count:
        print("never reached 90% confidence")
        return
    low, high = binomtest(correct_count, stop_count).proportion_ci(0.9)
    print(
        f"reached 90% confidence {stop_count} times, and was correct in "
        f"{correct_count / stop_count:.0%} [{low:.0%}, {high:.0%}]"
    )


def count_labels_to_target(regrets):
    """Return the position, from 1, of the last regret above `TARGET_REGRET`; 0 if there is none."""
    return np.flatnonzero(np.append(True, regrets > TARGET_REGRET)).max()


def benchmark_trained(paths, repeat_count):
    """Count the labels until the mean regret stays within `TARGET_REGRET`.

    The brackets hold the same count for both ends of the regret's confidence interval.
    """
    label_counts_by_file, summaries = [], []
    print_row("Task", *TRAINED_LABEL_BUDGETS, "correct at 90% confidence")
    for path in paths:
        cells, label_counts = [], []
        for method, max_labels in TRAINED_LABEL_BUDGETS.items():
            comparison = ml.simulate_select(
                path,
                predictions=True,
                metric="accuracy",
                method=method,
                max_labels=max_labels,
                repeats=repeat_count or 200,
                progress=False,
            )
            curve = np.array([[p.regret, p.low, p.high] for p in comparison.curves[method]])
            label_count, low, high = map(count_labels_to_target, curve.T)
            assert label_count < len(curve), f"{method} needs over {max_labels} labels on {path}"
            cells.append(f"{label_count} [{low}, {high if high < len(curve) else 'more'}]")
            label_counts.append(max(label_count, 1))
            if method == "default":
                summaries.append(comparison.summaries[method])
        label_counts_by_file.append(label_counts)
        print_row(path.stem, *cells, f"{summaries[-1].stopped_rightly} of {summaries[-1].stopped}")
    means = gmean(label_counts_by_file)
    print_row("geometric mean", *(f"{mean:.0f} ({mean / means[0]:.1f} times)" for mean in means))
    print_stopping_accuracy(summaries)


def count_labels_to_accuracy(curve, accuracy):
    """Return the first label count at which the interpolated `curve` has `accuracy`, or None."""
    label_counts = np.arange(INITIAL_LABEL_COUNT, FINAL_LABEL_COUNT + 1)
    accuracies = np.interp(label_counts, [p.labels for p in curve], [p.accuracy for p in curve])
    return next(iter(label_counts[accuracies >= accuracy]), None)


def benchmark_retrained(paths, repeat_count):
    """Compare the default method with random sampling, with intervals over the datasets."""
    label_ratios, default_regrets, random_regrets, summaries = [], [], [], []
    print_row(
        "Dataset",
        f"random at {FINAL_LABEL_COUNT}",
        f"default at {FINAL_LABEL_COUNT}",
        "labels to match",
        "regret: default",
        "random",
    )
    options = {"portfolio": LIGHT_PORTFOLIO, "repeats": repeat_count or 6, "progress": False}
    options["metric"] = "accuracy"
    for path in paths:
        comparison = ml.simulate_select(path, method="default", batch=BATCH_SIZE, **options)
        # Only the last point of random sampling is used, so it needs only one batch.
        random_comparison = ml.simulate_select(
            path, method="random", batch=FINAL_LABEL_COUNT - INITIAL_LABEL_COUNT, **options
        )
        curve = comparison.curves["default"]
        default_point, random_point = curve[-1], random_comparison.curves["random"][-1]
        label_count = count_labels_to_accuracy(curve, random_point.accuracy)
        # A curve that never reaches that accuracy counts as needing twice the budget.
        label_ratios.append(FINAL_LABEL_COUNT / label_count if label_count else 0.5)
        default_regrets.append(100 * default_point.regret)
        random_regrets.append(100 * random_point.regret)
        summaries.append(comparison.summaries["default"])
        print_row(
            path.stem,
            *(
                f"{p.accuracy:.1%} ±{100 * p.accuracy_sd:.1f}"
                for p in (random_point, default_point)
            ),
            label_count or "never",
            f"{default_regrets[-1]:.2f}",
            f"{random_regrets[-1]:.2f}",
        )
    resample_indices = np.random.default_rng(0).integers(len(paths), size=(1000, len(paths)))
    for name, values, compute_mean in (
        ("times fewer labels", label_ratios, gmean),
        ("regret, default", default_regrets, np.mean),
        ("regret, random", random_regrets, np.mean),
    ):
        resample_means = compute_mean(np.array(values)[resample_indices], axis=1)
        low, high = np.quantile(resample_means, [0.05, 0.95])
        print(f"{name}: {compute_mean(values):.2f} [{low:.2f}, {high:.2f}]")
    print_stopping_accuracy(summaries)


def print_latency(title, frame, question_count, think_seconds, **select_options):
    """Time the step from an answer to the standings and the next row, as at the terminal.

    The simulated user waits `think_seconds` before each answer.
    """
    pool = frame.assign(**{"class": frame["class"][:INITIAL_LABEL_COUNT]})
    latencies, cpu_times = [], []
    with (
        tempfile.TemporaryDirectory() as directory,
        ml.select(pool, answers_db=Path(directory, "answers.db"), **select_options) as session,
    ):
        question = session.ask()
        for _ in range(question_count):
            time.sleep(think_seconds)
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            session.tell(frame["class"][question.index])
            session.standings(wait=False)
            question = session.ask(wait=False)
            latencies.append(time.perf_counter() - start_time)
            cpu_times.append(time.process_time() - start_cpu_time)
    print_row(
        title, *(f"{x:.3f}" for x in (np.median(latencies), max(latencies), np.median(cpu_times)))
    )


def benchmark_latency(_paths, _repeat_count):
    """Measure the latency on synthetic pools, with trained models and with retraining."""
    rng = np.random.default_rng(0)
    print_row("Pool", "Median, s", "Worst, s", "Median CPU, s")
    for class_count, has_probabilities in ((2, False), (10, False), (2, True)):
        shares = 0.5 ** np.arange(class_count) if class_count > 2 else np.array([19, 1])
        y, *guesses = rng.choice(class_count, (11, TRAINED_POOL_SIZE), p=shares / shares.sum())
        votes = np.where(rng.random((10, len(y))) < 0.7, y, guesses).T
        if has_probabilities:
            votes = 0.5 * (votes + rng.random(votes.shape))
        frame = pd.DataFrame(votes).add_prefix("model").assign(**{"class": y})
        kind = "probabilities" if has_probabilities else "classes"
        for metric in ("accuracy", "balanced_accuracy", "macro_f1", "f1:1"):
            title = f"{TRAINED_POOL_SIZE:,} rows, 10 models, {class_count} {kind}, {metric}"
            print_latency(title, frame, 10, think_seconds=0, predictions=True, metric=metric)
    frame = generate_table(RETRAINED_POOL_SIZE, 15, 5)
    title = f"{RETRAINED_POOL_SIZE:,} rows, default portfolio"
    print_latency(title, frame, question_count=30, think_seconds=0.3)


PARTS = {
    "trained": benchmark_trained,
    "retrained": benchmark_retrained,
    "speed": benchmark_latency,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--repeats", type=int)
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments.files, arguments.repeats)


if __name__ == "__main__":
    main()
