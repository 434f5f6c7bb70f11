"""Whole campaigns on local processes: resuming, extending and exporting."""

import json
import subprocess
import sys

import metaloom.api as ml
import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from synthetic_data import (
    TREE,
    make_faulty_algorithm,
    make_messy_plants,
    make_plants,
)


def test_collect_with_higher_budget_or_more_data_extends_campaign(data, campaign):
    def collect_pruning(**options):
        return ml.collect(data, campaign=campaign, portfolio="pruning", workers=1, **options)

    first = collect_pruning(max_labels=2)
    assert (first.datasets, first.datasetoids, first.labeled, first.pending) == (2, 4, 2, 0)
    before = ml.table("runs", campaign)
    assert collect_pruning(max_labels=2) == first
    make_plants(seed=2).to_csv(data / "west.csv", index=False)
    assert collect_pruning(max_labels=5, strategy="uncertainty").labeled == 5
    assert collect_pruning().labeled == 9
    assert len(before.merge(ml.table("runs", campaign))) == len(before) == 40


def test_collect_at_cpu_budget_stops_within_a_problem(campaign):
    forest = ml.Algorithm("sklearn.ensemble.RandomForestClassifier")
    portfolio = ml.Portfolio({"forest": forest})
    status = ml.collect(
        make_plants(600),
        campaign=campaign,
        portfolio=portfolio,
        folds=200,
        strategy="random",
        cpu_budget=1,
        workers=1,
    )
    assert 1 <= status.cpu_seconds < 2.5
    run_seconds = ml.table("runs", campaign)["cpu_seconds"].sum()
    describe_seconds = ml.table("problems", campaign)["describe_seconds"].sum()
    assert status.cpu_seconds == pytest.approx(run_seconds + describe_seconds)
    assert (status.labeled, describe_seconds > 0) == (0, True)


@pytest.fixture(scope="module")
def finished_campaign(tmp_path_factory):
    campaign = tmp_path_factory.mktemp("finished")
    portfolio = ml.Portfolio(
        {
            "tree": TREE,
            "first": make_faulty_algorithm(),
            "broken": make_faulty_algorithm(fault="raise"),
        }
    )
    frames = {
        "=sum(1)": make_messy_plants().rename(columns={"soil": "@soil"}),
        "plain": make_plants(),
    }
    ml.collect(frames, campaign=campaign, portfolio=portfolio, folds=3, seed=4)
    return campaign


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"folds": 5}, "folds 3, not 5"),
        ({"seed": 0}, "seed 4, not 0"),
        ({"portfolio": "pruning"}, "algorithm 'tree', which the portfolio lacks"),
        ({"folds": 1}, "folds=1"),
        ({"max_labels": -1}, "labels=-1"),
        ({"metric": "f2"}, "metric must be one of accuracy"),
        ({"strategy": "best"}, "strategy must be one of default"),
        (
            {"portfolio": ml.Portfolio({"t": ml.Algorithm("sklearn.svm.SVC", {"C": -1})})},
            "'t'.*'C'",
        ),
        (
            {"portfolio": ml.Portfolio({"t": make_faulty_algorithm(fault=lambda: 0)})},
            "portfolio.*function",
        ),
    ],
)
def test_collect_with_invalid_or_conflicting_setting_raises(finished_campaign, change, cause):
    with pytest.raises(ml.InputError, match=cause):
        ml.collect(campaign=finished_campaign, **change)


def test_collect_with_other_metric_needs_no_new_runs(finished_campaign):
    before = ml.status(finished_campaign)
    after = ml.collect(campaign=finished_campaign, metric="macro_f1")
    assert (before.metric, after.metric) == ("balanced_accuracy", "macro_f1")
    assert after.cpu_seconds == before.cpu_seconds
    assert after.standings != before.standings


def test_export_formats_agree_and_escape_formulas(finished_campaign, tmp_path):
    for format in ("csv", "parquet"):
        ml.export(tmp_path, format=format, campaign=finished_campaign)
    for name in ("runs", "scores", "meta_features"):
        text, typed = (
            pd.read_csv(tmp_path / f"{name}.csv"),
            pd.read_parquet(tmp_path / f"{name}.parquet"),
        )
        assert (set(text["dataset"]), set(typed["dataset"])) == (
            {"'=sum(1)", "plain"},
            {"=sum(1)", "plain"},
        )
        assert "'@soil" in set(text["target"])
        pd.testing.assert_frame_equal(
            text.select_dtypes(["number", "bool"]).astype(float),
            typed.select_dtypes(["number", "bool"]).astype(float),
        )
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert set(runs.query("auc.notna()")["algorithm"]) == {"tree"}
    document = json.loads((tmp_path / "campaign.json").read_text())
    assert document["protocol"]["seed"] == 4
    assert "scikit-learn" in document["workers"][0]["versions"]


def test_collect_gives_unique_names_and_groups_related_datasets(tmp_path, campaign):
    for directory, seed in (("a", 0), ("b", 1)):
        (tmp_path / directory).mkdir()
        make_plants(seed=seed).to_csv(tmp_path / directory / "p.csv", index=False)
    make_plants(seed=0).to_csv(tmp_path / "a" / "soil.csv", index=False)
    make_plants(seed=2).to_csv(tmp_path / "b" / "q.csv", index=False)
    make_plants(seed=3).to_csv(tmp_path / "b" / "r.csv", index=False)
    (tmp_path / "a" / "datasets.csv").write_text("file,target\nsoil.csv,soil\n")
    (tmp_path / "b" / "datasets.csv").write_text("file,group\np.csv,g\nq.csv,g\n")
    for _ in range(2):  # the second time, the directory holds the campaign's own copies too
        ml.collect(tmp_path, campaign=campaign, max_labels=0, workers=1)
    families = ml.table("datasets", campaign).set_index("dataset")["family"].to_dict()
    assert families == {"a/p": "a/p", "soil": "a/p", "b/p": "b/p", "q": "b/p", "r": "r"}


SCRIPT = """
import metaloom.api as ml
print("once")
print(ml.collect("data", portfolio="pruning", max_labels=1).labeled)
"""


def test_collect_in_script_needs_no_main_guard(data):
    (data.parent / "script.py").write_text(SCRIPT)
    process = subprocess.run(
        [sys.executable, "script.py"], cwd=data.parent, capture_output=True, text=True
    )
    assert (process.returncode, process.stdout) == (0, "once\n1\n"), process.stderr


def test_collect_in_notebook_shows_progress(data):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(SCRIPT)])
    NotebookClient(notebook, resources={"metadata": {"path": data.parent}}).execute()
    outputs = notebook.cells[0].outputs
    assert "".join(out["text"] for out in outputs if out.get("name") == "stdout") == "once\n1\n"
    assert "labels 1/1" in str(outputs)
