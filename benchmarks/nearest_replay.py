"""Replay the protocol of Prudêncio, Soares and Ludermir (2011), with all repeats in one array.

It follows `metaloom replay --learner 1nn --features paper`, which simulates one repeat at a time
and is too slow for a grid of settings.
"""

import numpy as np
from metaloom.scheduler.learners.scaling import fit_scaler
from scipy.spatial.distance import cdist

LABEL_COUNTS = (1, 5, 10, 20, 50, 100, 150, 200, 245, 300, 400, 500)
OUTCOME_COUNT = 3
# Gives a problem that coincides with labeled ones of two outcomes the maximum uncertainty.
DISTANCE_EPSILON = 1e-12


def sample_by_uncertainty(distances, outcomes, repeat_count, rng):
    """Return the problems in the order of labeling (Eq. 1 and 2), by repeat.

    An outcome with no labeled problem is omitted from the sum of Eq. 1.
    """
    repeats, shape = np.arange(repeat_count), (repeat_count, len(outcomes))
    distances = (distances + DISTANCE_EPSILON).astype(np.float32)
    outcome_distances = np.zeros((OUTCOME_COUNT, *shape), np.float32)
    has_outcome = np.zeros((OUTCOME_COUNT, repeat_count), bool)
    min_distances = np.full(shape, np.inf, np.float32)
    weights, order = np.ones(shape, np.float32), []
    for _ in range(LABEL_COUNTS[-1]):
        cumulative_weights = weights.cumsum(axis=1)
        thresholds = (1 - rng.random(repeat_count, np.float32)) * cumulative_weights[:, -1]
        problems = (cumulative_weights >= thresholds[:, None]).argmax(axis=1)
        order.append(problems)
        new_distances, indices = distances[problems], (outcomes[problems], repeats)
        np.minimum(min_distances, new_distances, out=min_distances)
        min_distances[repeats, problems] = 0  # so that a labeled problem has no weight
        nearest_distances = np.minimum(outcome_distances[indices], new_distances)
        is_first = ~has_outcome[indices]
        nearest_distances[is_first] = new_distances[is_first]
        outcome_distances[indices], has_outcome[indices] = nearest_distances, True
        weights = min_distances / outcome_distances.sum(axis=0)
    return np.transpose(order)


def replay_nearest_neighbor(features, outcomes, families, is_dataset, scaling, repeat_count):
    """Return whether 1-NN predicts each dataset's outcome when its family is left out.

    "datasets" and "all" are indexed by dataset. "uncertainty" and "random" are indexed by entry of
    `LABEL_COUNTS`, repeat and dataset.
    """
    results = {"datasets": [], "all": [], "uncertainty": [], "random": []}
    for dataset in np.flatnonzero(is_dataset):
        is_train, rng = families != families[dataset], np.random.default_rng(dataset)
        scaled = (
            features if scaling == "none" else fit_scaler(features[is_train], scaling)(features)
        )
        train_features = scaled[is_train]
        # Of equally near problems, the first is the neighbor.
        by_distance = cdist(scaled[[dataset]], train_features)[0].argsort(kind="stable")
        ranks = by_distance.argsort()
        is_correct = (outcomes[is_train] == outcomes[dataset])[by_distance]
        results["datasets"].append(is_correct[ranks[is_dataset[is_train]].min()])
        results["all"].append(is_correct[0])
        distances = cdist(train_features, train_features)
        orders = {
            "random": rng.random((repeat_count, len(ranks))).argsort(axis=1),
            "uncertainty": sample_by_uncertainty(distances, outcomes[is_train], repeat_count, rng),
        }
        for strategy, order in orders.items():
            nearest_ranks = np.minimum.accumulate(ranks[order], axis=1)
            results[strategy].append(is_correct[nearest_ranks.T[np.subtract(LABEL_COUNTS, 1)]])
    return {name: np.stack(values, axis=-1) for name, values in results.items()}
