"""Write heartbeats to Redis, as campaigns and workers publish them."""

import time

import msgspec
from metaloom.common.messaging.campaign_heartbeat import CampaignHeartbeat
from metaloom.common.messaging.heartbeat import Heartbeat
from metaloom.common.messaging.redis_keys import RedisKeys, get_shared_queue_name
from metaloom.common.messaging.results import WorkerInfo
from metaloom.common.versions import get_library_versions

KEYS = RedisKeys("metaloom")


def write_campaign_heartbeat(client, campaign_id="id-1", **overrides):
    fields = {
        "name": "head:/study",
        "timestamp": time.time(),
        "labeled_count": 12,
        "pending_count": 3,
        "label_goal": 40,
        "run_count": 1200,
        "failed_run_count": 7,
        "runs_per_second": 2.5,
        "cpu_seconds": 600.0,
        "cpu_budget": 7200.0,
        "seconds_left": 90.0,
        "is_paused": False,
        "blocked_reason": None,
        "worker_errors": {},
        "suspended_algorithms": {},
    }
    payload = msgspec.json.encode(CampaignHeartbeat(**fields | overrides))
    client.set(KEYS.get_campaign_heartbeat_key(campaign_id), payload)
    client.sadd(KEYS.campaigns, campaign_id)


def write_worker_heartbeat(client, name, running_jobs=(), slot_count=4, tags=(), **fields):
    worker = WorkerInfo(name, slot_count, get_library_versions(), 0.01, tags, 16 * 2**30)
    job_ids = [f"{name}-{index}" for index in range(len(running_jobs))]
    heartbeat = Heartbeat(worker, get_shared_queue_name(), job_ids, list(running_jobs), **fields)
    write_worker_payload(client, name, msgspec.json.encode(heartbeat))


def write_worker_payload(client, name, payload):
    client.set(KEYS.get_heartbeat_key(name), payload)
    client.sadd(KEYS.workers, name)
