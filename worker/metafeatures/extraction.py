"""Compute every group of meta-features for the problems of a dataset.

A group is a function from a `ProblemSample` to `MetaFeatureValues`, listed in `GROUPS`.
Meta-feature names follow pymfe where it has the same measure. Campaigns store the names, and the
reasons for undefined values.
"""

import logging
import math
from collections.abc import Callable, Collection, Iterator, Sequence

from ...common.config.settings import EvaluationProtocol
from ...common.data.dataset import Dataset
from ...common.messaging.results import DescribeResult
from ..process.cpu_clock import read_cpu_clock
from .custom import CustomMetaFeature
from .general import compute_general_features
from .information import compute_information_features
from .landmarking import compute_landmarking_features
from .numeric_target import compute_target_features
from .sample import DatasetSample, MetaFeatureValues, ProblemSample
from .statistical import compute_statistical_features

logger = logging.getLogger(__name__)

MetaFeatureGroup = Callable[[ProblemSample], MetaFeatureValues]

GROUPS: tuple[MetaFeatureGroup, ...] = (
    compute_general_features,
    compute_statistical_features,
    compute_information_features,
    compute_target_features,
)
# These get text columns as they are. `GROUPS` get an attribute for each frequent word instead.
TEXT_AWARE_GROUPS: tuple[MetaFeatureGroup, ...] = (compute_landmarking_features,)


def describe_problems(
    dataset: Dataset,
    target_indices: Sequence[int],
    protocol: EvaluationProtocol,
    allowed_packages: Collection[str] = (),
) -> Iterator[DescribeResult]:
    """Yield the meta-features and their CPU time for each of `target_indices`.

    Results that the problems share are computed once, and count toward the first problem's time.
    """
    start = read_cpu_clock()
    results = extract_meta_features(dataset, target_indices, protocol, allowed_packages)
    for target_index, (features, undefined) in zip(target_indices, results, strict=True):
        cpu_seconds = read_cpu_clock() - start
        yield DescribeResult(dataset.hash, target_index, features, undefined, cpu_seconds)
        start = read_cpu_clock()


def extract_meta_features(
    dataset: Dataset,
    target_indices: Sequence[int],
    protocol: EvaluationProtocol,
    allowed_packages: Collection[str],
) -> Iterator[tuple[dict[str, float], dict[str, str]]]:
    """Yield, per target, the defined meta-features and the reason for each undefined one.

    Raise `InputError` if a custom meta-feature cannot be imported from `allowed_packages`.
    """
    dataset_sample = DatasetSample(dataset, protocol)
    logger.debug(
        "computing meta-features of %d problems on %d sampled rows",
        len(target_indices),
        len(dataset_sample.row_indices),
    )
    custom_groups = [CustomMetaFeature(path, allowed_packages) for path in protocol.meta_features]
    for target_index in target_indices:
        sample = dataset_sample.select_problem(dataset.get_problem(target_index))
        expanded_sample = sample.expand_text()
        results = [compute_group(expanded_sample) for compute_group in GROUPS]
        results += [compute_group(sample) for compute_group in TEXT_AWARE_GROUPS]
        results += [compute_group(sample) for compute_group in custom_groups]
        features, undefined = {}, {}
        for values in results:
            for name, value in values.items():
                if isinstance(value, str):
                    undefined[name] = value
                elif math.isfinite(value):
                    features[name] = float(value)
                else:
                    undefined[name] = "the numbers are too large or too small to compute it"
        yield features, undefined
