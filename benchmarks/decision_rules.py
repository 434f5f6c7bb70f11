"""Measure what the tuned decision rule changes.

    python benchmarks/decision_rules.py collect CAMPAIGN DATA...   # about 10 CPU minutes
    python benchmarks/decision_rules.py report CAMPAIGN
    python benchmarks/decision_rules.py random                     # about 1 CPU minute
    python benchmarks/decision_rules.py bias

`collect` labels a sample of each original dataset in DATA. `report` tests on the datasets that were
not used to design the rule, and trains the meta-learner on all other families. `random` checks the
rule and the test against guessing on random labels. `bias` measures the rule's mean gain on many
more random tables, with a fast classifier. Nothing here is timed.
"""

import argparse
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.common.data.read_options import parse_read_options
from metaloom.common.data.sources import find_sources
from metaloom.common.decision_rules import choose_tuned_classes
from metaloom.common.metrics import METRICS, TUNED_METRICS, compute_confusion_matrix
from metaloom.scheduler.learners.gaussian_process import GaussianProcess
from metaloom.scheduler.metadata.baselines import compute_test_regrets
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.storage.loading import (
    load_baseline_scores,
    load_catalogue,
    load_pool,
    load_whole_label_scores,
)
from metaloom.scheduler.storage.predictions import iter_problem_predictions
from scipy.special import softmax
from scipy.stats import kendalltau, rankdata
from threadpoolctl import threadpool_limits

from formatting import format_estimate, print_row

MAX_ROWS, MAX_ATTRIBUTES, MAX_CLASSES, FOLD_COUNT = 1500, 200, 30, 3
RULES = ("predict", "tuned")
RANDOM_TABLE_COUNT, SIMULATION_COUNT = 40, 800


def is_design_dataset(name):
    """Return whether variants of the rule were compared on this dataset: a third, by hash."""
    return zlib.crc32(name.encode()) % 3 == 0


def collect_samples(campaign, data):
    """Label at most `MAX_ROWS` random rows of each dataset within the other limits."""
    with TemporaryDirectory() as directory:
        manifest = []
        for source in find_sources(data, parse_read_options({})):
            dataset = source.load_dataset().dataset
            x, y = dataset.get_problem(dataset.target_index).to_pandas()
            name = source.origin.name.partition(".")[0]
            if x.shape[1] > MAX_ATTRIBUTES or y.nunique() > MAX_CLASSES:
                print(f"left out: {name}")
                continue
            sample = x.join(y).sample(min(len(y), MAX_ROWS), random_state=0)
            sample.to_parquet(Path(directory, f"{name}.parquet"), index=False)
            manifest.append({"file": f"{name}.parquet", "target": y.name, "group": source.group})
        pd.DataFrame(manifest).to_csv(Path(directory, "datasets.csv"), index=False)
        ml.collect(
            directory,
            campaign=campaign,
            task="classification",
            folds=FOLD_COUNT,
            datasetoids=False,
            strategy="random",
            workers=1,
        )


class Study:
    """A campaign's scores on its labeled datasets, and intervals over the held-out ones."""

    def __init__(self, reader):
        self.reader = reader
        self.algorithms = list(reader.settings.portfolio.algorithms)
        self.problems = np.array(reader.get_fully_labeled_problems())
        names = [problem.dataset_name for problem in reader.get_problems()]
        self.names = [names[problem] for problem in self.problems]
        self.catalogue = load_catalogue(reader, "accuracy").take(self.problems)
        self.is_test = np.array([not is_design_dataset(name) for name in self.names])
        self.bootstrap = Bootstrap(self.catalogue.family[self.is_test])

    def load_scores(self, score_name):
        """Return the scores by dataset and algorithm. A failure counts as the majority class."""
        _, scores = load_whole_label_scores(self.reader, score_name)
        baseline_scores = load_baseline_scores(self.reader, score_name)[self.problems, None]
        return np.where(np.isfinite(scores), scores, baseline_scores)

    def load_rule_scores(self, metric):
        """Return the scores under predict and under the tuned rule, and the changes in accuracy."""
        names = metric, f"tuned_{metric}", "accuracy", f"accuracy_tuned_for_{metric}"
        plain, tuned, plain_accuracy, tuned_accuracy = map(self.load_scores, names)
        return plain, tuned, tuned_accuracy - plain_accuracy

    def format_mean(self, values, scale=100):
        """Format the mean of `values`, one per dataset, over the held-out datasets."""
        return format_estimate(self.bootstrap.compute_means(scale * values[self.is_test]), 2)

    def divide_by_priors(self, metric):
        """Return the scores of dividing each probability by its class's frequency."""
        scores = self.load_scores(metric)
        for index, problem in enumerate(self.problems.tolist()):
            for algorithm, stored in iter_problem_predictions(self.reader, problem):
                if stored.response == "probability":
                    class_counts = np.bincount(stored.y_true)
                    classes = (stored.scores / class_counts).argmax(axis=1)
                    confusion = compute_confusion_matrix(stored.y_true, classes, len(class_counts))
                    scores[index, algorithm] = METRICS[metric](confusion)
        return scores


def report_algorithms(study, metric):
    plain, tuned, accuracy_changes = study.load_rule_scores(metric)
    prior_gains = study.divide_by_priors(metric) - plain
    ranks = [rankdata(-scores, axis=1)[study.is_test].mean(axis=0) for scores in (plain, tuned)]
    print_row(metric, "Mean rank: predict", "tuned", "Gain", "Dividing by priors", "Accuracy")
    changes = tuned - plain, prior_gains, accuracy_changes
    for index in ranks[1].argsort():
        rank_texts = [f"{mean_ranks[index]:.1f}" for mean_ranks in ranks]
        print_row(
            study.algorithms[index], *rank_texts, *(study.format_mean(c[:, index]) for c in changes)
        )
    print_row("all", "", "", *(study.format_mean(change.mean(axis=1)) for change in changes))
    print_row(
        "gain over dividing by priors",
        study.format_mean((tuned - plain - prior_gains).mean(axis=1)),
    )
    is_best = [scores >= scores.max(axis=1, keepdims=True) - 1e-12 for scores in (plain, tuned)]
    print_row(
        "datasets with another winner, %", study.format_mean(~(is_best[0] & is_best[1]).any(axis=1))
    )
    taus = np.nan_to_num(
        [kendalltau(a, b).statistic for a, b in zip(plain, tuned, strict=True)], nan=1
    )
    print_row("Kendall's tau between the rankings", study.format_mean(taus, 1))
    print_row("gain of the best score", study.format_mean(tuned.max(axis=1) - plain.max(axis=1)))


def predict_best_algorithms(pool, queries, excluded_families):
    learner = GaussianProcess(pool.catalogue, pool.config, queries)
    return learner.predict_distribution(pool, excluded_families).regret.argmin(axis=1)


def report_meta_learning(study, metric):
    print_row(metric, "Random pick", "Single best", "Learner", "Advantage")
    families, indices = study.catalogue.family, np.arange(len(study.names))
    for rule in RULES:
        config = create_learning_config(study.reader.settings, metric, decision_rule=rule)
        pool = load_pool(study.reader, config).take(study.problems)
        regrets = compute_test_regrets(pool.scores, pool.catalogue.baseline_scores)
        learner = regrets[indices, predict_best_algorithms(pool, pool.catalogue, families)]
        single_best = regrets[indices, ((families[:, None] != families) @ regrets).argmin(axis=1)]
        columns = regrets.mean(axis=1), single_best, learner, single_best - learner
        print_row(rule, *map(study.format_mean, columns))


def report_campaign(campaign):
    with open_reader(campaign) as reader, threadpool_limits(1):
        study = Study(reader)
        print(f"{study.is_test.sum()} held-out datasets of {len(study.names)}; points")
        for metric in TUNED_METRICS:
            for report in (report_algorithms, report_meta_learning):
                print()
                report(study, metric)


def generate_random_table(rng, rows_per_subject):
    """Return 120 subjects with labels that are imbalanced and independent of the attributes."""
    priors = rng.dirichlet(np.full(rng.integers(2, 6), 2.0))
    subjects = np.repeat(np.arange(120), rows_per_subject)
    x = rng.normal(size=(120, 5))[subjects] + rng.normal(0, 0.1, (len(subjects), 5))
    labels = rng.choice(len(priors), 120, p=priors)[subjects]
    return pd.DataFrame(x, columns=list("abcde")).assign(subject=subjects, label=labels.astype(str))


def report_random_labels():
    rng, portfolio = np.random.default_rng(0), Path(__file__).with_name("light.toml")
    print_row("Rows per subject", "Over guessing: predict", "tuned", "Datasets with a winner")
    for rows_per_subject in (1, 8):
        tables = {
            f"t{i}": generate_random_table(rng, rows_per_subject) for i in range(RANDOM_TABLE_COUNT)
        }
        split = {"group_column": "subject"} if rows_per_subject > 1 else {"ignore": "subject"}
        with TemporaryDirectory() as campaign:
            status = ml.collect(
                tables,
                campaign=campaign,
                portfolio=portfolio,
                task="classification",
                folds=FOLD_COUNT,
                strategy="random",
                datasetoids=False,
                workers=1,
                progress=False,
                **split,
            )
            with open_reader(campaign) as reader:
                study = Study(reader)
                guessing_scores = load_baseline_scores(reader, "balanced_accuracy")
                leads = [
                    study.load_scores(name).mean(axis=1) - guessing_scores
                    for name in ("balanced_accuracy", "tuned_balanced_accuracy")
                ]
        means = Bootstrap(np.arange(RANDOM_TABLE_COUNT)).compute_means(100 * np.array(leads))
        winner_count = status.ranked_datasets.count - status.ranked_datasets.unlearned_count
        print_row(
            rows_per_subject,
            *(format_estimate(mean, 2) for mean in means),
            f"{winner_count} of {RANDOM_TABLE_COUNT}",
        )


def simulate_random_labels(rng, row_count, fold_count):
    """Return the leads over guessing of a Gaussian classifier, under predict and the tuned rule."""
    priors = rng.dirichlet(np.full(rng.integers(2, 6), 2.0))
    labels = rng.choice(len(priors), row_count, p=priors)
    actual = np.sort(np.unique(labels, return_inverse=True)[1])
    x, rows = rng.normal(size=(row_count, 5)), np.arange(row_count)
    folds, indicators = rows % fold_count, np.eye(actual.max() + 1)[actual]
    logits = np.empty(indicators.shape)
    for fold in range(fold_count):
        is_test = folds == fold
        counts = indicators[~is_test].sum(axis=0) + 1e-9
        means = indicators[~is_test].T @ x[~is_test] / counts[:, None]
        logits[is_test] = x[is_test] @ means.T - (means**2).sum(axis=1) / 2 + np.log(counts)
    predicted = logits.argmax(axis=1)
    tuned = choose_tuned_classes(
        softmax(logits, axis=1), predicted, actual, folds, rows, is_probability=True
    )
    class_count = logits.shape[1]
    return [
        METRICS["balanced_accuracy"](compute_confusion_matrix(actual, classes, class_count))
        - 1 / class_count
        for classes in (predicted, tuned["balanced_accuracy"])
    ]


def report_bias():
    rng = np.random.default_rng(0)
    print_row("Rows", "Folds", "Over guessing: predict", "tuned")
    for row_count, fold_count in ((120, 3), (1000, 10)):
        leads = [
            simulate_random_labels(rng, row_count, fold_count) for _ in range(SIMULATION_COUNT)
        ]
        means = Bootstrap(np.arange(SIMULATION_COUNT)).compute_means(100 * np.transpose(leads))
        print_row(row_count, fold_count, *(format_estimate(mean, 2) for mean in means))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["collect", "report", "random", "bias"])
    parser.add_argument("campaign", nargs="?")
    parser.add_argument("data", nargs="*")
    arguments = parser.parse_args()
    if arguments.command == "collect":
        collect_samples(arguments.campaign, arguments.data)
    elif arguments.command == "report":
        report_campaign(arguments.campaign)
    elif arguments.command == "random":
        report_random_labels()
    else:
        report_bias()


if __name__ == "__main__":
    main()
