"""Local processes that are kept between calls."""

import metaloom.api as ml
import psutil
import pytest
from metaloom.scheduler.executors import process_pool

from processes import have_all_exited, wait_until
from synthetic_data import FAST_PORTFOLIO, make_faulty_algorithm, make_plants


@pytest.fixture
def collect(tmp_path):
    """Returns a function that runs a campaign, and returns the child processes that remain."""
    process_pool.close_idle_processes()
    earlier_children = set(psutil.Process().children())

    def run_campaign(name, portfolio=FAST_PORTFOLIO):
        ml.collect(make_plants(), campaign=tmp_path / name, portfolio=portfolio, folds=2, workers=1)
        children = set(psutil.Process().children()) - earlier_children
        return {child for child in children if "resource_tracker" not in str(child.cmdline())}

    return run_campaign


def test_second_call_reuses_the_process_until_the_environment_changes(collect, monkeypatch):
    [process] = collect("first")
    assert collect("second") == {process}
    monkeypatch.setenv("FAULT_TYPE", "none")
    assert process not in collect("third")


def test_process_that_imported_users_code_is_not_kept(collect):
    assert collect("first", {"own": make_faulty_algorithm()}) == set()


def test_idle_process_after_timeout_exits(collect, monkeypatch):
    processes = collect("first")
    monkeypatch.setattr(process_pool, "IDLE_TIMEOUT_SECONDS", 0)
    collect("second")
    assert processes
    wait_until(lambda: have_all_exited(processes))
