"""Suspension of an algorithm that fails on its first problems, against a scripted executor."""

from functools import partial
from unittest.mock import Mock

import metaloom.api as ml
import numpy as np
import pytest
from metaloom.common.config.settings import ResourceLimits
from metaloom.common.messaging.results import RunResult
from metaloom.common.messaging.status import RunStatus
from metaloom.scheduler.engine.loop import SchedulerLoop
from metaloom.scheduler.engine.suspension import MIN_FAILED_PROBLEMS, SuspensionPolicy

from fake_executor import FakeExecutor, complete_job, create_run
from synthetic_campaigns import add_family

PROBLEM_COUNT = 66


@pytest.fixture
def run_loop(writer, create_planner):
    """Returns a function that runs the campaign, with 60 more problems, as some algorithms fail."""
    for index in range(20):
        add_family(writer, f"extra-{index}", datasetoid_count=2)

    def run_loop(failing_algorithms, **budget):
        def get_run(job, algorithm, fold):
            if algorithm not in failing_algorithms:
                return create_run(job, algorithm, fold)
            key = job.dataset_hash, job.target_index, algorithm, fold
            return RunResult(*key, RunStatus.ERROR, message="KeyError: 'x'", traceback="frames")

        executor = FakeExecutor(partial(complete_job, get_run=get_run))
        planner, listener = create_planner(**budget), Mock()
        SchedulerLoop(writer, executor, planner, ResourceLimits(), listener).run()
        return planner, listener, executor

    return run_loop


@pytest.mark.parametrize("drop_losers", [False, True])
def test_failing_algorithm_is_suspended_and_named(run_loop, campaign, drop_losers):
    planner, listener, executor = run_loop("b", drop_losers=drop_losers)
    status = ml.status(campaign)
    assert (status.labeled, status.pending) == (PROBLEM_COUNT, 0)
    assert status.failed_runs <= 5 * (MIN_FAILED_PROBLEMS + 3)
    reason = "it failed on its first 8 problems; last error: KeyError: 'x'"
    assert (
        status.suspended_algorithms == executor.heartbeats[-1].suspended_algorithms == {"b": reason}
    )
    [(notice,)] = [call.args for call in listener.show_notice.call_args_list]
    assert notice.startswith(f"algorithm b suspended: {reason}")
    assert np.isnan(planner.pool.scores[:, 1]).sum() >= PROBLEM_COUNT - MIN_FAILED_PROBLEMS - 3


def test_failures_with_one_cause_store_one_traceback(run_loop, campaign):
    run_loop("b", max_labels=2)
    assert ml.table("failure_causes", campaign)["traceback"].tolist() == ["frames"]
    [failure] = ml.status(campaign).failures
    assert (failure.runs, failure.traceback) == (10, "frames")


def test_suspension_survives_resume(run_loop, campaign):
    run_loop("b", max_labels=20)
    failed_count = ml.status(campaign).failed_runs
    run_loop("b")
    assert ml.status(campaign).failed_runs == failed_count


def test_loop_with_every_algorithm_suspended_stops_with_error(run_loop, campaign):
    with pytest.raises(ml.MetaloomError, match="every algorithm is suspended"):
        run_loop("ab")
    assert ml.status(campaign).labeled < 15


def test_algorithm_with_one_success_is_never_suspended(writer):
    policy = SuspensionPolicy(writer, range(100), enabled=True)
    policy.record_success(0)
    for problem in range(100):
        policy.record_failure(0, problem, "error")
    assert not policy.reasons


def test_failures_in_too_few_families_do_not_suspend(writer):
    policy = SuspensionPolicy(writer, [0] * 20 + [1] * 20 + [2], enabled=True)
    for problem in range(40):
        policy.record_failure(0, problem, "too few rows")
    assert not policy.reasons
    policy.record_failure(0, 40, "too few rows")
    assert list(policy.reasons) == [0]
