"""Measure `status` and `report` on a simulated campaign with many configurations and problems."""

import argparse
import resource
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import metaloom.api as ml
from metaloom.common.messaging.results import DescribeResult
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.storage.connection import open_writer
from metaloom.scheduler.storage.paths import DATABASE_NAME
from metaloom.scheduler.storage.records import NewProblem

FOLD_COUNT, FAMILY_COUNT = 5, 10


def create_campaign(directory, algorithm_count, problem_count):
    """Store every fold of every configuration on every problem, with random accuracies."""
    algorithm = ml.Algorithm("sklearn.dummy.DummyClassifier")
    names = [f"family{i % FAMILY_COUNT}[#{i}]" for i in range(algorithm_count)]
    settings = create_settings(
        ml.Portfolio(dict.fromkeys(names, algorithm)), None, {"folds": FOLD_COUNT}
    )
    with open_writer(directory, settings) as writer:
        for index in range(problem_count):
            dataset = writer.add_dataset(f"{index:064x}", f"d{index}", [], None)
            new_problem = NewProblem(0, "y", False, 500, 4, FOLD_COUNT, {"x": 250, "y": 250})
            problem = writer.add_problem(dataset, new_problem)
            features = {"class_entropy": index % 17 / 17, "nr_encoded_attr": index % 91}
            writer.add_description(problem, DescribeResult("", 0, features, {}, 1e-4))
            writer.add_choice(problem, FOLD_COUNT, "random")
        writer.commit()
    with closing(sqlite3.connect(directory / DATABASE_NAME)) as connection:
        connection.executescript(f"""
            UPDATE choices SET is_done = 1;
            INSERT INTO workers (id, name, versions) VALUES (1, 'worker', '{{}}');
            INSERT INTO scores (problem, algorithm, status, fold_count, balanced_accuracy,
                cpu_seconds, fit_seconds)
            WITH RECURSIVE a(i) AS (
                SELECT 0 UNION SELECT i + 1 FROM a WHERE i + 1 < {algorithm_count})
            SELECT id, i, 'ok', {FOLD_COUNT}, 0.7 + i % 10 / 100.0 + abs(random() % 1000) / 1e4,
                5 + i % 10 * 5, 1 + i % 10 FROM problems CROSS JOIN a;
            INSERT INTO runs (problem, algorithm, fold, status, cpu_seconds, wall_seconds,
                score_statistics, worker, stored_at)
            SELECT problem, algorithm, column1, 'ok', 1, 1, '[[40,10],[10,40]]', 1, problem
            FROM scores CROSS JOIN (VALUES {", ".join(f"({i})" for i in range(FOLD_COUNT))});
        """)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--configurations", type=int, default=1000)
    parser.add_argument("--problems", type=int, default=1000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        campaign = Path(directory, "campaign")
        create_campaign(campaign, options.configurations, options.problems)
        for function, goal_seconds in ((ml.status, 2), (ml.report, 60)):
            start_seconds = time.process_time()
            function(campaign=campaign)
            print(
                f"{function.__name__}: {time.process_time() - start_seconds:.1f} CPU seconds "
                f"(goal {goal_seconds}), peak memory "
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB"
            )


if __name__ == "__main__":
    main()
