"""Which worker and which campaign a job belongs to, on real processes."""

import shutil

import metaloom.api as ml
import pandas as pd

from processes import wait_until
from synthetic_data import make_plants, read_run_results, write_portfolio


def test_copies_of_campaign_on_one_redis_store_their_own_results(
    start, start_worker, server, tmp_path
):
    log_path, portfolio_path = tmp_path / "fits.log", tmp_path / "portfolio.toml"
    portfolio = write_portfolio(portfolio_path, log_path=str(log_path))
    original, copy, reference = (tmp_path / name for name in ("original", "copy", "reference"))
    options = {"portfolio": portfolio, "folds": 3, "workers": 1}
    ml.collect(make_plants(), campaign=original, max_labels=0, **options)
    for directory in (copy, reference):
        shutil.copytree(original, directory)
    # Only the copy knows this dataset, so the original's scheduler cannot store its results.
    make_plants(seed=1).to_csv(tmp_path / "extra.csv", index=False)
    schedulers = [
        start("collect", *sources, "--campaign", directory, "--broker", server.url)
        for directory, sources in [(original, []), (copy, [tmp_path / "extra.csv"])]
    ]
    for scheduler in schedulers:
        scheduler.wait_for_output("no worker is online")
    start_worker()
    assert [scheduler.wait() for scheduler in schedulers] == [0, 0]
    assert len(log_path.read_text().splitlines()) == (3 + 6) * 3  # no fit served both
    ml.collect(campaign=reference, workers=1)
    pd.testing.assert_frame_equal(read_run_results(original), read_run_results(reference))
    assert not server.client.keys("metaloom:campaign:*")


def test_worker_with_temporarily_unwritable_cache_is_tried_again(
    campaign, start_worker, server, tmp_path
):
    cache_directory = tmp_path / "cache"
    start_worker("--cache", cache_directory).wait_for_output("is ready")
    shutil.rmtree(cache_directory)
    cache_directory.touch()  # unlike a mode, this also stops root
    campaign.start_scheduler(server.url, sleep_seconds=0)
    campaign.scheduler.wait_for_output("cannot write the dataset")
    cache_directory.unlink()
    cache_directory.mkdir(exist_ok=True)
    campaign.assert_matches_reference()


def test_tagged_algorithm_runs_only_on_tagged_worker_across_a_drain(
    start, start_worker, server, data, tmp_path
):
    hold_path, directory = tmp_path / "hold", tmp_path / "tagged"
    hold_path.touch()
    portfolio = write_portfolio(tmp_path / "portfolio.toml", log_path=str(tmp_path / "fits.log"))
    portfolio.write_text(portfolio.read_text() + 'requires = ["gpu"]\n')
    start_worker("--name", "plain")
    arguments = "--campaign", directory, "--portfolio", portfolio, "--folds", 2
    scheduler = start("collect", data, *arguments, "--broker", server.url)
    scheduler.wait_for_output("--tag gpu")
    drained = start_worker("--name", "first", "--tag", "gpu", FAULT_PAUSE_FILE=str(hold_path))
    wait_until((tmp_path / "fits.log").exists)
    ml.drain("first", server.url)
    hold_path.unlink()
    assert drained.wait() == 0
    start_worker("--name", "second", "--tag", "gpu")
    assert scheduler.wait() == 0
    runs = ml.table("runs", directory).query("algorithm == 'other'")
    assert set(runs["worker"].str.partition("@")[0]) == {"first", "second"}
    assert len((tmp_path / "fits.log").read_text().splitlines()) == len(runs) == 12
