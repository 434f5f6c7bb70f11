"""Information-theoretic meta-features, in bits.

Numeric attributes are discretized into equal-frequency bins. Missing counts as a separate value.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ...common.data.table import Column
from ...common.types import FloatArray, IntArray
from .sample import DatasetSample, MetaFeatureValues, ProblemSample, summarize_values
from .statistical import compute_row_quantiles

_ATTRIBUTE_FEATURE_NAMES = (
    "mean_attribute_entropy",
    "attr_ent.sd",
    "joint_ent.mean",
    "class_conc.mean",
    "mut_inf.mean",
    "mut_inf.sd",
    "mut_inf.max",
    "eq_num_attr",
    "ns_ratio",
)
_NO_INFORMATION_REASON = "no attribute carries information about the class"


class DiscretizedColumns(NamedTuple):
    """All columns as integer codes in disjoint ranges, so that one `bincount` counts them all."""

    codes: IntArray  # shape (sampled row count, column count)
    offsets: IntArray  # the first code of each column
    code_count: int


def compute_information_features(sample: ProblemSample) -> MetaFeatureValues:
    """Compute the entropies of the class and the attributes, and their mutual information."""
    class_frequencies = sample.problem_class_counts / len(sample.problem.y)
    features: MetaFeatureValues = {"class_entropy": _compute_entropy_terms(class_frequencies).sum()}
    if sample.undefined_reason:
        return features | dict.fromkeys(_ATTRIBUTE_FEATURE_NAMES, sample.undefined_reason)
    columns = sample.dataset_sample.get_cached(_discretize_columns)
    joint_probabilities = _compute_joint_probabilities(sample, columns)
    value_probabilities = joint_probabilities.sum(axis=0)
    class_probabilities = np.bincount(sample.y) / len(sample.y)

    def sum_by_attribute(terms: FloatArray) -> FloatArray:
        return np.asarray(np.add.reduceat(terms, columns.offsets)[sample.attribute_indices])

    class_entropy = _compute_entropy_terms(class_probabilities).sum()
    entropies = sum_by_attribute(_compute_entropy_terms(value_probabilities))
    joint_entropies = sum_by_attribute(_compute_entropy_terms(joint_probabilities).sum(axis=0))
    mutual_information = np.maximum(entropies + class_entropy - joint_entropies, 0)
    # Goodman and Kruskal's tau of each attribute, given the class.
    marginal_purity = sum_by_attribute(value_probabilities**2)
    conditional_purity = sum_by_attribute(
        (joint_probabilities**2 / class_probabilities[:, None]).sum(axis=0)
    )
    tau = (conditional_purity - marginal_purity) / np.maximum(1 - marginal_purity, 1e-6)
    features |= {
        "mean_attribute_entropy": entropies.mean(),
        "attr_ent.sd": summarize_values("attr_ent", entropies)["attr_ent.sd"],
        "joint_ent.mean": joint_entropies.mean(),
        "class_conc.mean": np.mean(tau),
        **summarize_values("mut_inf", mutual_information),
        "mut_inf.max": mutual_information.max(),
    }
    if mutual_information.sum() > 1e-9:
        return features | {
            "eq_num_attr": class_entropy / mutual_information.mean(),
            "ns_ratio": entropies.sum() / mutual_information.sum() - 1,
        }
    return features | dict.fromkeys(("eq_num_attr", "ns_ratio"), _NO_INFORMATION_REASON)


def _compute_entropy_terms(probabilities: FloatArray) -> FloatArray:
    """Return -p * log2(p) for each probability p."""
    return np.asarray(entr(probabilities) / np.log(2))


def _compute_joint_probabilities(sample: ProblemSample, columns: DiscretizedColumns) -> FloatArray:
    """Return the relative frequency of each pair, with shape (class count, code count)."""
    class_count, code_count = sample.class_count, columns.code_count
    pair_codes = columns.codes[sample.row_indices] + (sample.y * code_count)[:, None]
    pair_counts = np.bincount(pair_codes.ravel(), minlength=class_count * code_count)
    return pair_counts.reshape(class_count, code_count) / len(sample.y)


def _discretize_columns(dataset_sample: DatasetSample) -> DiscretizedColumns:
    bin_count = dataset_sample.protocol.bins
    codes = np.array(
        [_discretize_column(column, bin_count) + 1 for column in dataset_sample.columns]
    )
    code_counts = codes.max(axis=1) + 1
    offsets = np.cumsum(code_counts) - code_counts
    return DiscretizedColumns(
        np.ascontiguousarray(codes.T + offsets), offsets, int(code_counts.sum())
    )


def _discretize_column(column: Column, bin_count: int) -> IntArray:
    """Return each row's level or bin index, or -1 for a missing value."""
    if column.levels is not None:
        return column.codes
    sorted_values = np.sort(column.values[column.is_present])
    if column.distinct_count <= bin_count:
        # One bin per value: equal-frequency bins would merge a rare value into a frequent one.
        edges = np.unique(sorted_values)
    else:
        probabilities = np.arange(1, bin_count) / bin_count
        value_counts = np.array([len(sorted_values)])
        edges = compute_row_quantiles(sorted_values[None], value_counts, probabilities)[0]
    return np.where(column.is_present, np.searchsorted(edges, column.values), -1)
