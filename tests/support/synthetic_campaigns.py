"""Synthetic campaigns with known best algorithms, for testing learners and replays."""

import hashlib

import numpy as np
from metaloom.common.config.portfolio import Algorithm, Portfolio
from metaloom.common.messaging.results import DescribeResult, RunResult
from metaloom.common.messaging.status import RunStatus
from metaloom.scheduler.campaign.settings import create_settings
from metaloom.scheduler.metadata.aggregation import pool_problem_results
from metaloom.scheduler.storage.connection import open_writer
from metaloom.scheduler.storage.records import NewProblem

FOLD_COUNT, TEST_ROW_COUNT = 5, 100
CLASS_COUNTS = {"x": 250, "y": 250}


def create_synthetic_campaign(
    directory,
    family_count=12,
    datasetoid_count=2,
    seed=0,
    labeled_fraction=1.0,
    first_index=0,
    algorithm_names="abc",
):
    """Create a campaign whose first algorithm wins at low `class_entropy`, and the second at high.

    `datasetoid_count` is per family, and `first_index` numbers the first dataset.
    """
    rng = np.random.default_rng(seed)
    portfolio = Portfolio(
        dict.fromkeys(algorithm_names, Algorithm("sklearn.dummy.DummyClassifier"))
    )
    with open_writer(directory, create_settings(portfolio, None, {"folds": FOLD_COUNT})) as writer:
        for family in range(family_count):
            for problem in add_family(writer, f"d{first_index + family}", datasetoid_count):
                entropy, width = rng.random(), int(10 ** rng.uniform(0, 3))
                features = {
                    "class_entropy": entropy,
                    "mean_attribute_entropy": 1,
                    "nr_encoded_attr": width,
                    "nr_class": 2,
                }
                writer.add_description(problem, DescribeResult("", 0, features, {}, 1e-4))
                if rng.random() < labeled_fraction:
                    accuracies = [0.9 - 0.2 * entropy, 0.7 + 0.2 * entropy, 0.65]
                    add_label(writer, problem, accuracies, (width + 20) / 1000, rng)
        writer.commit()
    return directory


def add_family(writer, name, datasetoid_count, fold_count=FOLD_COUNT):
    """Add a dataset with its datasetoids, and return their problem ids."""
    content_hash = hashlib.sha256(name.encode()).hexdigest()
    dataset_id = writer.add_dataset(content_hash, name, [f"content:{name}"], None)
    return [
        writer.add_problem(
            dataset_id, NewProblem(index, f"t{index}", index > 0, 500, 4, fold_count, CLASS_COUNTS)
        )
        for index in range(1 + datasetoid_count)
    ]


def add_label(writer, problem, accuracies, seconds, rng):
    class_size = TEST_ROW_COUNT // 2
    writer.add_choice(problem, FOLD_COUNT, "random")
    for algorithm, accuracy in enumerate(accuracies):
        for fold in range(FOLD_COUNT):
            x_hits, y_hits = rng.binomial(class_size, accuracy, 2).tolist()
            confusion = [[x_hits, class_size - x_hits], [class_size - y_hits, y_hits]]
            run = RunResult("", 0, "", fold, RunStatus.OK, seconds, seconds, seconds / 2, confusion)
            writer.add_run(problem, algorithm, run, None)
    results = writer.get_fold_results(problem)
    writer.save_label(problem, pool_problem_results(results, "classification"))
