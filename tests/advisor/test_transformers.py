"""`TableSchema` and `TableEncoder`: one reading for the training table and for new rows."""

import datetime

import metaloom.api as ml
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

pytestmark = pytest.mark.filterwarnings("ignore::metaloom.common.errors.DataWarning")


def make_customers(row_count=60):
    """Return a table as `pandas.read_csv` would, whose class depends on every attribute."""
    rng = np.random.default_rng(0)
    days = rng.integers(900, size=row_count)
    frame = pd.DataFrame(
        {
            "customer": [f"C{i:04}" for i in range(row_count)],
            "member": rng.random(row_count) < 0.5,
            "colour": rng.choice(["Red ", "Blue "], row_count),
            "joined": (pd.Timestamp("2022-01-01") + pd.to_timedelta(days, "D")).strftime(
                "%d/%m/%Y"
            ),
            "mass": [f"{value} kg" for value in rng.integers(1, 200, row_count) / 2],
        }
    )
    return frame, pd.Series(np.where(frame["member"] ^ (days > 450), 10, 2), name="class")


def make_model(**options):
    tree = DecisionTreeClassifier(random_state=0)
    return make_pipeline(ml.TableSchema(**options), ml.TableEncoder(), tree)


def encode_rows(train, new):
    return make_model()[:-1].fit(train).transform(new)


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda frame: frame.to_numpy(),
        lambda frame: frame.to_numpy().tolist(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.set_axis(range(5), axis=1),
    ],
)
def test_schema_any_container_gives_same_matrix(convert):
    X, _ = make_customers()
    expected = encode_rows(X, X)
    assert expected.shape == (60, 6)
    for train, new in [(convert(X), convert(X)), (X, convert(X)), (convert(X), X)]:
        np.testing.assert_array_equal(encode_rows(train, new), expected)


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.iloc[:, ::-1].assign(remark="none").drop(columns="customer"),
        lambda X: X.rename(columns=lambda name: f" {name.upper()}"),
        lambda X: X.assign(member=X["member"].astype(int)),
        lambda X: X.assign(member=X["member"].astype(float)),
        lambda X: X.assign(member=X["member"].map({True: "TRUE", False: "no"})),
        lambda X: X.assign(colour=X["colour"].str.strip().str.lower().astype("category")),
        lambda X: X.assign(joined=pd.to_datetime(X["joined"], dayfirst=True)),
        lambda X: X.assign(joined=pd.to_datetime(X["joined"], dayfirst=True).astype(str)),
        lambda X: X.assign(mass=X["mass"].str[:-3].astype(float)),
        lambda X: X.assign(mass=[f"{float(text[:-3]) * 1000} g" for text in X["mass"]]),
    ],
)
def test_schema_other_spelling_of_new_rows_gives_same_matrix(change):
    X, _ = make_customers()
    np.testing.assert_allclose(encode_rows(X, change(X)), encode_rows(X, X))


def test_schema_single_rows_match_the_batch():
    X, _ = make_customers()  # alone, most dates do not show the order of day and month
    encoder = make_model()[:-1].fit(X)
    rows = [encoder.transform(X[i : i + 1])[0] for i in range(20)]
    np.testing.assert_array_equal(rows, encoder.transform(X[:20]))


def test_schema_integer_names_in_another_order_match_by_name():
    X = make_customers()[0].set_axis([7, 3, 5, 1, 0], axis=1)
    new = X.iloc[:, ::-1].rename(columns=str)
    np.testing.assert_array_equal(encode_rows(X, new), encode_rows(X, X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="colour"), "lacks 1 of the model's columns: 'colour'"),
        (lambda X: X.assign(colour="rouge"), "'colour' has unknown values, such as 'rouge'"),
        (lambda X: X.assign(mass="3 km"), "'mass' contains numbers in 'kg', .* has '3 km'"),
        (lambda X: X.assign(mass="heavy"), "'mass' .* data row 1 has 'heavy'"),
        (lambda X: X.assign(joined=20230101), "'joined' contains numbers, but had dates"),
        (lambda X: X.assign(joined=44927), "'joined' contains numbers, but had dates"),  # Excel's
    ],
)
def test_schema_unusable_column_raises_error_that_names_it(change, message):
    X, y = make_customers()
    with pytest.raises(ml.InputError, match=message):
        make_model().fit(X, y).predict(change(X))


@pytest.mark.parametrize(
    ("train", "new"),
    [
        (["5%", "25%"], [0.05, 0.25]),
        ([0.05, 0.25], ["5%", "25%"]),
        ([5, 25], ["5%", "25%"]),
        (["5 min", "90 min"], ["0:05:00", "1h 30m"]),
        (["New York", "Old Town"], ["new_york", "old-town"]),
        (["2020-01-01", None], pd.to_datetime(["2020-01-01", None])),
        ([True, None], ["x", "off"]),
    ],
)
def test_schema_other_type_of_one_value_gives_same_matrix(train, new):
    train, new = pd.DataFrame({"c": train * 10}), pd.DataFrame({"c": new})
    np.testing.assert_allclose(encode_rows(train, new), encode_rows(train, train[:2]))


@pytest.mark.parametrize(
    ("train", "new"), [([1500, 2500], ["1.5k"]), ([1.5, 2.5], ["500 g"]), (["1h 30m", "45m"], [45])]
)
def test_schema_numbers_in_unknown_unit_raise_error(train, new):
    with pytest.raises(ml.InputError, match=r"column 'c' contains numbers.* in training"):
        encode_rows(pd.DataFrame({"c": train}), pd.DataFrame({"c": new}))


def test_schema_long_time_in_new_rows_leaves_other_rows_unchanged():
    train = pd.DataFrame({"c": ["25:30", "59:30"]})
    new = pd.DataFrame({"c": ["25:30", "59:30", "1:02:10"]})
    np.testing.assert_array_equal(encode_rows(train, new)[:2], encode_rows(train, train))


@pytest.mark.parametrize(("names", "new_names"), [(["a", "A"], ["a", "b"]), ([0, 1], [1, 7])])
def test_schema_absent_column_is_not_replaced_by_another(names, new_names):
    values = [[0.5, 1.5], [2.5, 3.5]]
    with pytest.raises(ml.InputError, match="lacks 1 of the model's columns"):
        encode_rows(pd.DataFrame(values, columns=names), pd.DataFrame(values, columns=new_names))


def test_schema_array_matches_integer_names_by_position():
    train = pd.DataFrame([[0.5, 10.5], [2.5, 3.5]], columns=[1, 0])
    np.testing.assert_array_equal(encode_rows(train, train.to_numpy()), encode_rows(train, train))


def test_pipeline_set_output_gives_named_matrix():
    X, _ = make_customers()
    assert "colour=Red" in make_model()[:-1].set_output(transform="pandas").fit_transform(X)


def test_encoder_without_schema_raises_error():
    with pytest.raises(ml.InputError, match="output of a TableSchema"):
        ml.TableEncoder().fit(np.ones((3, 2)))


def test_encoder_extreme_outliers_do_not_dominate_the_scale():
    train = pd.DataFrame({"c": [1e308, -1e308, *np.random.default_rng(0).normal(size=200)]})
    assert encode_rows(train, train[2:]).std() > 0.5


def test_schema_empty_column_in_new_rows_warns():
    X, _ = make_customers()
    schema = ml.TableSchema().fit(X)
    with pytest.warns(ml.DataWarning, match="'mass' is empty"):
        schema.transform(X.assign(mass=None))


def test_schema_one_new_level_gets_no_indicator():
    X, _ = make_customers()
    matrix = encode_rows(X, X[:1].assign(colour="green"))
    assert matrix[0, -2:].tolist() == [0, 0]


def test_schema_checkbox_accepts_other_marks():
    train = pd.DataFrame({"box": ["x", None] * 10})
    new = pd.DataFrame({"box": ["X", "TRUE", "1", None, "FALSE", "0"]})
    assert encode_rows(train, new)[:, 0].tolist() == [1, 1, 1, 0, 0, 0]


def test_schema_codes_read_as_floats_raise_error():
    train = pd.DataFrame({"section": ["1.1", "1.10", "1.2"] * 10})
    with pytest.raises(ml.InputError, match=r"can be the level '1\.1' or '1\.10'"):
        encode_rows(train, train.astype(float))


def test_schema_identifiers_are_left_out_with_warning():
    X, y = make_customers()
    with pytest.warns(ml.DataWarning, match="'customer' is left out.*'class' is left out"):
        schema = ml.TableSchema().fit(X.assign(**{"class": y}), y)
    assert list(schema.columns_) == ["member", "colour", "joined", "mass"]


def test_load_like_model_keeps_the_model_columns(tmp_path):
    X, y = make_customers()
    model = make_model().fit(X, y)
    members = X.assign(**{"class": y})[X["member"]]  # `member` is constant here
    members.to_csv(tmp_path / "labelled.csv", index=False)
    members.drop(columns="class").to_csv(tmp_path / "new.csv", index=False)
    X_new, y_new = ml.load(tmp_path / "labelled.csv", like=model)
    assert model.score(X_new, y_new) == 1
    assert ml.load(tmp_path / "new.csv", like=model)[1] is None
    assert model.predict(tmp_path / "new.csv").tolist() == members["class"].tolist()


@pytest.mark.parametrize("labels", [[2, 10], [False, True], ["0", "1"], ["a", "b"]])
def test_load_and_classifier_keep_the_type_of_labels(labels):
    X, y = make_customers()
    frame = X.assign(label=np.array(labels)[(y == 10).astype(int)])
    assert ml.load(frame)[1].tolist() == frame["label"].tolist()
    predicted = ml.MetaloomClassifier().fit(X, frame["label"].convert_dtypes()).predict(X)
    assert {type(label) for label in predicted.tolist()} == {type(labels[0])}


_CELL_STRATEGIES = [
    st.sampled_from(["TRUE", "FALSE", ""]),
    st.sampled_from(["Red ", "green", " Blue", "?"]),
    st.sampled_from(["None", "low", "high"]),
    st.sampled_from(["NA", "EU", "AS"]),
    st.sampled_from(["1", ""]),
    st.integers(0, 5).map(str) | st.just("NA"),
    st.integers(-999, 999).map(lambda value: str(value / 8)),
    st.integers(1, 9999).map(lambda value: f"${value:,}"),
    st.dates(datetime.date(1990, 1, 1), datetime.date(2030, 1, 1)).map(str),
    st.times().map(lambda time: time.strftime("%H:%M:%S")),
    st.lists(st.sampled_from(["fine", "box", "came", "late", "broken"]), min_size=4).map(" ".join),
]


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(_CELL_STRATEGIES), min_size=1, max_size=4).flatmap(
        lambda cells: st.lists(st.tuples(*cells), min_size=20, max_size=20)
    ),
    st.sampled_from([("0", "1"), ("FALSE", "TRUE"), ("no", "yes")]),
)
def test_schema_file_and_dataframe_agree_in_both_directions(tmp_path_factory, rows, classes):
    path = tmp_path_factory.mktemp("schema") / "table.csv"
    table = pd.DataFrame(rows).add_prefix("c").assign(size=np.arange(20) % 7 / 2)
    table.assign(label=classes * 10).to_csv(path, index=False)
    frame = pd.read_csv(path)
    X_frame, y_frame = frame.drop(columns="label"), frame["label"]
    X_file, y_file = ml.load(path, random_split=True)
    assert y_file.tolist() == y_frame.tolist()
    file_encoder = make_model()[:-1].fit(X_file)
    np.testing.assert_array_equal(file_encoder.transform(X_frame), file_encoder.transform(X_file))
    frame_encoder = make_model()[:-1].fit(X_frame)
    np.testing.assert_array_equal(frame_encoder.transform(path), frame_encoder.transform(X_frame))


def test_schema_under_scikit_learn_checks_passes_all():
    results = check_estimator(ml.TableSchema(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
