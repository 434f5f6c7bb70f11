"""The contract of the `Executor` protocol, tested on both implementations."""

import signal

import metaloom.api as ml
import pandas as pd
import psutil
import pytest

from faulty_estimators import read_fit_log
from processes import have_all_exited, wait_until
from synthetic_data import (
    TREE,
    make_faulty_algorithm,
    make_plants,
    read_run_results,
    write_portfolio,
)


class PausedCampaign:
    """A running campaign of 60 runs, half of them logged. It cannot finish before `resume_fits`."""

    def __init__(self, start, data, campaign, executor):
        self._start = start
        self._log_path = campaign.with_name("fits.log")
        self._pause_path = self._log_path.with_suffix(".pause")
        self._pause_path.touch()
        portfolio = write_portfolio(campaign.with_name("p.toml"), log_path=str(self._log_path))
        ((option, value),) = executor.items()
        self._arguments = [data, "--campaign", campaign, "--portfolio", portfolio, "--folds", 5]
        self._arguments += [f"--{option}", value]
        self.scheduler = self.start_scheduler()
        wait_until(lambda: len(self.read_fits()) > 10)
        wait_until(lambda: ml.status(campaign).runs >= 15)

    def start_scheduler(self):
        return self._start("collect", *self._arguments)

    def resume_fits(self):
        self._pause_path.unlink()

    def read_fits(self):
        return read_fit_log(self._log_path)


@pytest.fixture
def paused_campaign(start, data, campaign, executor):
    return PausedCampaign(start, data, campaign, executor)


def test_executors_same_campaign_give_identical_results(data, tmp_path, cluster):
    broker_urls = {tmp_path / "local": "", tmp_path / "celery": cluster.url}
    for campaign, url in broker_urls.items():
        ml.collect(data, campaign=campaign, broker=url, folds=2, strategy="random", max_labels=3)
    for table_name in ("choices", "meta_features"):
        pd.testing.assert_frame_equal(*(ml.table(table_name, campaign) for campaign in broker_urls))
    pd.testing.assert_frame_equal(*map(read_run_results, broker_urls), check_exact=True)
    assert len(read_run_results(tmp_path / "local")) == 3 * 10 * 2
    assert not cluster.client.keys("metaloom:campaign:*")


def test_executor_failing_algorithms_stores_statuses_and_continues(campaign, executor):
    faults = ["raise", "segfault", "hang", "allocate", "memory-error"]
    portfolio = ml.Portfolio(
        {fault: make_faulty_algorithm(fault=fault) for fault in faults} | {"tree": TREE}
    )
    status = ml.collect(
        make_plants(),
        campaign=campaign,
        portfolio=portfolio,
        folds=3,
        datasetoids=False,
        time_limit="3s",
        memory_limit="200M",
        **executor,
    )
    runs = ml.table("runs", campaign)
    # Folds after a fatal failure are skipped, unless an idle slot has started them already.
    executed_runs = runs[runs["status"] != "skipped"]
    assert executed_runs.groupby("algorithm")["status"].agg(set).to_dict() == {
        "raise": {"error"},
        "segfault": {"crash"},
        "hang": {"timeout"},
        "allocate": {"memout"},
        "memory-error": {"memout"},
        "tree": {"ok"},
    }
    assert len(executed_runs) < len(runs) == 18
    assert executed_runs["algorithm"].value_counts()[["raise", "tree"]].tolist() == [3, 3]
    for table in (runs, ml.table("scores", campaign)):
        assert (table["accuracy"].notna() == (table["algorithm"] == "tree")).all()
    assert ml.table("problems", campaign)["winner"].item() == "tree"
    assert (status.labeled, status.failed_runs) == (1, len(executed_runs) - 3)
    messages = {failure.algorithm: failure.message for failure in status.failures}
    assert messages["raise"] == "ValueError: injected fault"
    assert "signal 11" in messages["segfault"]


def test_time_limit_job_with_many_runs_applies_per_run(data, campaign, executor):
    # `data` has enough problems that the first is sent as one job, and is not split by fold.
    portfolio = ml.Portfolio({"slow": make_faulty_algorithm(sleep_seconds=0.3)})
    options = {"portfolio": portfolio, "strategy": "random", "time_limit": 2, **executor}
    status = ml.collect(data, campaign=campaign, folds=8, **options)
    assert (status.runs, status.failed_runs) == (48, 0)


def test_scheduler_killed_neither_loses_nor_repeats_finished_runs(
    paused_campaign, campaign, executor
):
    descendants = paused_campaign.scheduler.get_descendants()
    paused_campaign.scheduler.process.kill()
    paused_campaign.scheduler.wait()
    wait_until(lambda: have_all_exited(descendants), timeout_seconds=10)
    runs_before = ml.table("runs", campaign)
    assert len(runs_before) < 60
    stored_fit_count = (runs_before["algorithm"] == "other").sum()
    unfinished_fit_count = len(paused_campaign.read_fits()) - stored_fit_count
    paused_campaign.resume_fits()
    assert paused_campaign.start_scheduler().wait() == 0
    runs_after = ml.table("runs", campaign)
    assert (runs_after["status"] == "ok").sum() == len(runs_after) == 60
    runs_before = runs_before.filter(regex="^(?!.*tuned)")  # those wait for a label's last fold
    assert len(runs_before.merge(runs_after)) == len(runs_before)  # equal even in their timings
    # Local runs in progress were killed with the scheduler. Remote runs continued.
    repeated_fit_count = unfinished_fit_count if "workers" in executor else 0
    assert len(paused_campaign.read_fits()) == 30 + repeated_fit_count


def test_scheduler_on_sigint_exits_cleanly_and_resumes(
    paused_campaign, campaign, executor, request
):
    scheduler = paused_campaign.scheduler
    descendants = scheduler.get_descendants()
    scheduler.signal_group(signal.SIGINT)
    assert scheduler.wait() == 130
    assert "Traceback" not in scheduler.output
    assert "the same command resumes" in scheduler.output
    wait_until(lambda: have_all_exited(descendants), timeout_seconds=10)
    if "broker" in executor:
        assert not request.getfixturevalue("cluster").client.keys("metaloom:campaign:*")
    status = ml.status(campaign)
    assert (status.running, status.failed_runs, status.runs < 60) == (False, 0, True)
    paused_campaign.resume_fits()
    assert ml.collect(campaign=campaign, **executor).runs == 60


def test_child_process_killed_once_is_not_stored_as_crash(paused_campaign, campaign):
    psutil.Process(paused_campaign.read_fits()[-1].pid).kill()
    paused_campaign.resume_fits()
    assert paused_campaign.scheduler.wait() == 0
    assert (ml.table("runs", campaign)["status"] == "ok").sum() == 60


def test_campaign_while_running_allows_readers_and_rejects_second_scheduler(
    paused_campaign, campaign, tmp_path
):
    with pytest.raises(ml.MetaloomError, match="another scheduler"):
        ml.collect(campaign=campaign)
    status = ml.status(campaign)
    assert status.running
    assert sum(worker.slots for worker in status.workers) == 2
    ml.export(tmp_path / "out", campaign=campaign)
    assert len(pd.read_csv(tmp_path / "out" / "runs.csv")) >= 15
    paused_campaign.resume_fits()
    assert paused_campaign.scheduler.wait() == 0


def test_collect_with_retry_failed_repeats_only_failed_runs(campaign, executor):
    portfolio = ml.Portfolio({"slow": make_faulty_algorithm(sleep_seconds=2.5), "tree": TREE})
    options = {"campaign": campaign, "folds": 2, "datasetoids": False, **executor}
    first_status = ml.collect(make_plants(), portfolio=portfolio, time_limit=2, **options)
    assert first_status.failed_runs == ml.collect(**options).failed_runs > 0
    tree_runs = ml.table("runs", campaign).query("algorithm == 'tree'")
    retry_status = ml.collect(retry_failed=True, **options)
    assert (retry_status.runs, retry_status.failed_runs, retry_status.labeled) == (4, 0, 1)
    assert ml.table("scores", campaign)["accuracy"].notna().all()
    assert len(tree_runs.merge(ml.table("runs", campaign), on=["algorithm", "cpu_seconds"])) == 2


def test_executor_single_slow_problem_uses_every_slot(campaign, executor, tmp_path):
    log_path = tmp_path / "log"
    algorithm = make_faulty_algorithm(sleep_seconds=0.5, log_path=str(log_path))
    portfolio = ml.Portfolio({"slow": algorithm})
    ml.collect(make_plants(), campaign=campaign, portfolio=portfolio, datasetoids=False, **executor)
    assert len({fit.pid for fit in read_fit_log(log_path)}) == 2
