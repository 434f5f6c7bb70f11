"""The catalogue: what is known about each problem before any algorithm is run on it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...common.types import BoolArray, FloatArray, IntArray

# The two meta-features of Prudêncio, Soares and Ludermir (2011), selected by `features="paper"`.
PAPER_FEATURES = ("class_entropy", "mean_attribute_entropy")


@dataclass
class Catalogue:
    """Sizes, families and meta-features of problems. Every array is indexed by problem.

    A strategy reads it as `pool.catalogue`, and must not modify it. `len(catalogue)` is the number
    of problems.

    Attributes
    ----------
    is_datasetoid : ndarray of bool, shape (problem_count,)
        False for an original dataset, True for a dataset with another column as its target.
    family : ndarray of int, shape (problem_count,)
        The family id. A dataset shares it with its datasetoids, and with datasets that have the
        same group, file or content.
    rows : ndarray of int, shape (problem_count,)
        The number of rows in the problem's data.
    fold_counts : ndarray of int, shape (problem_count,)
        The number of folds in a whole label of the problem.
    baseline_scores : ndarray of float, shape (problem_count,)
        The score of always predicting the majority class, or the mean in regression. A failed
        algorithm is assigned this score. NaN for a custom metric.
    is_described : ndarray of bool, shape (problem_count,)
        Whether the problem's meta-features have been computed.
    feature_names : list of str
        The name of each column of `features`.
    features : ndarray of float, shape (problem_count, feature_count)
        The meta-features. NaN where one is undefined or the problem is not yet described.
    """

    is_datasetoid: BoolArray
    family: IntArray
    rows: IntArray
    fold_counts: IntArray
    baseline_scores: FloatArray
    is_described: BoolArray
    feature_names: list[str]
    features: FloatArray

    @classmethod
    def from_features(cls, features: Mapping[str, float]) -> Catalogue:
        """Create a catalogue of one new dataset from its meta-features, as a learner's query."""
        return cls(
            is_datasetoid=np.array([False]),
            family=np.array([-1]),
            rows=np.array([features.get("nr_inst", 0)], np.intp),
            fold_counts=np.array([1]),
            baseline_scores=np.zeros(1),
            is_described=np.array([True]),
            feature_names=list(features),
            features=np.array([list(features.values())], float),
        )

    def __len__(self) -> int:
        return len(self.family)

    def take(self, problems: IntArray | BoolArray) -> Catalogue:
        """Return the catalogue of `problems`, given as indices or as a mask."""
        return Catalogue(
            **{
                name: value if name == "feature_names" else value[problems]
                for name, value in vars(self).items()
            }
        )

    def get_features(self, names: list[str] | tuple[str, ...]) -> FloatArray:
        """Return one column for each of `names`. A name not in `feature_names` gives NaN."""
        padded_features = np.column_stack([self.features, np.full(len(self), np.nan)])
        column_indices = {name: i for i, name in enumerate(self.feature_names)}
        return padded_features[:, [column_indices.get(name, -1) for name in names]]

    def set_features(self, problem: int, features: Mapping[str, float]) -> None:
        """Store the meta-features of `problem`, adding a column for each new name."""
        if new_names := [name for name in features if name not in self.feature_names]:
            self.features = self.get_features(self.feature_names + new_names)
            self.feature_names = self.feature_names + new_names
        self.features[problem] = [features.get(name, np.nan) for name in self.feature_names]
        self.is_described[problem] = True
