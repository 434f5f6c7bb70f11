"""The cluster executor on a real Redis. The tests act as the workers, through the protocol."""

import json
import re
import time
from contextlib import closing

import msgspec
import numpy as np
import pandas as pd
import pytest
from metaloom.common.config.portfolio import load_portfolio
from metaloom.common.config.settings import EvaluationProtocol, ResourceLimits
from metaloom.common.messaging.broker import Broker
from metaloom.common.messaging.heartbeat import Heartbeat, RunningJob
from metaloom.common.messaging.jobs import EvaluateJob
from metaloom.common.messaging.redis_keys import (
    CHUNK_COUNT_FIELD,
    RESULT_FIELD,
    RedisKeys,
    get_shared_queue_name,
    get_worker_queue_name,
)
from metaloom.common.messaging.results import (
    JobFinished,
    PredictionChunk,
    ResultMessage,
    RunResult,
    WorkerInfo,
)
from metaloom.common.messaging.status import JobOutcome, RunStatus
from metaloom.scheduler.campaign.registration import save_dataset
from metaloom.scheduler.executors import cluster, task_queues, worker_health
from metaloom.scheduler.executors.cluster import ClusterExecutor
from metaloom.scheduler.storage.paths import get_dataset_path

from network_link import NetworkLink
from processes import RedisServer, wait_until
from synthetic_data import load_dataset, make_plants

KEYS = RedisKeys("metaloom")
CAMPAIGN_KEYS = KEYS.get_campaign_keys("a")
ALGORITHMS = load_portfolio("pruning").algorithms


class ScriptedWorker:
    """A worker whose every action is a call of the test."""

    def __init__(self, client, name, slot_count=1, **fields):
        self.client = client
        self.info = WorkerInfo(name, slot_count, {}, time.monotonic(), **fields)
        self.queue_key = KEYS.get_queue_key(get_worker_queue_name(name))
        self.publish_heartbeat()

    def publish_heartbeat(self, job_ids=(), **fields):
        heartbeat = Heartbeat(self.info, get_shared_queue_name(), list(job_ids), **fields)
        self.client.set(KEYS.get_heartbeat_key(self.info.name), msgspec.json.encode(heartbeat))
        self.client.sadd(KEYS.workers, self.info.name)

    def pop_job_id(self):
        shared_key = KEYS.get_queue_key(get_shared_queue_name())
        message = self.client.rpop(self.queue_key) or self.client.rpop(shared_key)
        return message and json.loads(message)["headers"]["id"]

    def publish_result(self, job, result):
        payload = msgspec.json.encode(ResultMessage(job.id, self.info, result))
        self.client.xadd(CAMPAIGN_KEYS.results, {RESULT_FIELD: payload})


class Scheduler:
    """Submits jobs to an executor, and keeps the messages and reasons that it reports."""

    def __init__(self, url, directory, campaign_id, frame):
        self.dataset = load_dataset(frame).dataset
        save_dataset(directory, self.dataset)
        self.executor = ClusterExecutor(Broker.from_url(url), directory, campaign_id)
        self.messages, self.reasons = [], []

    def submit_job(self, algorithm_name="pruned", **fields):
        job = EvaluateJob(
            target_index=0,
            target_name="class",
            algorithms={algorithm_name: ALGORITHMS[algorithm_name]},
            runs=[(algorithm_name, 0)],
            dataset_hash=self.dataset.hash,
            dataset_name="plants",
            protocol=EvaluationProtocol(),
            limits=ResourceLimits(),
            **fields,
        )
        self.executor.submit(job)
        return job

    def poll_until(self, condition):
        def poll_once():
            self.messages += self.executor.poll(0)
            self.executor.acknowledge()
            if (reason := self.executor.blocked_reason) and [reason] != self.reasons[-1:]:
                self.reasons.append(reason)
            return condition()

        return wait_until(poll_once)

    def wait_for_reason(self, text):
        self.poll_until(lambda: text in (self.executor.blocked_reason or ""))

    def run_job(self, worker, result):
        """Submit a job, and make `worker` answer it with `result`."""
        job = self.submit_job()
        assert self.poll_until(worker.pop_job_id) == job.id
        worker.publish_result(job, result)
        self.poll_until(lambda: self.messages and self.messages[-1].job_id == job.id)

    def get_lost_job_ids(self):
        return {message.job_id for message in self.messages if message.result.outcome == "lost"}


@pytest.fixture(autouse=True)
def short_intervals(monkeypatch):
    monkeypatch.setattr(cluster, "_REFRESH_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(worker_health, "INITIAL_BACKOFF_SECONDS", 0.2)


@pytest.fixture
def create_scheduler(server, tmp_path):
    schedulers = []

    def create(campaign_id="a", port=server.port, frame=None):
        url = server.url.replace(f":{server.port}/", f":{port}/")
        frame = make_plants() if frame is None else frame
        schedulers.append(Scheduler(url, tmp_path, campaign_id, frame))
        return schedulers[-1]

    yield create
    for scheduler in schedulers:
        scheduler.executor.close()


@pytest.fixture
def scheduler(create_scheduler):
    return create_scheduler()


def count_queued_tasks(server):
    return server.client.llen(KEYS.get_queue_key(get_shared_queue_name()))


def test_poll_long_queue_reads_little_and_publishes_in_batches(scheduler, server):
    def read_statistic(name):
        return server.client.info("stats")[name]

    ScriptedWorker(server.client, "w1", 1000)
    for _ in range(2000):
        scheduler.submit_job()
    scheduler.poll_until(lambda: count_queued_tasks(server) == 2000)
    assert read_statistic("total_reads_processed") < 1000
    start_bytes = read_statistic("total_net_output_bytes")
    scheduler.executor.poll(0)
    assert read_statistic("total_net_output_bytes") - start_bytes < 50_000


def test_poll_jobs_of_different_algorithms_keep_their_order(scheduler, server):
    worker = ScriptedWorker(server.client, "w1")
    jobs = [scheduler.submit_job(name) for name in ["pruned", "unpruned"] * 2]
    assert [scheduler.poll_until(worker.pop_job_id) for _ in jobs] == [job.id for job in jobs]


@pytest.mark.parametrize("foreign_count", [0, 20])
def test_poll_job_neither_queued_nor_leased_is_the_only_one_lost(
    scheduler, create_scheduler, server, monkeypatch, foreign_count
):
    monkeypatch.setattr(task_queues, "LOST_JOB_TIMEOUT_SECONDS", 0)
    worker, other_scheduler = ScriptedWorker(server.client, "w1"), create_scheduler("b")
    leased_job, dropped_job = scheduler.submit_job(), scheduler.submit_job()
    scheduler.poll_until(lambda: count_queued_tasks(server) == 2)
    for sender, job_count in [(other_scheduler, foreign_count), (scheduler, 20)]:
        expected_count = count_queued_tasks(server) + job_count
        for _ in range(job_count):
            sender.submit_job()
        sender.poll_until(lambda count=expected_count: count_queued_tasks(server) == count)
    assert [worker.pop_job_id(), worker.pop_job_id()] == [leased_job.id, dropped_job.id]
    worker.publish_heartbeat([leased_job.id])
    assert scheduler.poll_until(scheduler.get_lost_job_ids) == {dropped_job.id}

    successor = create_scheduler()
    assert len(successor.executor.recover_jobs()) == 21
    worker.publish_heartbeat([])
    assert successor.poll_until(successor.get_lost_job_ids) == {leased_job.id}
    successor.executor.cancel_jobs()
    assert count_queued_tasks(server) == foreign_count


def test_poll_tagged_jobs_go_only_to_workers_with_every_tag(scheduler, server):
    partial_worker = ScriptedWorker(server.client, "w1", tags=("gpu",))
    for _ in range(4):
        scheduler.submit_job(required_tags=("big", "gpu"))
    untagged_job = scheduler.submit_job()
    scheduler.wait_for_reason("`metaloom worker --tag big --tag gpu --broker redis://")
    assert partial_worker.pop_job_id() == untagged_job.id
    for name in ("w2", "w3"):  # the first does not get the jobs that it cannot start soon
        worker = ScriptedWorker(server.client, name, tags=("big", "gpu", "ssd"))
        scheduler.poll_until(lambda key=worker.queue_key: server.client.llen(key) == 2)
    assert scheduler.executor.blocked_reason is None
    assert partial_worker.pop_job_id() is None


def test_poll_draining_worker_keeps_its_lease_and_loses_its_queue(scheduler, server, monkeypatch):
    monkeypatch.setattr(task_queues, "LOST_JOB_TIMEOUT_SECONDS", 0)
    draining_worker = ScriptedWorker(server.client, "w1", tags=("gpu",))
    running_job, queued_job = (scheduler.submit_job(required_tags=("gpu",)) for _ in range(2))
    assert scheduler.poll_until(draining_worker.pop_job_id) == running_job.id
    draining_worker.publish_heartbeat([running_job.id], is_draining=True)
    scheduler.wait_for_reason("every worker is draining")
    assert scheduler.executor.get_workers() == []
    assert draining_worker.pop_job_id() is None
    other_worker = ScriptedWorker(server.client, "w2", tags=("gpu",))
    assert scheduler.poll_until(other_worker.pop_job_id) == queued_job.id
    assert scheduler.messages == []


@pytest.mark.parametrize("status", [RunStatus.OK, RunStatus.ERROR])
def test_poll_worker_that_declined_is_probed_and_readmitted(scheduler, server, status):
    worker, start_time = ScriptedWorker(server.client, "w1"), time.monotonic()
    for _ in range(3):
        scheduler.run_job(worker, JobFinished(JobOutcome.DECLINED, "read-only cache"))
        assert scheduler.executor.get_worker_errors() == {
            "w1": "cannot run pruned: read-only cache"
        }
    scheduler.run_job(worker, RunResult(scheduler.dataset.hash, 0, "pruned", 0, status))
    assert time.monotonic() - start_time > 0.2 + 0.4 + 0.8
    assert scheduler.executor.get_worker_errors() == {}


def test_poll_excluded_worker_restarted_under_its_name_is_readmitted(scheduler, server):
    scheduler.run_job(ScriptedWorker(server.client, "w1"), JobFinished(JobOutcome.DECLINED))
    assert scheduler.executor.get_worker_errors()
    ScriptedWorker(server.client, "w1")
    scheduler.poll_until(lambda: not scheduler.executor.get_worker_errors())


def test_poll_undecodable_messages_are_reported_and_skipped(scheduler, server):
    ScriptedWorker(server.client, "w1")
    server.client.set(KEYS.get_heartbeat_key("broken"), b'{"worker": 1}')
    server.client.sadd(KEYS.workers, "broken")
    server.client.lpush(KEYS.get_queue_key(get_shared_queue_name()), b"\xff")
    job = scheduler.submit_job()
    scheduler.poll_until(lambda: count_queued_tasks(server) == 2)
    invalid_result = json.dumps({"job_id": job.id, "worker": None, "result": {"type": "unknown"}})
    for entry in [{"other": ""}, {RESULT_FIELD: b"\xff"}, {RESULT_FIELD: invalid_result}]:
        server.client.xadd(CAMPAIGN_KEYS.results, entry)
    assert scheduler.poll_until(scheduler.get_lost_job_ids) == {job.id}
    assert "cannot decode a result" in scheduler.messages[0].result.message
    assert "cannot decode its heartbeat" in scheduler.executor.get_worker_errors()["broken"]
    assert [worker.name for worker in scheduler.executor.get_workers()] == ["w1"]


def test_poll_slow_link_uploads_with_progress(create_scheduler, server, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((40_000, 10))).add_prefix("x")
    worker = ScriptedWorker(server.client, "w1")
    with closing(NetworkLink(server.port, bytes_per_second=250_000)) as proxy:
        scheduler = create_scheduler(
            port=proxy.port, frame=frame.assign(target=["a", "b"] * 20_000)
        )
        job = scheduler.submit_job()
        assert scheduler.poll_until(worker.pop_job_id) == job.id
    path = get_dataset_path(tmp_path, job.dataset_hash)
    assert path.stat().st_size / 250_000 > 10  # the socket timeout
    key = CAMPAIGN_KEYS.get_dataset_key(job.dataset_hash)
    chunk_indices = range(int(server.client.hget(key, CHUNK_COUNT_FIELD)))
    assert b"".join(server.client.hmget(key, list(chunk_indices))) == path.read_bytes()
    assert len(scheduler.reasons) >= 2
    for reason in scheduler.reasons:
        assert re.fullmatch(r"uploading dataset plants to Redis: \d+%", reason)


def test_poll_all_workers_downloading_reports_percentage(scheduler, server):
    worker = ScriptedWorker(server.client, "w1", 2)
    downloading_job = RunningJob("plants", 30, download_fraction=0.42)
    worker.publish_heartbeat(running_jobs=[downloading_job])
    scheduler.wait_for_reason("downloading a dataset from Redis: 40%")
    worker.publish_heartbeat(running_jobs=[downloading_job, RunningJob("other", 30)])
    scheduler.poll_until(lambda: scheduler.executor.blocked_reason is None)


def test_poll_after_failover_reconnects_by_address(create_scheduler, server, tmp_path):
    (tmp_path / "second").mkdir()
    new_primary = RedisServer(tmp_path / "second")
    try:
        with closing(NetworkLink(server.port)) as proxy:
            scheduler = create_scheduler(port=proxy.port)
            scheduler.run_job(ScriptedWorker(server.client, "w1"), JobFinished(JobOutcome.DONE))
            proxy.target_port = new_primary.port  # the open connections stay with the old one
            server.client.replicaof("127.0.0.1", new_primary.port)
            scheduler.wait_for_reason("no worker is online")
            worker = ScriptedWorker(new_primary.client, "w1")
            scheduler.run_job(worker, JobFinished(JobOutcome.DONE))
            new_primary.client.client_kill_filter(_type="normal", skipme=True)
            scheduler.run_job(worker, JobFinished(JobOutcome.DONE))
    finally:
        new_primary.kill()


@pytest.mark.parametrize(
    ("offsets", "expected"), [([0, 2, 2, 4], [b"abcdef"]), ([0, 4], [])], ids=["duplicate", "gap"]
)
def test_chunked_predictions_are_forwarded_only_whole(server, scheduler, offsets, expected):
    worker, job = ScriptedWorker(server.client, "one"), scheduler.submit_job()
    assert scheduler.poll_until(worker.pop_job_id) == job.id
    for offset in offsets:
        worker.publish_result(job, PredictionChunk("id", offset, b"abcdef"[offset : offset + 2]))
    worker.publish_result(
        job, RunResult(*job.step_keys[0], RunStatus.OK, prediction_transfer=("id", 6))
    )
    worker.publish_result(job, JobFinished(JobOutcome.DONE))
    scheduler.poll_until(
        lambda: scheduler.messages and isinstance(scheduler.messages[-1].result, JobFinished)
    )
    assert [message.result.predictions for message in scheduler.messages[:-1]] == expected
