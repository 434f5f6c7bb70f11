"""Pools and stored results with a known structure, for tests of learners and strategies."""

import numpy as np
from metaloom.scheduler.metadata.catalogue import Catalogue
from metaloom.scheduler.metadata.learning_config import LearningConfig
from metaloom.scheduler.metadata.pool import Pool
from metaloom.scheduler.replay.stored_results import load_stored_results
from metaloom.scheduler.storage.connection import open_reader

from synthetic_campaigns import create_synthetic_campaign

# For the three algorithms of a synthetic campaign, with partial labels allowed.
LEARNING_CONFIG = LearningConfig(3, whole_labels=False)

# The scores of two algorithms on one problem.
FIRST_WINS = [0.9, 0.1]
SECOND_WINS = [0.1, 0.9]
TIE = [0.5, 0.5]
BOTH_FAIL = [-np.inf, -np.inf]


def create_pool(feature_values, labels=()):
    """Create a pool of two algorithms, with one meta-feature and 10 folds per problem.

    `labels` holds the scores of the first problems, which are labeled on all folds.
    """
    problem_count = len(feature_values)
    catalogue = Catalogue(
        is_datasetoid=np.zeros(problem_count, bool),
        family=np.arange(problem_count),
        rows=np.full(problem_count, 100),
        fold_counts=np.full(problem_count, 10),
        baseline_scores=np.zeros(problem_count),
        is_described=np.ones(problem_count, bool),
        feature_names=["class_entropy"],
        features=np.array(feature_values, float)[:, None],
    )
    pool = Pool(catalogue, LearningConfig(2, tie_margin=0.005, scaling="range"))
    for problem, scores in enumerate(labels):
        pool.ask(problem)
        pool.tell(problem, np.array(scores), np.ones(2))
    return pool


def create_stored_results(directory, dataset_count):
    """Write a synthetic campaign without datasetoids to `directory`, and load its results."""
    with open_reader(
        create_synthetic_campaign(directory, dataset_count, datasetoid_count=0)
    ) as reader:
        return load_stored_results(reader, LEARNING_CONFIG)[0]


def randomize_results(stored_results, mask, include_features=False):
    """Copy `stored_results`, with random scores and times for the problems in `mask`."""
    rng = np.random.default_rng(1)
    randomized_results = stored_results.take(np.arange(len(mask)))
    arrays = [randomized_results.scores, randomized_results.seconds]
    if include_features:
        arrays.append(randomized_results.catalogue.features)
    for array in arrays:
        array[mask] = rng.random(array[mask].shape)
    return randomized_results
