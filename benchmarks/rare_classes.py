"""Measure `select` where a class is rare: python benchmarks/rare_classes.py PART FILE...

`trained` trains twelve models on part of each dataset, and counts the labels that choosing among
them needs. `retrained` compares the fitted winner with class-weighted logistic regression.
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.advisor.selection.metric_choice import parse_metric
from metaloom.advisor.selection.metrics import ACCURACY, ClassCounts
from metaloom.advisor.selection.predictions import PoolPredictions
from metaloom.advisor.selection.pretrained import PretrainedCommittee
from metaloom.advisor.selection.query_strategies import score_model_selector
from metaloom.advisor.selection.simulation import PoolTestSplit, find_top_models
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline

from formatting import format_estimate, print_row
from prediction_pools import create_encoder, create_prediction_pool, load_classification_data

POOL_SIZE = 1000
TARGET_REGRET = 0.01
RETRAINED_LABEL_COUNT = 150
MAX_TEST_ROWS = 5000
RESAMPLE_COUNT = 1000


def count_labels_to_target(regrets):
    """Return the label count from which `regrets` stay within the target; at least 1."""
    return max(1, np.flatnonzero(np.append(True, regrets > TARGET_REGRET)).max())


def get_selector_order(pool, y):
    """Return the rows in the order of `selector`, which ends with those on which all agree."""
    committee, labels = PretrainedCommittee(pool, np.arange(len(y))), {}
    for _ in range(np.count_nonzero(np.ptp(pool.votes, axis=1))):
        snapshot = committee.create_snapshot(labels)
        [row] = snapshot.select_rows(score_model_selector(snapshot.state).priorities, 1)
        labels[row] = y[row]
    return [*labels, *(row for row in range(len(y)) if row not in labels)]


def compute_prefix_regrets(pool, y, order, metric, choice_metric):
    """Return the regret of the best model by `choice_metric` on each prefix of `order`."""
    classes = np.arange(pool.class_count)
    is_actual, is_predicted = y[order, None] == classes, pool.votes[order, None] == classes[:, None]
    steps = is_predicted & is_actual[..., None], is_predicted, is_actual
    prefixes = [np.cumulative_sum(x, axis=0, dtype=float, include_initial=True) for x in steps]
    scores = metric.score_votes(pool.votes, y, pool.class_count)
    return [
        scores.max() - scores[find_top_models(choice_metric.compute_scores(counts))].mean()
        for counts in map(ClassCounts, *prefixes, strict=True)
    ]


def count_baseline_labels(frame, metric_names, repeat_count):
    """Return the labels that `random` and `selector` need, by metric name and method.

    `selector` gets the better of two choices: by fewest errors, and by the metric on its labels.
    """
    classes = sorted(frame["label"].unique())
    codes = frame.apply(lambda column: pd.Index(classes).get_indexer(column)).to_numpy()
    regrets = {}
    for seed in range(repeat_count):
        rows = PoolTestSplit.from_seed(len(frame), POOL_SIZE, seed).pool_rows
        pool, y = PoolPredictions(codes[rows, :-1], len(classes)), codes[rows, -1]
        selector_order = get_selector_order(pool, y)
        for name in metric_names:
            metric = parse_metric(name, classes)
            for method, order, choice_metric in (
                ("random", np.arange(len(y)), metric),
                ("selector", selector_order, metric),
                ("selector", selector_order, ACCURACY),
            ):
                curve = compute_prefix_regrets(pool, y, order, metric, choice_metric)
                regrets.setdefault((name, method, choice_metric), []).append(curve)
    label_counts = {}
    for (name, method, _), curves in regrets.items():
        count = min(count_labels_to_target(np.mean(curves, axis=0)), POOL_SIZE)
        label_counts[name, method] = min(count, label_counts.get((name, method), count))
    return label_counts


def resample(values, compute_mean):
    """Return the mean of `values`, and then that of each bootstrap resample."""
    indices = np.random.default_rng(0).integers(len(values), size=(RESAMPLE_COUNT, len(values)))
    return np.append(compute_mean(values), compute_mean(np.array(values)[indices], axis=1))


def benchmark_trained(arguments):
    """Print the labels to `TARGET_REGRET`, and how often stopping was correct, for each metric.

    `f1` is that of the rarest class. Intervals are over the datasets.
    """
    ratios = {}
    print_row("Pool", "Metric", "default", "selector", "random", "Correct stops", "Labels at stop")
    for path in arguments.files:
        frame = create_prediction_pool(path)
        class_frame = frame.loc[:, ~frame.columns.str.contains("_probability_")]
        f1_name = f"f1:{frame['label'].value_counts().index[-1]}"
        names = {kind: f1_name if kind == "f1" else kind for kind in arguments.metrics}
        baselines = count_baseline_labels(class_frame, names.values(), arguments.repeats)
        for kind, name in names.items():
            comparison = ml.simulate_select(
                frame if arguments.probabilities else class_frame,
                predictions=True,
                metric=name,
                method="default",
                max_labels=arguments.max_labels,
                repeats=arguments.repeats,
                workers=1,
                progress=False,
            )
            summary = comparison.summaries["default"]
            # A run that does not reach the target is charged the whole pool.
            count = summary.labels_to_one_point
            count = POOL_SIZE if count is None else max(count, 1)
            baseline_counts = [baselines[name, method] for method in ("selector", "random")]
            ratios.setdefault(kind, []).append(np.divide(baseline_counts, count))
            stops = f"{summary.stopped_rightly} of {summary.stopped}"
            labels_at_stop = f"{summary.labels_at_stop:.0f}" if summary.stopped else "-"
            print_row(path.name.split(".")[0], kind, count, *baseline_counts, stops, labels_at_stop)
    for kind, values in ratios.items():
        cells = [format_estimate(resample(column, gmean), 1) for column in np.transpose(values)]
        print_row("Times more labels", kind, 1, *cells)


def score_weighted_logistic(x, y, rows, test_rows):
    """Return the balanced accuracy of class-weighted logistic regression, trained on `rows`."""
    if y[rows].nunique() < 2:
        return 1 / y[test_rows].nunique()
    classifier = LogisticRegression(class_weight="balanced", max_iter=1000)
    model = make_pipeline(create_encoder(), classifier).fit(x.iloc[rows], y[rows])
    return balanced_accuracy_score(y[test_rows], model.predict(x.iloc[test_rows]))


def score_session(x, y, seed, batch_size):
    """Label a pool from nothing. Score the winner, the ensemble and the baselines on other rows."""
    order = np.random.default_rng(seed).permutation(len(y))
    pool_rows, test_rows = np.split(order, [len(y) // 2])
    pool_rows, test_rows = pool_rows[:MAX_TEST_ROWS], test_rows[:MAX_TEST_ROWS]
    pool = x.iloc[pool_rows].assign(label=None)
    options = {"target": "label", "metric": "balanced_accuracy", "workers": 1, "seed": seed}
    with (
        tempfile.TemporaryDirectory() as directory,
        ml.select(pool, answers_db=Path(directory, "answers.db"), **options) as session,
    ):
        while remaining_count := RETRAINED_LABEL_COUNT - len(session.labels):
            indices = session.ask(min(batch_size, remaining_count)).index
            session.tell(dict(zip(indices, y[pool_rows[indices]], strict=True)))
        queried_rows = pool_rows[list(session.labels)]
        models = session.winner(), session.ensemble()
    return [
        *(balanced_accuracy_score(y[test_rows], m.predict(x.iloc[test_rows])) for m in models),
        score_weighted_logistic(x, y, queried_rows, test_rows),
        score_weighted_logistic(x, y, pool_rows[:RETRAINED_LABEL_COUNT], test_rows),
    ]


def benchmark_retrained(arguments):
    """Print mean balanced accuracies, and the winner's lead with an interval over the datasets."""
    print_row("Dataset", "Winner", "Ensemble", "Logistic, same labels", "Logistic, random labels")
    means = []
    for path in arguments.files:
        x, y = load_classification_data(path)
        scores = [score_session(x, y, seed, arguments.batch) for seed in range(arguments.repeats)]
        means.append(100 * np.mean(scores, axis=0))
        print_row(path.name.split(".")[0], *(f"{mean:.1f}" for mean in means[-1]))
    print_row("Mean", *(f"{mean:.1f}" for mean in np.mean(means, axis=0)))
    winner, *others = np.transpose(means)
    leads = [format_estimate(resample(winner - other, np.mean), 1) for other in others]
    print_row("The winner's lead", "", *leads)


PARTS = {"trained": benchmark_trained, "retrained": benchmark_retrained}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=30)
    parser.add_argument(
        "--metrics", nargs="+", default=["balanced_accuracy", "f1", "macro_f1", "accuracy"]
    )
    parser.add_argument("--max-labels", type=int, default=300)
    parser.add_argument("--probabilities", action="store_true")
    parser.add_argument("--batch", type=int, default=15)
    arguments = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        PARTS[arguments.part](arguments)


if __name__ == "__main__":
    main()
