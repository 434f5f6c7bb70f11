"""The live state of a cluster, read from a real Redis."""

import json

import metaloom.api as ml
from metaloom.common.messaging.heartbeat import RunningJob
from metaloom.common.messaging.redis_keys import get_shared_queue_name, get_worker_queue_name

from heartbeats import KEYS, write_campaign_heartbeat, write_worker_heartbeat, write_worker_payload
from processes import PASSWORD, wait_until
from synthetic_data import write_portfolio


def test_cluster_status_with_read_only_user_reports_campaigns_workers_and_queues(server):
    client, job = server.client, RunningJob("iris · svm", 3.0, 0.25)
    write_campaign_heartbeat(client, worker_errors={"gpu-1": "no xgboost"})
    write_worker_heartbeat(client, "gpu-1", [job], tags=("gpu",), run_count=8, failed_run_count=2)
    client.rpush(KEYS.get_queue_key(get_shared_queue_name()), "a", "b")
    client.rpush(KEYS.get_queue_key(get_worker_queue_name("gpu-1")), "c")
    client.sadd(KEYS.workers, "expired")
    client.sadd(KEYS.campaigns, "expired")
    permissions = ["~metaloom:*", "+@read", "+@connection", "-keys", "-scan"]
    client.execute_command("ACL SETUSER", "viewer", "on", ">pw", *permissions)
    status = ml.cluster_status(f"redis://viewer:pw@127.0.0.1:{server.port}")
    [campaign], [worker] = status.campaigns, status.workers
    assert (campaign.id, campaign.labeled_count, campaign.cpu_budget) == ("id-1", 12, 7200)
    assert (status.slot_count, status.busy_slot_count, status.queued_job_count) == (4, 1, 3)
    assert status.queue_lengths == {get_shared_queue_name(): 2}
    assert (worker.tags, worker.failure_rate, worker.running_jobs) == (("gpu",), 0.25, [job])
    assert worker.exclusions == {"head:/study": "no xgboost"}
    assert ml.cluster_status(f"{server.url}?namespace=other").workers == []


def test_cluster_status_with_other_versions_reports_known_fields(server):
    worker = {"name": "old", "slots": 2, "versions": {"metaloom": "0.0.1"}, "pace": 0.01}
    heartbeat = {"worker": worker, "queue": "metaloom-2", "jobs": ["a"], "unknown_field": 1}
    write_worker_payload(server.client, "old", json.dumps(heartbeat))
    write_worker_payload(server.client, "corrupt", "{")
    status = ml.cluster_status(server.url)
    [worker] = status.workers
    assert (worker.busy_slot_count, worker.memory_bytes, worker.failure_rate) == (1, None, None)
    assert "metaloom-2" in status.queue_lengths
    assert list(status.unreadable_heartbeats) == ["metaloom:worker:corrupt"]


def test_cluster_status_with_real_worker_reports_slots_and_memory(cluster, monkeypatch):
    monkeypatch.setenv("METALOOM_BROKER", cluster.url)
    [worker] = wait_until(lambda: ml.cluster_status().workers)
    assert worker.slot_count == 2
    assert worker.memory_bytes > 0
    assert PASSWORD not in repr(ml.cluster_status())


def test_cluster_status_during_real_campaign_reports_progress_and_jobs(
    start, server, data, campaign, tmp_path
):
    start("worker", "--broker", server.url, "--concurrency", 1, "--allow", "faulty_estimators")
    portfolio = write_portfolio(tmp_path / "slow.toml", sleep_seconds=1)
    options = ["--portfolio", portfolio, "--cpu-budget", "1h", "--broker", server.url]
    start("collect", data, "--campaign", campaign, *options)

    def read_active_status():
        status = ml.cluster_status(server.url)
        has_runs = any(item.run_count and item.runs_per_second for item in status.campaigns)
        has_job = any(item.run_count and item.running_jobs for item in status.workers)
        return has_runs and has_job and status

    status = wait_until(read_active_status)
    [live_campaign], [worker] = status.campaigns, status.workers
    assert live_campaign.name.endswith(str(campaign))
    assert live_campaign.cpu_budget == 3600
    assert worker.running_jobs[0].title.startswith(("north", "south"))
    assert worker.memory_used_bytes > 0
