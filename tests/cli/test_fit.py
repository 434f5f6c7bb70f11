"""`metaloom fit` and `metaloom predict`, from a file to predictions."""

import json

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.cli.main import main
from metaloom.common.formats import streaming

from synthetic_data import make_harvests, make_plants


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.skops"
    ml.fit(make_plants(200).replace({"weed": "=1+1", "crop": "-"}), out=path)
    return path


def run_predict(*arguments):
    return main(["predict", *map(str, arguments[:2]), "--out", *map(str, arguments[2:])])


def test_fit_and_predict_with_numeric_target_report_estimate_and_rows(tmp_path, capsys):
    data, model, out = tmp_path / "train.csv", tmp_path / "model.skops", tmp_path / "out.parquet"
    make_harvests(200).to_csv(data, index=False)
    assert main(["fit", str(data), "--out", str(model)]) == 0
    assert "guessing scores 0.00%" in capsys.readouterr().out
    new_rows = make_harvests(100, seed=1)
    new_rows.drop(columns="crop").to_csv(data, index=False, sep=";", decimal=",")
    assert run_predict(model, data, out, "--json") == 0
    assert json.loads(capsys.readouterr().out)["rows"] == 100
    assert (pd.read_parquet(out)["prediction"] - new_rows["crop"]).abs().mean() < 1.5


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.parquet", "new.xlsx"])
def test_predict_in_parts_keeps_order_and_escapes_formulas(name, model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "PART_BYTES", 4000)
    rows, path, out = make_plants(2500, seed=1), tmp_path / name, tmp_path / "out.csv"
    write = {".parquet": rows.to_parquet, ".xlsx": rows.to_excel}.get(path.suffix, rows.to_csv)
    write(path, index=False)
    assert [run_predict(model_path, path, out) for _ in range(2)] == [0, 0]
    actual, model = pd.read_csv(out), ml.load_model(model_path)
    assert list(actual) == ["prediction", "probability_-", "probability_=1+1"]
    np.testing.assert_allclose(actual.iloc[:, 1:], model.predict_proba(rows))
    assert actual["prediction"].tolist() == [
        {"-": "-"}.get(x, f"'{x}") for x in model.predict(rows)
    ]


def test_predict_with_bad_late_cell_names_it_and_writes_nothing(
    model_path, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(streaming, "PART_BYTES", 4000)
    rows, path = make_plants(1000).astype({"weight": object}), tmp_path / "new.csv"
    rows.loc[900, "weight"] = "heavy"
    rows.to_csv(path, index=False)
    assert run_predict(model_path, path, tmp_path / "out.csv") == 2
    assert "'weight' contains numbers, but data row 901 has 'heavy'" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


def test_predict_over_its_input_or_another_table_is_refused(model_path, tmp_path, capsys):
    paths = tmp_path / "new.csv", tmp_path / "other.csv"
    for path in paths:
        make_plants().to_csv(path, index=False)
        assert run_predict(model_path, paths[0], path) == 2
        assert "choose another path" in capsys.readouterr().err


def test_predict_judges_unknown_levels_on_the_whole_file(model_path, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "PART_BYTES", 4000)
    rows, path = make_plants(1000), tmp_path / "new.csv"
    rows.assign(soil=["peat"] * 500 + ["clay"] * 500).to_csv(path, index=False)
    assert len(ml.predict(model_path, path)) == 1000
    rows.assign(soil="peat").to_csv(path, index=False)
    with pytest.raises(ml.InputError, match="such as 'peat', in 1000 of 1000 rows"):
        ml.predict(model_path, path)


def test_fit_and_predict_with_one_text_column_keep_semicolons_and_booleans(tmp_path):
    texts = [f"item {i} was {'good; truly' if i % 2 else 'bad; very'} so far" for i in range(100)]
    frame = pd.DataFrame({"review": texts, "liked": np.arange(100) % 2 == 1})
    ml.fit(frame, out=tmp_path / "model.skops")
    frame[["review"]][:6].to_csv(tmp_path / "new.csv", index=False)
    assert run_predict(tmp_path / "model.skops", tmp_path / "new.csv", tmp_path / "out.csv") == 0
    assert (
        pd.read_csv(tmp_path / "out.csv", dtype=str)["prediction"].tolist() == ["False", "True"] * 3
    )


def test_fit_with_fold_column_and_single_row_class_uses_all_folds_and_omits_the_class(tmp_path):
    frame = make_plants(200).assign(part=np.arange(200) // 20)
    frame.loc[0, "class"] = "tree"
    summary = ml.fit(frame, out=tmp_path / "model.skops", fold_column="part", target="class")
    assert (summary.validation, summary.guessing_score) == ("10 of 10 predefined folds", 0.5)
    assert ml.load_model(summary.model).classes_.tolist() == ["crop", "weed"]


def test_fit_with_unwritable_output_is_refused_before_reading(tmp_path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # root may write anywhere
    with pytest.raises(ml.InputError, match=r"model\.skops is in read-only"):
        ml.fit(tmp_path / "absent.csv", out=tmp_path / "new" / "model.skops")


def test_fit_with_tiny_budget_uses_all_rows_of_a_small_table(tmp_path):
    summary = ml.fit(make_plants(200), out=tmp_path / "model.skops", time_budget="1ms", workers=1)
    assert {entry.rows for entry in summary.leaderboard if entry.weight} == {200}
