"""Searches with a time budget, on real executors. The budgets are too long to be reached."""

import json
import shutil
import signal
from pathlib import Path

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.advisor.training import costs, refit, search
from metaloom.scheduler.storage.connection import open_reader, open_writer
from msgspec.structs import replace

from faulty_estimators import read_fit_log
from processes import wait_until
from synthetic_data import FAST_PORTFOLIO, make_faulty_algorithm, make_harvests, make_plants


@pytest.fixture(scope="module")
def create_campaign(tmp_path_factory):
    """Returns a function that gives a campaign in which "other" stands for any algorithm."""
    source = tmp_path_factory.mktemp("meta-data")
    portfolio = FAST_PORTFOLIO | {"other": ml.Algorithm("sklearn.neighbors.KNeighborsClassifier")}
    data = {f"plants{seed}": make_plants(seed=seed) for seed in range(4)}
    ml.collect(data, campaign=source, portfolio=portfolio, folds=2, workers=1)

    def copy_campaign(algorithm):
        directory = Path(shutil.copytree(source, tmp_path_factory.mktemp("copy") / "campaign"))
        with open_reader(source) as reader, open_writer(directory, reader.settings) as writer:
            stored = reader.settings.portfolio
            changed = replace(stored, algorithms=stored.algorithms | {"other": algorithm})
            writer.save_settings(replace(reader.settings, portfolio=changed))
            writer.commit()
        return directory

    return copy_campaign


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (make_faulty_algorithm(fault="raise"), "injected fault"),
        (make_faulty_algorithm(fault="segfault"), "signal"),
        (ml.Algorithm("absent_package.Classifier"), "not installed"),
    ],
    ids=["error", "segfault", "missing"],
)
def test_fit_with_failing_algorithm_ensembles_the_others(
    algorithm, message, create_campaign, executor, tmp_path
):
    campaign, path = create_campaign(algorithm), tmp_path / "model.skops"
    summary = ml.fit(make_plants(200), out=path, time_budget="1h", campaign=campaign, **executor)
    *others, failed = summary.leaderboard
    assert (failed.algorithm, failed.score, failed.weight) == ("other", None, 0)
    assert message in failed.message
    assert sum(entry.weight for entry in others) == pytest.approx(1)
    assert summary.stop_reason == "converged"
    assert ml.load_model(path).score(*ml.load(make_plants(500, seed=9))) > 0.7


def test_fit_with_algorithm_that_workers_refuse_goes_on(create_campaign, cluster):
    campaign = create_campaign(ml.Algorithm("parallel_estimators.OddRowCountClassifier"))
    model = ml.MetaloomClassifier(campaign, time_budget="1h", broker=cluster.url)
    *_, refused = model.fit(*ml.load(make_plants(200))).summary_.leaderboard
    assert "--allow parallel_estimators" in refused.message


def test_fit_after_interrupt_saves_best_model_so_far(create_campaign, start, tmp_path):
    log_path, path, data = tmp_path / "fits", tmp_path / "model.skops", tmp_path / "plants.csv"
    make_plants(200).to_csv(data, index=False)
    campaign = create_campaign(make_faulty_algorithm(sleep_seconds=600, log_path=str(log_path)))
    options = "--time-budget", "10h", "--workers", 2, "--campaign", campaign, "--out", path
    process = start("fit", data, *options, "--json")
    process.wait_for_output("validated")
    wait_until(lambda: read_fit_log(log_path))
    process.signal_group(signal.SIGINT)
    assert process.wait() == 130
    summary = json.JSONDecoder().raw_decode(process.output, process.output.index("{\n"))[0]
    assert summary["stop_reason"] == "interrupted"
    assert ml.load_model(path).score(*ml.load(make_plants(500, seed=9))) > 0.6


def test_search_with_expensive_algorithms_trains_on_samples(create_campaign, monkeypatch):
    def predict_long_times(run_times):
        return np.broadcast_to(
            3600 * 0.6 / 2 ** (np.arange(run_times._seconds.shape[1]) / 2), run_times._seconds.shape
        )

    monkeypatch.setattr(costs.RunTimes, "predict_seconds", predict_long_times)
    monkeypatch.setattr(refit, "_SECONDS_PER_CELL", 3600 / 4 / 3000)
    monkeypatch.setattr(search, "MAX_COUNT_WITHOUT_IMPROVEMENT", 1)
    campaign = create_campaign(FAST_PORTFOLIO["bayes"])
    model = ml.MetaloomClassifier(campaign, time_budget="1h").fit(*ml.load(make_plants(5000)))
    assert model.summary_.validation == "a holdout of 1,250 rows"
    row_counts = {entry.rows for entry in model.summary_.leaderboard if entry.weight}
    assert 1000 < min(row_counts) <= max(row_counts) <= 3000
    assert model.score(*ml.load(make_plants(500, seed=9))) > 0.7


def test_search_with_weights_and_builtin_meta_data_gives_loadable_ensemble(
    executor, tmp_path, monkeypatch
):
    monkeypatch.setattr(search, "MAX_COUNT_WITHOUT_IMPROVEMENT", 2)
    X, y = ml.load(make_harvests(150))
    model = ml.MetaloomRegressor(time_budget="1h", broker=executor.get("broker"))
    model.fit(X, y, sample_weight=np.linspace(0.5, 2, 150))
    assert len(model.summary_.leaderboard) > 2
    assert [entry.message for entry in model.summary_.leaderboard if entry.message] == []
    X_test, y_test = ml.load(make_harvests(300, seed=1))
    assert model.score(X_test, y_test) > 0.8
    loaded = ml.load_model(ml.save_model(model, tmp_path / "model.skops"))
    np.testing.assert_array_equal(loaded.predict(X_test), model.predict(X_test))
