"""The source code that `recommend` prints."""

import metaloom.api as ml
from metaloom.cli.main import main

from synthetic_data import make_messy_plants, make_rare_diseases


def test_printed_code_with_quotes_in_names_defines_the_api_pipeline(tmp_path, capsys):
    path = tmp_path / "it's.csv"
    frame = make_messy_plants().rename(columns={"soil": "'); raise SystemExit #{0}"})
    frame.to_csv(path, index=False)
    assert main(["recommend", str(path)]) == 0
    output = capsys.readouterr().out
    namespace = {}
    exec(output[output.index("import metaloom") :], namespace)
    X, y = ml.load(path)
    expected = ml.recommend(path)[0].pipeline().fit(X, y)
    assert repr(expected) == repr(namespace["model"])
    assert list(expected.predict(X)) == list(namespace["model"].predict(X))


def test_printed_code_with_time_column_fits_the_rule_on_those_folds(tmp_path):
    path = tmp_path / "visits.csv"
    make_rare_diseases().assign(day=range(400)).to_csv(path, index=False)
    [recommendation] = ml.recommend(path, time_column="day")
    namespace = {}
    exec(recommendation.code, namespace)
    assert all(train.max() < test.min() for train, test in namespace["folds"])
    assert recommendation.code.endswith("model.fit(X, y, tunedruleclassifier__folds=folds)")
    assert namespace["model"][-1].rule_.exponent > 0
