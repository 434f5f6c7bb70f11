"""ASlib scenarios: exported, read by the ASF library, and imported again."""

import metaloom.api as ml
import numpy as np
import pandas as pd
import pytest
import yaml
from asf.scenario.aslib_reader import read_aslib_scenario
from metaloom.cli.main import main
from metaloom.common.formats.arff_writer import format_arff

from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import TREE, make_faulty_algorithm, make_plants


@pytest.fixture
def source_campaign(tmp_path):
    return create_synthetic_campaign(tmp_path / "source")


@pytest.fixture
def scenario(tmp_path, source_campaign):
    ml.export(tmp_path / "scenario", format="aslib", campaign=source_campaign)
    return tmp_path / "scenario"


def test_write_scenario_output_is_readable_by_asf(scenario, source_campaign):
    features, performance, costs, folds, _, maximize, *_ = read_aslib_scenario(str(scenario))
    scores = ml.table("scores", source_campaign).query("dataset == 'd3' and target == 't1'")
    assert (maximize, performance.shape, features.shape, len(costs)) == (True, (36, 3), (36, 4), 36)
    np.testing.assert_array_equal(performance.loc["d3:t1"], scores["balanced_accuracy"])
    assert folds.groupby(folds.index.str.split(":").str[0])["fold"].nunique().max() == 1


def test_write_scenario_failed_run_ranks_last_and_quoted_names_round_trip(tmp_path, campaign):
    portfolio = ml.Portfolio(
        {"it's, 100% {a} tree": TREE, "broken": make_faulty_algorithm(fault="raise")}
    )
    ml.collect(
        {"a 'b', c\\d": make_plants()}, campaign=campaign, portfolio=portfolio, folds=2, workers=1
    )
    ml.export(tmp_path / "out", format="aslib", campaign=campaign)
    _, performance, _, _, _, maximize, *_ = read_aslib_scenario(str(tmp_path / "out"))
    assert (maximize, performance.loc["a 'b', c\\d"].idxmin()) == (False, "it's, 100% {a} tree")
    assert "?" not in (tmp_path / "out" / "algorithm_runs.arff").read_text()
    assert "3 other" in (tmp_path / "out" / "readme.txt").read_text()
    ml.import_aslib(tmp_path / "out", campaign=tmp_path / "imported")
    assert_same_scores(campaign, tmp_path / "imported")


def assert_same_scores(*campaigns):
    key_columns = ["dataset", "target", "algorithm"]
    tables = (
        ml.table("scores", campaign)
        .filter(regex="^(?!fit_seconds|predict_seconds|peak_memory|folds)")
        .sort_values(key_columns, ignore_index=True)
        for campaign in campaigns
    )
    pd.testing.assert_frame_equal(*tables)


def test_scenario_round_trip_keeps_scores_costs_and_families(scenario, source_campaign, campaign):
    assert main(["import", "aslib", str(scenario), "--campaign", str(campaign)]) == 0
    assert_same_scores(source_campaign, campaign)
    expected = ml.replay(source_campaign, strategy=[], workers=1).baselines["all"].regret
    replay = ml.replay(campaign, strategy=[], workers=1)
    assert replay.baselines["all"].regret == pytest.approx(expected)
    with pytest.raises(ml.InputError, match="was imported"):
        ml.collect(campaign=campaign)
    with pytest.raises(ml.InputError, match="holds a campaign already"):
        ml.import_aslib(scenario, campaign=campaign)


@pytest.mark.parametrize(
    ("file_name", "old_text", "new_text", "message"),
    [
        ("description.txt", "solution_quality", "runtime", "measures running time"),
        ("description.txt", "maximize", "other", "field maximize is missing"),
        ("description.txt", "\n", "\n\t[", ""),
        ("algorithm_runs.arff", "'a',0.", "'a',7.", "from 0 to 1"),
        ("feature_values.arff", "'d3',1,", "'d3',", "line"),
    ],
)
def test_import_aslib_malformed_file_raises_and_creates_no_campaign(
    scenario, campaign, file_name, old_text, new_text, message
):
    path = scenario / file_name
    path.write_text(path.read_text().replace(old_text, new_text))
    with pytest.raises(ml.InputError, match=f"{file_name}: .*{message}"):
        ml.import_aslib(scenario, campaign=campaign)
    assert not campaign.exists()


def test_import_aslib_public_scenario_matches_asf_and_replays(shared, campaign):
    directory = shared / "data" / "aslib" / "OPENML-WEKA-2017"
    assert ml.import_aslib(directory, campaign=campaign).labeled == 105
    performance = read_aslib_scenario(str(directory), training_par_factor=None)[1]
    scores = ml.table("scores", campaign).pivot(
        index="dataset", columns="algorithm", values="accuracy"
    )
    np.testing.assert_allclose(scores.loc[performance.index, performance.columns], performance)
    replay = ml.replay(campaign, strategy=[], workers=1)
    assert replay.gap_closed.value > 0.15
    assert "no CPU times" in replay.caveats[0]


def test_write_scenario_undefined_first_measure_is_imputed_as_worst(tmp_path, campaign):
    portfolio = ml.Portfolio({"tree": TREE, "svm": ml.Algorithm("sklearn.svm.SVC")})
    options = {"portfolio": portfolio, "folds": 2, "datasetoids": False, "workers": 1}
    ml.collect(make_plants(), campaign=campaign, metric="log_loss", **options)
    for _ in range(2):  # the second export replaces the first
        ml.export(tmp_path / "out", format="aslib", campaign=campaign)
    runs = (tmp_path / "out" / "algorithm_runs.arff").read_text()
    assert "?" not in runs
    assert runs.endswith(",not_applicable\n")
    _, performance, _, _, _, maximize, *_ = read_aslib_scenario(str(tmp_path / "out"))
    assert (maximize, performance.loc["data"].idxmin()) == (False, "tree")
    ml.import_aslib(tmp_path / "out", campaign=tmp_path / "imported")
    losses = [ml.table("scores", c)["log_loss"][0] for c in (campaign, tmp_path / "imported")]
    assert losses[0] == losses[1]


def write_foreign_scenario(directory, measures):
    """Write two instances and two algorithms. `measures` maps names to a type and four values."""
    description = {
        "performance_measures": list(measures),
        "performance_type": [kind for kind, _ in measures.values()],
        "maximize": [kind != "runtime" for kind, _ in measures.values()],
    }
    runs = pd.DataFrame({"instance_id": list("iijj"), "repetition": 1, "algorithm": list("abab")})
    runs = runs.assign(**{name: values for name, (_, values) in measures.items()}, runstatus="ok")
    features = pd.DataFrame(
        {"instance_id": list("iijk"), "repetition": [1, 2, 1, 1], "size": 3, "domain": list("xyx?")}
    )
    (directory / "description.txt").write_text(yaml.safe_dump(description))
    (directory / "algorithm_runs.arff").write_text(format_arff(runs, {"runstatus": ["ok"]}))
    (directory / "feature_values.arff").write_text(format_arff(features, {"domain": ["x", "y"]}))
    return directory


QUALITY = ("solution_quality", [0.9, 0.5, 0.8, 0.4])
SOLVED = ("solution_quality", [0, 1, 0, 1])
SECONDS = ("runtime", [1, 2, 3, 4])


@pytest.mark.parametrize("names", [("PAR10", "solved"), ("solved", "PAR10"), ("PAR10", "accuracy")])
def test_import_aslib_runtime_scenario_with_other_measure_raises(tmp_path, campaign, names):
    measures = {name: SECONDS if name == "PAR10" else SOLVED for name in names}
    with pytest.raises(ml.InputError, match=r"measures running time \(PAR10\)"):
        ml.import_aslib(write_foreign_scenario(tmp_path, measures), campaign=campaign)


@pytest.mark.parametrize(("first", "metric"), [("quality", "accuracy"), ("macro_f1", "macro_f1")])
def test_import_aslib_uses_first_measure_costs_and_nominal_features(
    tmp_path, campaign, first, metric
):
    measures = {
        first: QUALITY,
        "size": ("solution_quality", [50] * 4),
        "accuracy": SOLVED,
        "PAR10": ("runtime", [9] * 4),
        "time": SECONDS,
    }
    status = ml.import_aslib(write_foreign_scenario(tmp_path, measures), campaign=campaign)
    scores = ml.table("scores", campaign)
    assert (status.metric, scores[metric].tolist()) == (metric, QUALITY[1])
    assert scores["cpu_seconds"].tolist() == SECONDS[1]
    features = ml.table("meta_features", campaign)
    assert features[["domain=x", "domain=y"]].to_numpy().tolist() == [[0.5, 0.5], [1, 0]]
