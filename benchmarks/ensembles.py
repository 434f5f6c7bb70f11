"""Measure `score_ensemble`: python benchmarks/ensembles.py [CAMPAIGN]

Without an argument, it times an ensemble of 100 algorithms on one problem of 10,000 rows, for which
the goal is 1 s. With the campaign of `decision_rules.py collect`, it scores ensembles on the
held-out datasets.
"""

import sys
import time
from tempfile import TemporaryDirectory

import metaloom.api as ml
import numpy as np
import pandas as pd
from metaloom.advisor.ensembles.portfolio import select_complements
from metaloom.scheduler.storage.connection import open_reader
from threadpoolctl import threadpool_limits

from decision_rules import Study
from formatting import print_row
from measurement import measure_seconds
from synthetic_tables import generate_table

ROW_COUNT, ALGORITHM_COUNT, PORTFOLIO_SIZE = 10_000, 100, 4


def measure_ensemble(name, table, algorithm):
    with TemporaryDirectory() as campaign:
        status = ml.collect(
            table,
            campaign=campaign,
            portfolio=ml.Portfolio({"model": algorithm}),
            datasetoids=False,
            whole_labels=True,
            progress=False,
        )
        names = [entry.name for entry in status.standings]
        cpu_start = time.process_time()
        [result] = ml.score_ensemble(names, campaign).itertuples()
        cpu_seconds = time.process_time() - cpu_start
        assert result.members == ALGORITHM_COUNT
        wall_seconds = measure_seconds(ml.score_ensemble, names, campaign, best_of=3)
    print_row(
        name, *(f"{seconds:.2f}" for seconds in (wall_seconds, cpu_seconds, status.cpu_seconds))
    )


def report_times():
    print_row("Problem", "Wall seconds", "CPU seconds, first call", "CPU seconds of the runs")
    table = generate_table(ROW_COUNT, 4, 0)
    signal = table.iloc[:, :3].abs().sum(axis=1) + table["x3"] / 2
    strengths = np.geomspace(1e-3, 10, ALGORITHM_COUNT).tolist()
    naive_bayes = ml.Algorithm("sklearn.naive_bayes.GaussianNB", grid={"var_smoothing": strengths})
    for class_count in (2, 10):
        classes = pd.qcut(signal, np.linspace(0, 1, class_count + 1) ** 2).astype(str)
        measure_ensemble(f"{class_count} classes", table.assign(**{"class": classes}), naive_bayes)
    ridge = ml.Algorithm("sklearn.linear_model.Ridge", grid={"alpha": strengths})
    measure_ensemble("regression", table.assign(**{"class": signal}), ridge)


def report_scores(campaign):
    """Compare ensembles with single algorithms that are chosen on the design datasets."""
    print_row(
        "Gain over the single best algorithm", "Portfolio of four", "All", "Best in hindsight"
    )
    with open_reader(campaign) as reader:
        study = Study(reader)
        for metric, score_name in (
            ("accuracy",) * 2,
            ("balanced_accuracy", "tuned_balanced_accuracy"),
        ):
            scores = study.load_scores(score_name)
            regrets = (scores.max(axis=1, keepdims=True) - scores)[~study.is_test]
            members = select_complements(regrets, np.zeros(len(regrets), bool), PORTFOLIO_SIZE)
            portfolio = [study.algorithms[index] for index in members]
            columns = [
                ml.score_ensemble(names, campaign, metric=metric).set_index("dataset")["score"][
                    study.names
                ]
                for names in (portfolio, study.algorithms)
            ]
            gains = np.array([*columns, scores.max(axis=1)]) - scores[:, members[0]]
            print_row(f"{score_name} ({', '.join(portfolio)})", *map(study.format_mean, gains))


if __name__ == "__main__":
    with threadpool_limits(1):
        report_scores(sys.argv[1]) if len(sys.argv) > 1 else report_times()
