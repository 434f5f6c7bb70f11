"""The sample's treatment of free text and of extreme numbers."""

import numpy as np
import pytest
from metaloom.common.config.settings import EvaluationProtocol
from metaloom.common.data.dataset import Dataset
from metaloom.common.data.table import Column
from metaloom.worker.metafeatures.extraction import describe_problems

from synthetic_data import load_dataset, make_plants

pytestmark = pytest.mark.filterwarnings("error")


def describe_dataset(dataset):
    return next(describe_problems(dataset, [dataset.target_index], EvaluationProtocol()))


def test_describe_problems_free_text_counts_as_its_words():
    frame, rng = make_plants(300), np.random.default_rng(0)
    words = [first + second for first in "abcde" for second in "uvwxyz"]
    has_word = rng.random((len(words), 300)) < 0.3
    texts = [" ".join(np.compress(mask, words)) for mask in has_word.T]
    text_dataset = load_dataset(frame.assign(comment=texts)).dataset
    assert text_dataset.columns[-2].is_text
    word_dataset = load_dataset(frame.assign(**dict(zip(words, has_word * 1, strict=True)))).dataset
    actual, expected = (describe_dataset(d).features for d in (text_dataset, word_dataset))
    for name in ("nr_encoded_attr", "mean_attribute_entropy", "mut_inf.max", "sparsity.mean"):
        assert actual[name] == pytest.approx(expected[name])
    assert actual.keys() == expected.keys()


@pytest.mark.parametrize("target", ["class", "height"])
@pytest.mark.parametrize("extremes", [[1e308], [1.79e308, -1.79e308] * 20, [1e100], [5e-324]])
def test_describe_problems_extreme_numbers_leave_nothing_undefined(target, extremes):
    frame = make_plants().eval("width = weight * height")
    dataset = load_dataset(frame, target=target).dataset
    for column in dataset.columns:
        if column.name in ("weight", "height"):
            column.values[: len(extremes)] = extremes
    assert describe_dataset(dataset).undefined == {}


@pytest.mark.parametrize("target", ["class", "height"])
@pytest.mark.parametrize("exponent", [-1000, 1000])
def test_describe_problems_extreme_unit_changes_only_gravity(target, exponent):
    dataset = load_dataset(make_plants().eval("width = weight * height"), target=target).dataset
    columns = [
        column if column.levels else Column(column.name, np.ldexp(column.values, exponent))
        for column in dataset.columns
    ]
    actual, expected = (describe_dataset(d).features for d in (Dataset(columns), dataset))
    assert 0 < actual.pop("gravity") != expected.pop("gravity")
    assert actual == pytest.approx(expected)
