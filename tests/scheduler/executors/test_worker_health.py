"""Attribution of a failure to the worker or to the algorithm."""

import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.config.settings import EvaluationProtocol, ResourceLimits
from metaloom.common.messaging.jobs import EvaluateJob
from metaloom.common.messaging.results import JobFinished, ResultMessage, RunResult, WorkerInfo
from metaloom.common.messaging.status import JobOutcome, RunStatus
from metaloom.scheduler.executors.worker_health import MAX_CONSECUTIVE_FAILURES, WorkerHealthTracker


def make_job(memory_bytes=None):
    return EvaluateJob(
        target_index=0,
        target_name="class",
        algorithms=load_portfolio("pruning").algorithms,
        runs=[("pruned", 0), ("unpruned", 0)],
        dataset_hash="0" * 64,
        dataset_name="plants",
        protocol=EvaluationProtocol(),
        limits=ResourceLimits(memory_bytes=memory_bytes),
    )


def test_filter_message_timeout_after_withheld_run_is_forwarded_as_declined():
    first_worker, second_worker = workers = [WorkerInfo(name, 1, {}, 1) for name in ("w1", "w2")]
    job, tracker = make_job(), WorkerHealthTracker()

    def filter_result(worker, result):
        return tracker.filter_message(ResultMessage(job.id, worker, result), job, workers)

    failed_run = RunResult(job.dataset_hash, 0, "pruned", 0, RunStatus.ERROR)
    assert filter_result(first_worker, failed_run) is None
    message = filter_result(first_worker, JobFinished(JobOutcome.TIMEOUT))
    assert message.result.outcome == JobOutcome.DECLINED
    assert tracker.select_workers(tracker.get_requirements(job), workers) == [second_worker]
    message = filter_result(second_worker, JobFinished(JobOutcome.TIMEOUT))
    assert message.result.outcome == JobOutcome.TIMEOUT


@pytest.mark.parametrize(
    ("job_limit", "field_name"), [(None, "memory_limit_bytes"), (2**33, "memory_bytes")]
)
def test_filter_message_memout_is_stored_only_after_largest_worker(job_limit, field_name):
    *small_workers, large_worker = workers = [
        WorkerInfo(f"w{index}", 1, {}, 1, **{field_name: size})
        for index, size in enumerate([2**30, 2**30 + 4096, 2**31, 2**32])
    ]
    job, tracker = make_job(job_limit), WorkerHealthTracker()

    def finish_job(worker, outcome):
        if outcome == JobOutcome.DONE:
            run = RunResult(job.dataset_hash, 0, "pruned", 0, RunStatus.OK)
            tracker.filter_message(ResultMessage(job.id, worker, run), job, workers)
        message = ResultMessage(job.id, worker, JobFinished(outcome))
        return tracker.filter_message(message, job, workers).result.outcome

    for worker in workers:  # a worker that has had a success can confirm a failure
        finish_job(worker, JobOutcome.DONE)
    for outcome in [*[JobOutcome.DONE] * MAX_CONSECUTIVE_FAILURES, JobOutcome.MEMOUT]:
        for worker in small_workers:
            assert finish_job(worker, JobOutcome.MEMOUT) == JobOutcome.DECLINED
            assert tracker.select_workers(tracker.get_requirements(job), workers) == [large_worker]
        assert finish_job(large_worker, outcome) == outcome
    assert not tracker.exclusions


def test_filter_message_memout_then_crash_on_largest_worker_ends():
    sizes = {"small-1": 2**30, "small-2": 2**30, "large": 2**33}
    workers = [WorkerInfo(name, 1, {}, 1, memory_limit_bytes=size) for name, size in sizes.items()]
    job, tracker, attempts = make_job(), WorkerHealthTracker(), []
    for _ in workers:
        worker = tracker.select_workers(tracker.get_requirements(job), workers)[0]
        result = JobFinished(JobOutcome.CRASH if worker.name == "large" else JobOutcome.MEMOUT)
        message = tracker.filter_message(ResultMessage(job.id, worker, result), job, workers)
        attempts.append((worker.name, message.result.outcome))
    assert attempts == [
        ("small-1", JobOutcome.DECLINED),
        ("large", JobOutcome.DECLINED),
        ("small-2", JobOutcome.MEMOUT),
    ]
