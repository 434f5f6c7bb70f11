"""The predictions of several models on the same rows."""

from dataclasses import dataclass

import numpy as np

from ...common.types import FloatArray, IntArray


@dataclass
class PoolPredictions:
    """The models' predictions. One entry may represent several rows with the same predictions."""

    votes: IntArray  # the predicted class, by entry and model
    class_count: int
    probabilities: FloatArray | None = None  # by entry, model and class

    def take(self, indices: IntArray) -> PoolPredictions:
        """Return the predictions on the entries at `indices`."""
        probabilities = None if self.probabilities is None else self.probabilities[indices]
        return PoolPredictions(self.votes[indices], self.class_count, probabilities)

    def with_class_count(self, class_count: int) -> PoolPredictions:
        """Append classes, with probability zero, until there are `class_count`."""
        probabilities = self.probabilities
        if probabilities is not None and (added_count := class_count - probabilities.shape[2]):
            probabilities = np.pad(probabilities, [(0, 0), (0, 0), (0, added_count)])
        return PoolPredictions(self.votes, class_count, probabilities)

    def binarize(self, positive_class: int | None) -> PoolPredictions:
        """Map `positive_class` to class 1 and all others to 0. With None, change nothing."""
        if positive_class is None:
            return self
        votes = (self.votes == positive_class).astype(np.intp)
        if self.probabilities is None:
            return PoolPredictions(votes, 2)
        positive = self.probabilities[..., positive_class]
        return PoolPredictions(votes, 2, np.stack([1 - positive, positive], axis=2))

    def hash_votes(self) -> IntArray:
        """Return a key for each entry, which is equal for entries with the same votes."""
        multipliers = np.random.default_rng(0).integers(2**62, size=self.votes.shape[1])
        return np.asarray(self.votes @ multipliers)

    def sum_votes(self, model_weights: FloatArray) -> FloatArray:
        """Return the total weight of the models that predict each class, by entry and class.

        `model_weights` is by model, or by entry and model.
        """
        entry_count = len(self.votes)
        flat_indices = self.votes + self.class_count * np.arange(entry_count)[:, None]
        flat_weights = np.broadcast_to(model_weights, flat_indices.shape).ravel()
        totals = np.bincount(flat_indices.ravel(), flat_weights, entry_count * self.class_count)
        return totals.reshape(entry_count, self.class_count).astype(float)

    def compute_support(self) -> FloatArray:
        """Return the models' mean probability, or their share of the votes, by entry and class."""
        if self.probabilities is not None:
            return np.asarray(self.probabilities.mean(axis=1, dtype=float))
        model_count = self.votes.shape[1]
        return self.sum_votes(np.full(model_count, 1 / model_count))
