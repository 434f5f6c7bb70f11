"""Reading heartbeats from Redis."""

import json

from metaloom.common.messaging.redis_keys import RedisKeys, get_shared_queue_name
from metaloom.scheduler.executors.worker_registry import WorkerRegistry


def test_refresh_workers_heartbeat_of_other_wire_version_is_incompatible(server):
    versions = {"metaloom": "0.1.0", "scikit-learn": "1.10.0"}
    heartbeat = {
        "worker": {"name": "w1", "slots": 2, "versions": versions, "pace": 0.003},
        "queue": "metaloom-2-sklearn-1.10",
        "jobs": [],
    }
    server.client.sadd("metaloom:workers", "w1")
    server.client.set("metaloom:worker:w1", json.dumps(heartbeat))
    registry = WorkerRegistry(server.client, RedisKeys("metaloom"))
    registry.refresh_workers()
    assert registry.workers == []
    reason = registry.incompatible_workers["w1"]
    assert "it has Metaloom 0.1.0 and scikit-learn 1.10.0 (queue metaloom-2-sklearn-1.10)" in reason
    assert get_shared_queue_name() in reason
