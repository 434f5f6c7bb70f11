"""The encoding of numbers, levels and words."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metaloom.common.data.table import Column
from metaloom.worker.evaluation.preprocessing import encode_columns
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from synthetic_data import make_messy_plants

FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)


def encode_numbers(train_values, new_values=(), preprocessing="standard"):
    column = Column.from_numbers("x", np.array([*train_values, *new_values], float))
    rows = np.split(np.arange(len(column.values)), [len(train_values)])
    return [matrix[:, 0] for matrix in encode_columns([column], rows, 32, preprocessing).matrices]


@pytest.mark.parametrize(
    ("scaling", "scaler"), [("standard", StandardScaler()), ("minmax", MinMaxScaler(clip=True))]
)
def test_encoder_ordinary_table_equals_scikit_learn(scaling, scaler):
    X, _ = ml.load(make_messy_plants(300))
    levels = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=32, sparse_output=False
    )
    reference = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), scaler), ["weight", "height"]),
        (levels, ["village", "colour", "soil"]),
    )
    encoder = ml.TableEncoder(scaling).fit(X[50:])
    np.testing.assert_array_equal(encoder.transform(X), reference.fit(X[50:]).transform(X))


@pytest.mark.filterwarnings("error")
@given(
    st.lists(FINITE_FLOATS | st.just(np.nan), min_size=1),
    st.lists(FINITE_FLOATS, min_size=1),
    st.sampled_from(["standard", "minmax"]),
)
def test_encode_columns_any_finite_numbers_stay_finite_and_ordered(train, new, preprocessing):
    train_result, new_result = encode_numbers(train, sorted(new), preprocessing)
    assert np.isfinite(np.float32([*train_result, *new_result])).all()
    assert (np.diff(new_result) >= 0).all()


@pytest.mark.parametrize("outlier", [1e12, 1e45, -1.7e308])
@pytest.mark.parametrize("scale", [1, 1e-200, 1e-3])
def test_encode_columns_outlier_keeps_other_values_apart(outlier, scale):
    [encoded, _] = encode_numbers([*(np.arange(100) * scale), outlier])
    assert np.diff(np.float32(encoded[:100])).min() > 1e-5


def test_encoder_free_text_gives_indicators_of_training_words():
    train = pd.DataFrame({"note": ["the Good box", "the good day", "the bad box", None]})
    encoder = ml.TableEncoder().fit(train)
    assert encoder.get_feature_names_out().tolist() == ["note=the", "note=box", "note=good"]
    new = pd.DataFrame({"note": ["GOOD, good!", "unseen", None]})
    assert encoder.transform(new).tolist() == [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
