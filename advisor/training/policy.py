"""Decide which algorithm is worth validating next, from the meta-data and the scores so far."""

from collections.abc import Mapping

import numpy as np

from ...common.types import FloatArray

# An algorithm that only ties with the best still improves an ensemble. This gain decays by a factor
# of e for each margin by which it trails.
ENSEMBLE_GAIN = 2e-4
ENSEMBLE_MARGIN = 0.01


class SearchPolicy:
    """Computes each algorithm's expected improvement over those that have been started.

    `scenarios` has a row for each known problem: every algorithm's regret if the new data deviated
    from the meta-model's prediction as that problem does. Algorithms that fail on the same problems
    add little to each other, so the order is diverse, which also suits an ensemble.
    """

    def __init__(self, scenarios: FloatArray) -> None:
        self._scenarios = scenarios

    def compute_gains(
        self, penalties: FloatArray, started: list[int], scores: Mapping[int, float]
    ) -> FloatArray:
        """Return the expected reduction of the least regret, by algorithm.

        `penalties` is the regret that each one adds by training on a sample. `started` are the
        algorithms that have not failed, and `scores` has the finished ones.
        """
        regrets = self._scenarios + penalties
        if started:
            current = regrets[:, started].min(axis=1, keepdims=True)
        else:
            current = np.quantile(regrets, 0.9, axis=1, keepdims=True)
        leads = current - regrets
        gains = leads.clip(0) + ENSEMBLE_GAIN * np.exp(leads.clip(max=0) / ENSEMBLE_MARGIN)
        return np.asarray(_weigh_scenarios(regrets, scores) @ gains)


def _weigh_scenarios(regrets: FloatArray, scores: Mapping[int, float]) -> FloatArray:
    """Weigh each scenario by how well it matches the differences between the observed `scores`."""
    if len(scores) < 2:
        return np.full(len(regrets), 1 / len(regrets))
    observed, predicted = -np.array(list(scores.values())), regrets[:, list(scores)]
    observed_roots = np.sqrt((observed - observed.min()).clip(max=1))
    predicted_roots = np.sqrt(predicted - predicted.min(axis=1, keepdims=True))
    distances = ((predicted_roots - observed_roots) ** 2).mean(axis=1)
    weights = np.exp((distances.min() - distances) / (np.quantile(distances, 0.25) + 1e-12))
    return np.asarray(weights / weights.sum())
