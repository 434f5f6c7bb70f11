"""Measure the quality of `recommend` on unseen families: python benchmarks/advice.py [CAMPAIGN]

Each family is left out of the meta-data in turn, and every model is fitted again. Regrets are the
mean over accuracy and balanced accuracy, or in R². Nothing here is timed.
"""

import sys

import numpy as np
import pandas as pd
from metaloom.advisor.recommendation.meta_model import MetaModel
from metaloom.scheduler.metadata.baselines import compute_test_regrets
from metaloom.scheduler.metadata.bootstrap import Bootstrap
from metaloom.scheduler.metadata.learning_config import create_learning_config
from metaloom.scheduler.storage.connection import open_reader
from metaloom.scheduler.storage.loading import load_fit_seconds, load_pool
from threadpoolctl import threadpool_limits

from formatting import format_estimate, print_row

METRICS = {"classification": ("accuracy", "balanced_accuracy"), "regression": ("r2",)}
SHORTLIST_REGRET = "regret of the shortlist of 3"
BASELINE_REGRET = "regret of the 3 best on average"


def compute_time_hit_rate(predicted_seconds, true_seconds):
    """Return the fraction of predicted times that are within a factor of 3 of the true ones."""
    return np.mean(np.abs(np.log(predicted_seconds / true_seconds)) < np.log(3))


def evaluate_dataset(pool, regrets, fit_seconds, test_index):
    """Train on the other families, and return each measure on the dataset `test_index`."""
    catalogue = pool.catalogue
    train_indices = np.flatnonzero(
        (catalogue.family != catalogue.family[test_index]) & (pool.completed_fold_counts > 0)
    )
    train_datasets = train_indices[~catalogue.is_datasetoid[train_indices]]
    model = MetaModel(pool.take(train_indices), fit_seconds[train_indices])
    query = catalogue.take([test_index])
    prediction = model.predict_regrets(query).select_query(0)
    test_regrets, train_regrets = regrets[test_index], regrets[train_datasets]
    dataset_model = MetaModel(pool.take(train_datasets), fit_seconds[train_datasets])
    dataset_regrets = dataset_model.predict_regrets(query).regret[0]
    low, high = model.compute_interval(prediction)
    first_decile, last_decile = np.quantile(train_regrets, [0.1, 0.9], axis=0)
    train_row_counts = query.rows * (1 - 1 / query.fold_counts)
    predicted_seconds = model.fit_time_model.predict(query, train_row_counts)[0]
    median_seconds = np.nanmedian(fit_seconds[train_datasets], axis=0)
    true_seconds = fit_seconds[test_index]
    return {
        "regret of the recommendation": test_regrets[prediction.regret.argmin()],
        "regret of the single best": test_regrets[train_regrets.mean(axis=0).argmin()],
        "regret without datasetoids": test_regrets[dataset_regrets.argmin()],
        SHORTLIST_REGRET: test_regrets[model.select_shortlist(prediction, 3)].min(),
        "regret of the first 3 of the ranking": test_regrets[prediction.regret.argsort()[:3]].min(),
        BASELINE_REGRET: test_regrets[train_regrets.mean(axis=0).argsort()[:3]].min(),
        "coverage of the 80% intervals": np.mean((low <= test_regrets) & (test_regrets <= high)),
        "width of the 80% intervals": np.mean(high - low),
        "coverage of fixed deciles": np.mean(
            (first_decile <= test_regrets) & (test_regrets <= last_decile)
        ),
        "width of fixed deciles": np.mean(last_decile - first_decile),
        "times within a factor of 3": compute_time_hit_rate(predicted_seconds, true_seconds),
        "the same for each algorithm's median": compute_time_hit_rate(median_seconds, true_seconds),
    }


def main():
    metric_results, campaign = [], sys.argv[1] if sys.argv[1:] else "builtin"
    with open_reader(campaign, include_runs=False) as reader, threadpool_limits(1):
        fit_seconds = load_fit_seconds(reader)
        for metric in METRICS[reader.settings.task]:
            pool = load_pool(reader, create_learning_config(reader.settings, metric))
            is_complete = ~np.isnan(pool.scores).any(axis=1)  # every configuration has run
            is_complete &= pool.completed_fold_counts == pool.catalogue.fold_counts
            test_indices = np.flatnonzero(~pool.catalogue.is_datasetoid & is_complete)
            regrets = compute_test_regrets(pool.scores, pool.catalogue.baseline_scores)
            metric_results.append(
                pd.DataFrame(
                    [evaluate_dataset(pool, regrets, fit_seconds, i) for i in test_indices]
                )
            )
    bootstrap = Bootstrap(pool.catalogue.family[test_indices])
    mean_results = sum(metric_results) / len(metric_results)
    statistics = {
        name: bootstrap.compute_means(values.to_numpy()) for name, values in mean_results.items()
    }
    statistics["less regret than the 3 best on average"] = (
        1 - statistics[SHORTLIST_REGRET] / statistics[BASELINE_REGRET]
    )
    statistics["regret removed by datasetoids"] = (
        statistics["regret without datasetoids"] - statistics["regret of the recommendation"]
    )
    print_row("Measure", "Points or percent")
    for name, values in statistics.items():
        print_row(name, format_estimate(100 * values, 2))


if __name__ == "__main__":
    main()
