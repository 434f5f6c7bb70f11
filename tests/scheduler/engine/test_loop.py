"""The loop with its dispatcher and recorder, against a scripted executor."""

import signal
from collections import Counter
from functools import partial
from unittest.mock import Mock

import metaloom.api as ml
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from metaloom.common.config.settings import ResourceLimits
from metaloom.common.messaging.jobs import EvaluateJob
from metaloom.common.messaging.results import DescribeResult, JobFinished, RunResult
from metaloom.common.messaging.status import JobOutcome, RunStatus
from metaloom.scheduler.engine.loop import SchedulerLoop
from metaloom.scheduler.storage.loading import load_pool
from metaloom.scheduler.storage.schema import Attribute
from msgspec.structs import replace

from fake_executor import FakeExecutor, complete_job, create_run
from synthetic_campaigns import add_family

RUN_COUNT = 6 * 2 * 5


@pytest.fixture
def run_loop(writer, create_planner):
    """Returns a function that runs the loop to its end, and returns the planner."""

    def run_loop(executor, listener=None, **options):
        planner = create_planner(**options)
        SchedulerLoop(writer, executor, planner, ResourceLimits(), listener or Mock()).run()
        return planner

    return run_loop


def create_executor(get_run, **options):
    return FakeExecutor(partial(complete_job, get_run=get_run), **options)


def create_failing_executor(outcomes):
    """Return an executor in which the first run of algorithm b on fold 1 has each of `outcomes`."""
    remaining_outcomes, problem_keys = list(outcomes), []

    def get_run(job, algorithm, fold):
        problem_keys.append((job.dataset_hash, job.target_index))
        is_first_problem = problem_keys[-1] == problem_keys[0]
        if is_first_problem and (algorithm, fold) == ("b", 1) and remaining_outcomes:
            return JobFinished(JobOutcome(remaining_outcomes.pop(0)), "scripted", cpu_seconds=0.5)
        return create_run(job, algorithm, fold)

    return create_executor(get_run)


def read_statuses(campaign, algorithm):
    runs = ml.table("runs", campaign)
    return runs.loc[runs["algorithm"] == algorithm, "status"].tolist()


def count_submitted_runs(executor):
    jobs = [job for job in executor.submitted_jobs if isinstance(job, EvaluateJob)]
    return Counter(key for job in jobs for key in job.step_keys)


def test_loop_without_failures_submits_each_run_once(run_loop, campaign):
    run_loop(executor := FakeExecutor(slot_count=2))
    status = ml.status(campaign)
    assert (status.described, status.labeled, status.pending, status.running) == (6, 6, 0, False)
    assert list(count_submitted_runs(executor).values()) == [1] * RUN_COUNT
    assert (executor.max_running_count, executor.is_cancelled) == (5, True)


def test_loop_gives_planner_the_scores_that_it_stores(run_loop, writer):
    def get_run(job, algorithm, fold):
        if (algorithm, job.target_index) == ("b", 1):
            return JobFinished(JobOutcome.TIMEOUT, cpu_seconds=3)
        return create_run(job, algorithm, fold, accuracy=0.5 + fold / 30)

    live_pool = run_loop(create_executor(get_run)).pool
    stored_pool = load_pool(writer, live_pool.config)
    assert np.isneginf(live_pool.scores).sum() == 3
    np.testing.assert_array_equal(live_pool.scores, stored_pool.scores)
    np.testing.assert_array_equal(live_pool.cpu_seconds, stored_pool.cpu_seconds)


def test_loop_reads_no_result_back_from_database(run_loop, writer):
    statements = []
    writer._connection.set_trace_callback(statements.append)
    run_loop(FakeExecutor(), max_labels=1, drop_losers=True)
    first_insert = next(i for i, sql in enumerate(statements) if sql.startswith("INSERT INTO runs"))
    queries = [sql for sql in statements[first_insert:] if sql.startswith("SELECT")]
    assert [sql for sql in queries if "FROM runs" in sql or "FROM scores" in sql] == []


def test_loop_commits_before_it_submits_or_acknowledges(run_loop, writer):
    class CheckingExecutor(FakeExecutor):
        def submit(self, job):
            assert not writer._connection.in_transaction
            super().submit(job)

        def acknowledge(self):
            assert not writer._connection.in_transaction

    run_loop(CheckingExecutor())
    assert writer.get_counts().run_count == RUN_COUNT


def test_loop_stores_duplicate_results_once(run_loop, campaign):
    run_loop(FakeExecutor(lambda job: [*complete_job(job), *complete_job(job)]))
    status = ml.status(campaign)
    assert (status.runs, status.cpu_seconds) == (RUN_COUNT, RUN_COUNT)


@pytest.mark.parametrize("outcomes", [["crash"] * 2, ["lost"] * 19, ["declined"] * 30])
def test_loop_below_attempt_limit_retries_and_counts_wasted_cpu(run_loop, campaign, outcomes):
    run_loop(create_failing_executor(outcomes), max_labels=1)
    assert read_statuses(campaign, "b") == ["ok"] * 5
    assert ml.status(campaign).cpu_seconds == 10 + 0.5 * len(outcomes)


@pytest.mark.parametrize("outcomes", [["timeout"], ["memout"], ["crash"] * 3])
def test_loop_after_fatal_failure_skips_remaining_folds(run_loop, campaign, outcomes):
    run_loop(create_failing_executor(outcomes))
    runs = ml.table("runs", campaign)
    failed = runs[runs["status"] == outcomes[0]]
    same_label = runs.merge(failed[["dataset", "target", "algorithm"]])
    assert same_label["status"].tolist() == ["ok", outcomes[0], "skipped", "skipped", "skipped"]
    assert failed["message"].tolist() == ["scripted"]


def test_loop_after_error_runs_remaining_folds(run_loop, campaign):
    run_loop(create_failing_executor(["error"]), max_labels=1)
    assert read_statuses(campaign, "b") == ["ok", "error", "ok", "ok", "ok"]


def test_loop_with_job_lost_twenty_times_raises_and_stores_no_failure(run_loop, campaign):
    with pytest.raises(ml.MetaloomError, match=r"lost 20 times \(last cause: scripted\)"):
        run_loop(create_failing_executor(["lost"] * 20), max_labels=1)
    assert ml.status(campaign).failed_runs == 0


def test_loop_with_failed_description_stores_reason_and_continues(run_loop, campaign):
    def run_script(job):
        if not isinstance(job, EvaluateJob) and job.target_indices == [0, 1]:
            return [JobFinished(JobOutcome.MEMOUT, "too large")]
        return complete_job(job)

    run_loop(FakeExecutor(run_script))
    undefined = ml.table("undefined_meta_features", campaign)
    assert undefined[["target", "reason"]].to_numpy().tolist() == [["t0", "memout: too large"]] * 3
    assert ml.status(campaign).described == 6


def test_loop_at_cpu_budget_stops_and_resumes_without_repeats(run_loop, campaign):
    run_loop(FakeExecutor(), cpu_seconds=12)
    stored_count = ml.status(campaign).runs
    assert 12 <= stored_count < RUN_COUNT
    run_loop(executor := FakeExecutor())
    assert count_submitted_runs(executor).total() == RUN_COUNT - stored_count
    assert ml.status(campaign).labeled == 6


def test_loop_with_recovered_jobs_does_not_submit_them_again(run_loop, campaign):
    run_loop(first := FakeExecutor(slot_count=3), cpu_seconds=5)
    recovered_keys = {key for job in first.running_jobs for key in job.step_keys}
    run_loop(second := FakeExecutor(recovered_jobs=first.running_jobs))
    assert recovered_keys
    assert not recovered_keys & count_submitted_runs(second).keys()
    assert ml.status(campaign).runs == RUN_COUNT


def test_loop_loads_unfinished_labels_only_when_needed(run_loop, writer, monkeypatch):
    for problem in range(6):
        writer.add_choice(problem, 5, "random")
    monkeypatch.setattr(writer, "get_fold_results", Mock(wraps=writer.get_fold_results))
    run_loop(FakeExecutor(), cpu_seconds=1)
    assert writer.get_fold_results.call_count == 1


def test_loop_ignores_recovered_job_for_unknown_dataset(run_loop, campaign):
    run_loop(first := FakeExecutor(slot_count=3), cpu_seconds=5)
    run_loop(FakeExecutor(recovered_jobs=[replace(first.running_jobs[0], dataset_hash="0" * 64)]))
    assert ml.status(campaign).runs == RUN_COUNT


def test_loop_on_interrupt_commits_received_results(run_loop, campaign):
    def get_run(job, algorithm, fold):
        if (algorithm, fold) == ("a", 4) and not signals:
            signals.append(signal.raise_signal(signal.SIGINT))
        return create_run(job, algorithm, fold)

    signals = []
    with pytest.raises(KeyboardInterrupt):
        run_loop(create_executor(get_run))
    status = ml.status(campaign)
    assert (5 <= status.runs < RUN_COUNT, status.running) == (True, False)


def test_loop_with_racing_drops_dominated_algorithm(run_loop, campaign):
    def get_run(job, algorithm, fold):
        return create_run(job, algorithm, fold, accuracy=0.9 if algorithm == "a" else 0.6)

    run_loop(create_executor(get_run), max_labels=1, drop_losers=True)
    assert read_statuses(campaign, "b") == ["ok"] * 3 + ["dropped"] * 2
    scores = ml.table("scores", campaign)["balanced_accuracy"]
    assert scores.tolist() == pytest.approx([0.9, 0.9 - 0.8 * 0.3])


def test_loop_with_racing_restores_algorithm_if_leader_fails(run_loop, campaign):
    def get_run(job, algorithm, fold):
        if (algorithm, fold) == ("a", 4):
            return RunResult(job.dataset_hash, job.target_index, algorithm, fold, RunStatus.ERROR)
        return create_run(job, algorithm, fold, accuracy=0.9 if algorithm == "a" else 0.6)

    run_loop(create_executor(get_run), max_labels=1, drop_losers=True)
    assert read_statuses(campaign, "b") == ["ok"] * 5


def test_loop_announces_excluded_worker_once(run_loop, writer):
    executor, listener = FakeExecutor(), Mock()
    executor.worker_errors = {"w1": "package xgboost is not installed"}
    run_loop(executor, listener)
    listener.show_notice.assert_called_once_with(
        "worker w1 excluded: package xgboost is not installed"
    )
    assert writer.get_attribute(Attribute.WORKER_ERRORS, dict) == executor.worker_errors


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([None, None, *JobOutcome]), max_size=19), st.booleans())
def test_loop_under_any_outcomes_completes_every_label(run_loop, writer, outcomes, drop_losers):
    def get_run(job, algorithm, fold):
        if outcome := next(remaining_outcomes, None):
            return JobFinished(outcome)
        return create_run(job, algorithm, fold, accuracy=0.9 if algorithm == "a" else 0.6)

    writer._connection.executescript("DELETE FROM runs; DELETE FROM scores; DELETE FROM choices")
    remaining_outcomes = iter(outcomes)
    run_loop(create_executor(get_run), max_labels=2, drop_losers=drop_losers)
    assert writer.get_counts()[3:5] == (2, 0)
    for problem in writer.get_fully_labeled_problems():
        assert [len(folds) for folds in writer.get_fold_results(problem).values()] == [5, 5]


def create_wide_executor(writer, describe_seconds, **options):
    """Add a dataset with 400 datasetoids. In the executor, each takes `describe_seconds`."""
    add_family(writer, "wide", datasetoid_count=400)

    def run_job(job):
        for result in complete_job(job):
            is_description = isinstance(result, DescribeResult)
            yield replace(result, cpu_seconds=describe_seconds) if is_description else result

    return FakeExecutor(run_job, **options)


@pytest.mark.parametrize("slot_count", [1, 50])
@pytest.mark.parametrize("strategy", ["default", "random", "cheapest", "uncertainty"])
def test_loop_with_expensive_pool_spends_most_of_budget_on_described_labels(
    run_loop, writer, strategy, slot_count
):
    executor = create_wide_executor(writer, describe_seconds=1.0, slot_count=slot_count)
    pool = run_loop(executor, strategy=strategy, cpu_seconds=200).pool
    assert writer.get_describe_cpu_seconds() <= 50
    assert len(pool.get_labeled_problems()) == writer.get_counts().labeled_count >= 8
    assert pool.catalogue.is_described[~pool.catalogue.is_datasetoid].all()


def test_loop_after_labeling_every_described_problem_describes_more(run_loop, writer):
    run_loop(
        create_wide_executor(writer, describe_seconds=50.0), strategy="cheapest", cpu_seconds=2000
    )
    assert writer.get_total_cpu_seconds() >= 2000
    assert writer.get_counts().labeled_count >= 25  # the first share describes six


def test_loop_resumed_without_budget_describes_the_rest(run_loop, writer):
    run_loop(create_wide_executor(writer, describe_seconds=1.0), cpu_seconds=20)
    assert writer.get_counts().described_count < 10
    run_loop(FakeExecutor(), max_labels=0)
    assert writer.get_counts().described_count == 407


def test_loop_with_budget_below_one_label_describes_one_problem_and_says_so(run_loop, writer):
    run_loop(FakeExecutor(), listener := Mock(), cpu_seconds=0.01, max_labels=1)
    assert writer.get_counts().described_count <= 2  # the smallest, and the chosen one
    assert "before the first label" in listener.show_notice.call_args.args[0]
