"""Control of a scheduler that runs in another process, and its response to locks and signals."""

import signal
import sqlite3
from contextlib import closing

import metaloom.api as ml
import pytest

from processes import run_metaloom, wait_until
from synthetic_campaigns import create_synthetic_campaign
from synthetic_data import write_portfolio


@pytest.fixture
def hold_path(tmp_path):
    """Every fit of the scheduler's second algorithm waits while this file exists."""
    (tmp_path / "hold").touch()
    return tmp_path / "hold"


@pytest.fixture
def scheduler(start, data, campaign, tmp_path, hold_path):
    """A running local scheduler, with a budget of three of its six labels."""
    process = start(
        *("collect", data, "--campaign", campaign, "--workers", 1, "--folds", 2),
        *("--portfolio", write_portfolio(tmp_path / "portfolio.toml"), "--max-labels", 3),
        FAULT_PAUSE_FILE=str(hold_path),
    )
    process.wait_for_output("labels 0/3")
    wait_until(lambda: ml.status(campaign).pending)
    return process


def test_paused_scheduler_finishes_sent_jobs_and_follows_new_budget(scheduler, campaign, hold_path):
    assert "paused" in run_metaloom("pause", "--campaign", campaign).stdout
    labels_at_pause = len(ml.table("choices", campaign))
    assert ml.set_budget(max_labels=5, cpu_budget="1h", campaign=campaign).max_labels == 5
    hold_path.unlink()
    wait_until(lambda: ml.status(campaign).labeled)
    status = ml.set_budget(cpu_budget="2h", campaign=campaign)  # returns after another iteration
    assert (status.paused, status.max_labels, status.cpu_budget) == (True, 5, 7200)
    assert len(ml.table("choices", campaign)) == labels_at_pause
    assert not ml.resume(campaign).paused
    assert scheduler.wait() == 0
    assert ml.status(campaign).labeled == 5


def test_set_budget_below_spent_cpu_stops_scheduler(scheduler, campaign):
    wait_until(lambda: ml.status(campaign).cpu_seconds > 1e-6)
    ml.set_budget(cpu_budget=1e-6, campaign=campaign)
    assert scheduler.wait() == 0
    assert ml.collect(campaign=campaign, max_labels=0, cpu_budget="1h", workers=1).labeled


def test_pause_without_scheduler_raises(campaign):
    with pytest.raises(ml.InputError, match="no scheduler is running"):
        ml.pause(create_synthetic_campaign(campaign, 1))


@pytest.mark.parametrize("stop_signal", [None, signal.SIGTERM])
def test_scheduler_blocked_by_cursor_says_so_and_continues_or_stops(
    scheduler, campaign, hold_path, stop_signal
):
    with closing(sqlite3.connect(campaign / "campaign.db", timeout=60)) as connection:
        cursor = connection.execute("SELECT * FROM problems")
        cursor.fetchone()
        scheduler.wait_for_output("campaign.db is locked by process")
        if stop_signal:
            scheduler.process.send_signal(stop_signal)
            assert scheduler.wait() == 130
        cursor.close()
    hold_path.unlink()
    assert scheduler.wait() == (130 if stop_signal else 0)
    assert "Traceback" not in scheduler.output


def test_scheduler_on_sighup_saves_and_exits(scheduler, campaign):
    scheduler.process.send_signal(signal.SIGHUP)
    assert scheduler.wait() == 130
    assert not ml.status(campaign).running
