"""The meta-features of whole datasets, compared with those of pymfe."""

import warnings

import numpy as np
import pandas as pd
import pytest
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.worker.metafeatures.extraction import describe_problems
from pymfe.mfe import MFE
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.preprocessing import scale

from synthetic_data import load_dataset, make_messy_plants, make_plants

RENAMED_PYMFE_FEATURES = {"class_ent": "class_entropy", "attr_ent.mean": "mean_attribute_entropy"}


def describe_frame(frame, bin_count=10, **read_options):
    dataset = load_dataset(frame, **read_options).dataset
    protocol = EvaluationProtocol(bins=bin_count)
    return next(describe_problems(dataset, [dataset.target_index], protocol))


def extract_pymfe_features(frame, groups):
    attributes = frame.iloc[:, :-1]
    nominal_indices = [i for i, dtype in enumerate(attributes.dtypes) if dtype.kind == "O"]
    with warnings.catch_warnings(action="ignore"):
        extractor = MFE(groups, summary=["mean", "sd", "min", "max"], random_state=0)
        extractor.fit(
            attributes.to_numpy(object if nominal_indices else float),
            frame.iloc[:, -1].to_numpy(),
            cat_cols=nominal_indices,
            transform_cat=None,
        )
        names, values = extractor.extract()
    return {
        RENAMED_PYMFE_FEATURES.get(name, name): value
        for name, value in zip(names, values, strict=True)
    }


@pytest.mark.parametrize(
    "frame",
    [load_wine(as_frame=True).frame, load_breast_cancer(as_frame=True).frame, make_plants(200)],
    ids=["wine", "cancer", "mixed"],
)
def test_meta_features_with_equal_bin_count_match_pymfe(frame):
    # pymfe's bin count is the cube root of the row count.
    actual = describe_frame(frame, bin_count=int(len(frame) ** (1 / 3))).features
    expected = extract_pymfe_features(frame, ["general", "statistical", "info-theory"])
    common_names = actual.keys() & expected.keys()
    assert len(common_names) >= 30
    assert {name: actual[name] for name in common_names} == pytest.approx(
        {name: expected[name] for name in common_names}, rel=1e-4
    )


def test_landmarking_features_with_different_folds_approximate_pymfe():
    frame = load_breast_cancer(as_frame=True).frame
    frame.iloc[:, :-1] = scale(frame.iloc[:, :-1])
    actual = describe_frame(frame).features
    expected = extract_pymfe_features(frame, ["landmarking"])
    for name in ("best_node", "one_nn", "naive_bayes", "linear_discr"):
        assert actual[name] == pytest.approx(expected[f"{name}.mean"], abs=0.025), name


def test_meta_features_with_missing_values_are_all_defined():
    result = describe_frame(make_messy_plants().assign(third=np.tile([1.0, np.nan, 4.0], 50)))
    assert len(result.features) >= 30
    assert not result.undefined


def test_meta_features_without_numeric_attributes_have_reason_instead_of_value():
    result = describe_frame(make_plants(), ignore=("weight", "height"))
    assert result.undefined["skewness.mean"] == "no numeric attribute varies"
    assert result.features.keys().isdisjoint(result.undefined)
    all_names = describe_frame(make_messy_plants()).features.keys() | {"cor.sd"}
    assert result.features.keys() | result.undefined.keys() == all_names


def test_describe_problems_with_several_targets_matches_separate_calls():
    dataset, protocol = load_dataset(make_messy_plants()).dataset, EvaluationProtocol()
    datasetoid_indices = [
        i for i, reason in dataset.check_datasetoid_targets().items() if reason is None
    ]
    target_indices = [dataset.target_index, *datasetoid_indices]
    actual = [result.features for result in describe_problems(dataset, target_indices, protocol)]
    expected = [next(describe_problems(dataset, [i], protocol)).features for i in target_indices]
    assert actual == expected
    assert len({features["class_entropy"] for features in actual}) == 3


def test_meta_features_of_sampled_dataset_count_all_rows():
    x = np.random.default_rng(0).exponential(size=100_000)
    result = describe_frame(pd.DataFrame({"x": x, "class": np.where(x > 1, "far", "near")}))
    assert result.features["nr_inst"] == 100_000
    assert result.features["freq_class.min"] == np.mean(x > 1)
    assert result.features["skewness.mean"] == pytest.approx(2, abs=0.3)
