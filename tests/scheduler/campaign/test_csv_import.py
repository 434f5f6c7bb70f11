"""Importing a long table of results, and replaying shortlists on it."""

import json

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
from metaloom.cli.main import main


def make_results(dataset_count=12):
    """Each of three specialists wins a third of the datasets. `steady` is always second."""
    rows = [
        (f"{dataset:03}", 100 + dataset, name, name[:-1], score, 1.5)
        for dataset in range(dataset_count)
        for name, score in [
            *((f"special{i}", 0.9 if dataset % 3 == i else 0.5) for i in range(3)),
            ("steady", 0.8),
        ]
    ]
    columns = ["dataset", "row_count", "algorithm", "model_family", "score", "cpu_seconds"]
    return pd.DataFrame(rows, columns=columns)


def test_import_csv_spreadsheet_dialect_keeps_every_cell(tmp_path, campaign):
    results = make_results()
    results.loc[0, "score"] = np.nan
    saved = results.drop(index=1).rename(columns=lambda name: name.replace("_", " ").title())
    saved.to_csv(tmp_path / "results.csv", sep=";", decimal=",", index=False)
    status = ml.import_csv(tmp_path / "results.csv", campaign=campaign)
    assert (status.datasets, status.failed_runs, status.cpu_seconds) == (12, 1, 47 * 1.5)
    scores = ml.table("scores", campaign).merge(results, on=["dataset", "algorithm"])
    assert len(scores) == 47
    np.testing.assert_array_equal(scores["accuracy"], scores["score"])
    assert ml.table("meta_features", campaign)["nr_inst"].tolist() == list(range(100, 112))
    assert ml.table("algorithms", campaign)["family"].value_counts()["special"] == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="score"), "no column 'score'"),
        (lambda frame: frame.assign(score=frame["score"] * 100), "data row 1: 'score' must be"),
        (lambda frame: frame.replace({"score": {0.8: "oops"}}), "data row 4 has 'oops'"),
        (lambda frame: frame.assign(score=-frame["score"][1:]), "data row 1: a failure scores 0"),
    ],
)
def test_import_csv_invalid_table_raises_and_creates_nothing(tmp_path, campaign, change, message):
    change(make_results()).to_csv(tmp_path / "results.csv", index=False)
    with pytest.raises(ml.InputError, match=f"results.csv: .*{message}"):
        ml.import_csv(tmp_path / "results.csv", campaign=campaign)
    assert not campaign.exists()


def test_replay_shortlist_of_all_algorithms_has_no_regret(tmp_path, campaign, capsys):
    make_results().to_csv(tmp_path / "results.csv", index=False)
    assert main(["import", "csv", str(tmp_path / "results.csv"), "--campaign", str(campaign)]) == 0
    regrets = []
    for size in ("1", "2", "9"):
        capsys.readouterr()
        options = ["--strategy", "default", "--workers", "1", "--json", "--shortlist", size]
        assert main(["replay", "--campaign", str(campaign), *options]) == 0
        replay = json.loads(capsys.readouterr().out)
        regrets.append(replay["baselines"]["single_best"]["regret"])
    assert regrets == pytest.approx([0.1, 0.1, 0], abs=0.04)
    assert {point["regret"] for point in replay["curves"]["default"]} == {0}
